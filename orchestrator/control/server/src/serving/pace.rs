//! Which requests are too small to be worth handing to another thread.
//!
//! Waking a thread and being woken by it can take longer than scoring a row. But a thread that
//! scores answers nobody else meanwhile, and a row's cost depends on the model. So it is measured.
//! This decides only where a request is scored, and never its result.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

/// How long a request may hold a thread that serves connections.
const QUICK: Duration = Duration::from_micros(250);

#[derive(Default)]
pub(super) struct Pace {
    /// The largest body that is expected to be quick.
    bytes: AtomicUsize,
}

impl Pace {
    pub(super) fn is_quick(&self, bytes: usize) -> bool {
        bytes <= self.bytes.load(Relaxed)
    }

    /// Learns from a request that was scored. The margins cover rows that are spelt a little longer
    /// or shorter.
    pub(super) fn record(&self, bytes: usize, took: Duration) {
        if took <= QUICK {
            self.bytes.fetch_max(bytes + bytes / 2, Relaxed);
        } else {
            self.bytes.fetch_min(bytes / 2, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Pace, QUICK};

    #[test]
    fn a_request_is_quick_only_while_those_of_its_size_have_been() {
        let pace = Pace::default();
        assert!(!pace.is_quick(100));

        pace.record(100, QUICK / 10);
        assert!(pace.is_quick(110));
        assert!(!pace.is_quick(1000));

        pace.record(100_000, QUICK * 100);
        assert!(pace.is_quick(110));

        pace.record(100, QUICK * 2);
        assert!(!pace.is_quick(90));
    }
}
