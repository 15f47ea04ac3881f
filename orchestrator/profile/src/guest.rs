//! Stacks of threads that are inside a plugin.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, OnceLock, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread::{self, Thread},
};

use crate::{frames::Stack, lock, native};

/// Marks this thread as inside a plugin for as long as it lives. Meanwhile the sandbox must watch
/// [`GuestCall::is_asked`], and answer from the thread's own stack.
pub struct GuestCall(Arc<Guest>);

pub(crate) struct Guest {
    thread: Thread,
    is_inside: AtomicBool,
    is_asked: AtomicBool,
    answer: Mutex<Option<Stack>>,
}

/// By thread id.
static GUESTS: Mutex<BTreeMap<i32, Weak<Guest>>> = Mutex::new(BTreeMap::new());
static INTERRUPT: OnceLock<fn()> = OnceLock::new();

thread_local! {
    static OWN: Arc<Guest> = Guest::register();
}

impl GuestCall {
    /// `interrupt` makes running plugins look at [`GuestCall::is_asked`] soon. A waiting thread is
    /// unparked.
    pub fn begin(interrupt: fn()) -> Self {
        INTERRUPT.get_or_init(|| interrupt);
        let guest = OWN.with(Arc::clone);
        native::set_in_guest(true);
        guest.is_inside.store(true, SeqCst);
        Self(guest)
    }

    /// Whether this thread's stack is wanted.
    pub fn is_asked() -> bool {
        OWN.with(|guest| guest.is_asked.load(SeqCst))
    }

    /// Gives the plugin's functions, the innermost first, and whether it is waiting for something.
    pub fn answer(&self, functions: Vec<String>, is_waiting: bool) {
        if self.0.is_asked.swap(false, SeqCst) {
            *lock(&self.0.answer) = Some(Stack {
                native: native::here(),
                guest: Some(functions),
                is_waiting,
            });
        }
    }
}

impl Drop for GuestCall {
    fn drop(&mut self) {
        self.0.is_inside.store(false, SeqCst);
        // The question came while data was being copied in or out.
        self.answer(Vec::new(), false);
        native::set_in_guest(false);
    }
}

impl Guest {
    fn register() -> Arc<Self> {
        let guest = Arc::new(Self {
            thread: thread::current(),
            is_inside: AtomicBool::new(false),
            is_asked: AtomicBool::new(false),
            answer: Mutex::new(None),
        });
        let mut guests = lock(&GUESTS);
        guests.retain(|_, guest| guest.strong_count() > 0);
        guests.insert(native::this_thread(), Arc::downgrade(&guest));
        guest
    }

    /// Asks the thread for its stack, if it is inside a plugin.
    pub(crate) fn ask(thread: i32) -> Option<Arc<Self>> {
        let guest = lock(&GUESTS).get(&thread)?.upgrade()?;
        if !guest.is_inside.load(SeqCst) {
            return None;
        }
        // Any answer that is there is to an earlier question.
        guest.take();
        guest.is_asked.store(true, SeqCst);
        INTERRUPT.get()?();
        guest.thread.unpark();
        Some(guest)
    }

    pub(crate) fn take(&self) -> Option<Stack> {
        lock(&self.answer).take()
    }
}
