use std::{
    collections::HashMap,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

use crate::{
    delegation,
    frames::Stack,
    lock,
    profile::{Profile, SHORTEST},
    symbols,
    threads::{self, Survey},
};

const PERIOD: Duration = Duration::from_millis(10);
/// Threads seldom come or go, and listing them costs more than sampling them.
const LIST_EVERY: Duration = Duration::from_millis(200);
/// Raw stacks differ in every address, so they are folded into names before they grow too many.
const MAX_RAW_STACKS: usize = 5000;
/// Threads that only serve others, by the start of their names. Their time would count twice.
const HELPERS: &[&str] = &[
    "compiler-",
    "gang-",
    "parent-watch",
    "plugin-",
    "python-relay",
    "stack-dumps",
    "tokio-",
];

/// Samples this process's threads until it is finished or dropped. There is one at a time.
pub struct Recording(());

struct Samples {
    started: Instant,
    raw: HashMap<Stack, Duration>,
    profile: Profile,
}

static CURRENT: Mutex<Option<Samples>> = Mutex::new(None);
static IS_RECORDING: AtomicBool = AtomicBool::new(false);
static IS_ASLEEP: AtomicBool = AtomicBool::new(false);

/// Whether stacks may be asked for.
pub fn is_recording() -> bool {
    IS_RECORDING.load(SeqCst)
}

/// The current recording's profile, unless it is too short.
pub fn so_far() -> Option<Profile> {
    let mut current = lock(&CURRENT);
    let samples = current
        .as_mut()
        .filter(|samples| samples.started.elapsed() >= SHORTEST)?;
    samples.fold();
    Some(samples.profile.clone())
}

/// Adds to the current recording the time of another process, with the outermost frame first.
pub fn add_sample(frames: &[&str], time: Duration) {
    if let Some(samples) = &mut *lock(&CURRENT) {
        samples.profile.add_time(frames, time);
    }
}

impl Recording {
    /// While recordings follow one another, this makes no system call. Between them, nothing wakes.
    ///
    /// Sampling interrupts the system calls that do not restart, such as `poll`.
    pub fn start() -> Self {
        static SAMPLER: OnceLock<Option<Thread>> = OnceLock::new();
        *lock(&CURRENT) = Some(Samples {
            started: Instant::now(),
            raw: HashMap::new(),
            profile: Profile::default(),
        });
        IS_RECORDING.store(true, SeqCst);
        let sampler = SAMPLER.get_or_init(|| {
            let builder = thread::Builder::new().name("sampler".to_owned());
            Some(builder.spawn(sample).ok()?.thread().clone())
        });
        if IS_ASLEEP.swap(false, SeqCst)
            && let Some(sampler) = sampler
        {
            sampler.unpark();
        }
        Self(())
    }

    /// Each thread's time counts, so the total may exceed the time that passed. `None` if too
    /// little did.
    pub fn finish(self) -> Option<Profile> {
        so_far()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        IS_RECORDING.store(false, SeqCst);
        lock(&CURRENT).take();
    }
}

impl Samples {
    fn fold(&mut self) {
        let names = symbols::names(self.raw.keys().flat_map(|stack| &stack.native).copied());
        for (stack, time) in self.raw.drain() {
            self.profile.add_time(&stack.frames(&names), time);
        }
    }
}

fn sample() {
    let mut threads = Vec::new();
    let mut listed_at: Option<Instant> = None;
    // The recording that was on a period ago. A shorter one is never disturbed.
    let mut seen = None;
    loop {
        let began = Instant::now();
        let current = current_start();
        if current.is_some() && current == seen {
            if listed_at.is_none_or(|at| at.elapsed() > LIST_EVERY) {
                threads = threads::others();
                threads.retain(|thread| !HELPERS.iter().any(|name| thread.name.starts_with(name)));
                listed_at = Some(began);
            }
            let mut working = threads.clone();
            working.retain(|thread| !delegation::is_waiting(thread.id));
            let survey = Survey::ask(&working);
            thread::sleep(PERIOD);
            record(survey.finish(), began.elapsed(), current);
        } else {
            seen = current;
            listed_at = None;
            IS_ASLEEP.store(true, SeqCst);
            if !is_recording() {
                thread::park();
                seen = current_start();
            }
            IS_ASLEEP.store(false, SeqCst);
            thread::sleep(PERIOD);
        }
    }
}

/// When the current recording started, which tells it from any other.
fn current_start() -> Option<Instant> {
    lock(&CURRENT).as_ref().map(|samples| samples.started)
}

fn record(stacks: Vec<Option<Stack>>, time: Duration, started: Option<Instant>) {
    if let Some(samples) = &mut *lock(&CURRENT)
        && Some(samples.started) == started
    {
        for stack in stacks.into_iter().flatten() {
            *samples.raw.entry(stack).or_default() += time;
        }
        if samples.raw.len() > MAX_RAW_STACKS {
            samples.fold();
        }
    }
}
