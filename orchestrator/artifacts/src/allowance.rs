use std::time::Duration;

/// What is left to spend on [`Store::faults`](crate::Store::faults).
#[derive(Clone, Copy)]
pub struct Allowance {
    /// To hash.
    bytes: u64,
    /// To wait for a bucket.
    pub(crate) time: Duration,
}

impl Allowance {
    /// While the engine's lock is held.
    pub const IN_TURN: Self = Self::new(32 << 20, Duration::from_secs(2));
    /// While only one request waits.
    pub const IN_REQUEST: Self = Self::new(64 << 20, Duration::from_secs(5));
    /// To learn only which objects exist.
    pub const UNHASHED: Self = Self::new(0, Self::IN_REQUEST.time);

    const fn new(bytes: u64, time: Duration) -> Self {
        Self { bytes, time }
    }

    /// Returns false, and spends nothing, if too little is left.
    pub(crate) fn spend(&mut self, bytes: u64) -> bool {
        let is_affordable = bytes <= self.bytes;
        if is_affordable {
            self.bytes -= bytes;
        }
        is_affordable
    }
}
