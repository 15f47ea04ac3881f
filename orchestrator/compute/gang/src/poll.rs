//! Waiting on several sockets at once.

use std::{io, os::fd::OwnedFd, time::Duration};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec};

/// Which of `interests` are ready. It may return early with none, as it does at each of the profiler's signals.
pub(crate) fn poll(mut interests: Vec<PollFd<'_>>, timeout: Duration) -> Vec<bool> {
    let timeout = Timespec::try_from(timeout).unwrap_or_default();
    let has_worked = rustix::event::poll(&mut interests, Some(&timeout)).is_ok();
    interests
        .iter()
        .map(|interest| has_worked && !interest.revents().is_empty())
        .collect()
}

/// Ends another thread's [`poll`].
pub(crate) struct Bell(OwnedFd);

impl Bell {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(rustix::event::eventfd(
            0,
            EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK,
        )?))
    }

    pub(crate) fn ring(&self) {
        // It fails only if it is ringing already.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    /// [`poll`], until the bell rings at the latest.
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
