//! Time as deadlines count it.

use std::time::{Duration, Instant};

use crate::Observer;

/// No thread of a mesh sleeps longer than this.
pub(crate) const TICK: Duration = Duration::from_millis(25);
/// A longer gap between two readings means that this process was not running.
const LONGEST_STEP: Duration = Duration::from_millis(250);
const NOTICE_EVERY: Duration = Duration::from_millis(200);

/// Stands still while this process is paused, so that a rank does not blame others for time that it
/// slept through.
pub(crate) struct AwakeClock {
    read_at: Instant,
    awake: Duration,
    /// When the latest pause ended, and how long it was.
    pause: (Duration, Duration),
}

impl AwakeClock {
    pub(crate) fn start() -> Self {
        Self {
            read_at: Instant::now(),
            awake: Duration::ZERO,
            pause: Default::default(),
        }
    }

    pub(crate) fn now(&mut self) -> Duration {
        let now = Instant::now();
        let gap = now - std::mem::replace(&mut self.read_at, now);
        self.pass(gap)
    }

    pub(crate) fn pass(&mut self, gap: Duration) -> Duration {
        self.awake += gap.min(LONGEST_STEP);
        if gap > LONGEST_STEP {
            self.pause = (self.awake, gap);
        }
        self.awake
    }

    /// The length of a pause that ended no more than `within` ago.
    pub(crate) fn recent_pause(&self, within: Duration) -> Duration {
        let (ended, length) = self.pause;
        let is_recent = self.awake - ended <= within;
        if is_recent { length } else { Duration::ZERO }
    }
}

/// Tells an observer of one wait while it lasts, and of its end when dropped.
pub(crate) struct Notices<'a> {
    observer: &'a dyn Observer,
    last: Option<Duration>,
}

impl<'a> Notices<'a> {
    pub(crate) fn new(observer: &'a dyn Observer) -> Self {
        Self {
            observer,
            last: None,
        }
    }

    pub(crate) fn is_due(&self, waited: Duration) -> bool {
        waited >= self.last.unwrap_or_default() + NOTICE_EVERY
    }

    pub(crate) fn waiting_for(&mut self, rank: usize, waited: Duration) {
        if self.is_due(waited) {
            self.last = Some(waited);
            self.observer.waiting_for(Some(rank));
        }
    }
}

impl Drop for Notices<'_> {
    fn drop(&mut self) {
        if self.last.is_some() {
            self.observer.waiting_for(None);
        }
    }
}
