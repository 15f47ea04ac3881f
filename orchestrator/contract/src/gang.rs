use std::ops::Range;

use crate::Failure;

/// One rank's links to the others of its gang. Any thread may call it.
///
/// Messages from one rank on one [`Channel`] arrive in the order in which they were sent. Every
/// wait has a deadline: a rank that has died, gone silent or kept the others waiting too long is
/// reported as [`Failure::rank_lost`]. Pass that on unchanged, and the engine restarts the gang.
pub trait Gang: Send + Sync {
    /// From 0. Rank 0's output is the step's, and only rank 0 saves checkpoints.
    fn rank(&self) -> usize;

    /// At least 2. It may be lower in a later attempt.
    fn size(&self) -> usize;

    /// Never waits for `to` to call [`Gang::receive`], so all ranks may send first. A rank may send
    /// to itself.
    fn send(&self, to: usize, channel: Channel, message: Vec<u8>) -> Result<(), Failure>;

    fn receive(&self, from: usize, channel: Channel) -> Result<Vec<u8>, Failure>;

    /// The next message on `channel` from whichever rank, for a thread that serves the others.
    fn receive_any(&self, channel: Channel) -> Result<(usize, Vec<u8>), Failure>;

    /// Says how far this rank has come, in rounds or batches, for `status` and the UI. Cheap.
    fn set_clock(&self, clock: u64);

    /// The bytes that this rank has sent to others so far.
    fn bytes_sent(&self) -> u64;

    /// Every rank's message, in rank order.
    fn all_gather(&self, message: Vec<u8>) -> Result<Vec<Vec<u8>>, Failure> {
        for to in 0..self.size() {
            self.send(to, Channel::COLLECTIVE, message.clone())?;
        }
        (0..self.size())
            .map(|from| self.receive(from, Channel::COLLECTIVE))
            .collect()
    }

    /// Rank 0's message, at every rank. What the others pass is ignored.
    fn broadcast(&self, message: Vec<u8>) -> Result<Vec<u8>, Failure> {
        if self.rank() != 0 {
            return self.receive(0, Channel::COLLECTIVE);
        }
        for to in 1..self.size() {
            self.send(to, Channel::COLLECTIVE, message.clone())?;
        }
        Ok(message)
    }

    /// This rank's run of `count` things. The runs are in rank order, and differ in length by at
    /// most one.
    fn share(&self, count: usize) -> Range<usize> {
        count * self.rank() / self.size()..count * (self.rank() + 1) / self.size()
    }
}

/// Keeps apart the messages of threads that use one gang at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Channel(pub u8);

impl Channel {
    /// For calls that every rank makes in the same order.
    pub const COLLECTIVE: Self = Self(0);
}
