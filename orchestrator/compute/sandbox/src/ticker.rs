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

/// Interrupts running guests now and then, so that they notice a deadline. Its thread starts with the
/// first call that has one, and does not wake while there is none.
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
            let spawned = thread::Builder::new()
                .name("plugin-ticker".to_owned())
                .spawn(|| self.tick());
            spawned.ok().map(|handle| handle.thread().clone())
        });
        if self.asleep.swap(false, SeqCst) {
            thread.iter().for_each(Thread::unpark);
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
