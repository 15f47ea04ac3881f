//! Waiting on several sockets at once.

use std::{io, os::fd::OwnedFd, time::Duration};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec};

/// Which of `interests` are ready. It may return early with none, as it does at each of the
/// profiler's signals.
pub(crate) fn poll(mut interests: Vec<PollFd<'_>>, timeout: Duration) -> Vec<bool> {
    let timeout = Timespec::try_from(timeout).unwrap_or_default();
    let has_worked = rustix::event::poll(&mut interests, Some(&timeout)).is_ok();
    let events = interests.iter().map(PollFd::revents);
    events.map(|seen| has_worked && !seen.is_empty()).collect()
}

/// Ends another thread's [`poll`].
pub(crate) struct Waker(OwnedFd);

impl Waker {
    pub(crate) fn new() -> io::Result<Self> {
        let flags = EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK;
        Ok(Self(rustix::event::eventfd(0, flags)?))
    }

    pub(crate) fn wake(&self) {
        // It fails only if a wake-up is pending already.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    /// [`poll`], or less long if it is woken.
    pub(crate) fn poll<'a>(
        &'a self,
        mut interests: Vec<PollFd<'a>>,
        timeout: Duration,
    ) -> Vec<bool> {
        interests.push(PollFd::new(&self.0, PollFlags::IN));
        let mut ready = poll(interests, timeout);
        if ready.pop() == Some(true) {
            let _ = rustix::io::read(&self.0, &mut [0; 8]);
        }
        ready
    }
}
