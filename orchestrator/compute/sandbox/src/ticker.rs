use std::{
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread::{self, Thread},
    time::Duration,
};

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(50);

/// Interrupts running guests now and then, so that they notice a deadline. Its thread starts with
/// the first call that has one, and does not wake while there is none. A step's calls have none:
/// the executor kills the worker instead.
pub(crate) struct Ticker {
    engine: Engine,
    calls: AtomicUsize,
    asleep: AtomicBool,
    thread: OnceLock<Option<Thread>>,
}

/// Keeps the ticker going.
pub(crate) struct Ticking(&'static Ticker);

impl Ticker {
    pub(crate) fn new(engine: Engine) -> Self {
        Self {
            engine,
            calls: AtomicUsize::new(0),
            asleep: AtomicBool::new(false),
            thread: OnceLock::new(),
        }
    }

    pub(crate) fn keep_ticking(&'static self) -> Ticking {
        self.calls.fetch_add(1, SeqCst);
        let thread = self.thread.get_or_init(|| {
            let builder = thread::Builder::new().name("plugin-ticker".to_owned());
            Some(builder.spawn(|| self.tick()).ok()?.thread().clone())
        });
        if self.asleep.swap(false, SeqCst)
            && let Some(thread) = thread
        {
            thread.unpark();
        }
        Ticking(self)
    }

    fn tick(&self) {
        loop {
            thread::sleep(TICK);
            self.engine.increment_epoch();
            self.asleep.store(true, SeqCst);
            if self.calls.load(SeqCst) == 0 {
                thread::park();
            }
            self.asleep.store(false, SeqCst);
        }
    }
}

impl Drop for Ticking {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, SeqCst);
    }
}
