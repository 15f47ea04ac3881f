//! The executor's notice that an attempt is about to lose its place: SIGUSR2.

use std::sync::atomic::{AtomicBool, Ordering};

static GIVEN: AtomicBool = AtomicBool::new(false);

pub(crate) fn listen() {
    extern "C" fn note(_: libc::c_int) {
        GIVEN.store(true, Ordering::Relaxed);
    }
    // SAFETY: the handler only stores to an atomic. `signal` restarts the calls that it interrupts.
    unsafe { libc::signal(libc::SIGUSR2, note as *const () as libc::sighandler_t) };
}

/// A worker that has been given notice is never used again, so this is never taken back.
pub(crate) fn is_given() -> bool {
    GIVEN.load(Ordering::Relaxed)
}
