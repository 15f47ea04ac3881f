//! How the ranks of a gang talk to each other.

use bytemuck::Pod;
use serde::{Serialize, de::DeserializeOwned};

use crate::Error;

/// One rank's links to the others that train the same model. Any thread may call it.
///
/// Messages from one rank on one [`Channel`] arrive in the order in which they were sent. A lost
/// rank is an [`Error::Caller`], which trainers pass back unchanged.
pub trait Collective: Sync {
    fn rank(&self) -> usize;

    fn size(&self) -> usize;

    /// Never waits for `to` to receive, so all ranks may send first. A rank may send to itself.
    fn send(&self, to: usize, channel: Channel, message: Vec<u8>) -> Result<(), Error>;

    fn receive(&self, from: usize, channel: Channel) -> Result<Vec<u8>, Error>;

    /// The next message on `channel` from whichever rank, for a thread that serves the others.
    fn receive_any(&self, channel: Channel) -> Result<(usize, Vec<u8>), Error>;

    /// Says how far this rank has come, in rounds or batches.
    fn set_clock(&self, _clock: u64) {}

    /// The bytes that this rank has sent to others so far.
    fn bytes_sent(&self) -> u64 {
        0
    }
}

/// Keeps apart the messages of threads that use one gang at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Channel(pub u8);

impl Channel {
    /// For calls that every rank makes in the same order.
    pub const COLLECTIVE: Self = Self(0);
}

/// A gang of one. It has no links, and the operations of `dyn Collective` use none.
pub struct Solo;

impl Collective for Solo {
    fn rank(&self) -> usize {
        0
    }

    fn size(&self) -> usize {
        1
    }

    fn send(&self, _: usize, _: Channel, _: Vec<u8>) -> Result<(), Error> {
        Err(no_links())
    }

    fn receive(&self, _: usize, _: Channel) -> Result<Vec<u8>, Error> {
        Err(no_links())
    }

    fn receive_any(&self, _: Channel) -> Result<(usize, Vec<u8>), Error> {
        Err(no_links())
    }
}

fn no_links() -> Error {
    Error::Caller("a lone worker has no other ranks to talk to".into())
}

/// Every rank makes these calls in the same order, and one at a time.
impl dyn Collective + '_ {
    /// The other ranks.
    pub fn peers(&self) -> impl Iterator<Item = usize> + use<> {
        let rank = self.rank();
        (0..self.size()).filter(move |&peer| peer != rank)
    }

    /// Sends each rank its own one of `messages`, and returns each rank's message to this one.
    pub fn exchange(&self, mut messages: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Error> {
        for peer in self.peers() {
            let message = std::mem::take(&mut messages[peer]);
            self.send(peer, Channel::COLLECTIVE, message)?;
        }
        for peer in self.peers() {
            messages[peer] = self.receive(peer, Channel::COLLECTIVE)?;
        }
        Ok(messages)
    }

    /// Every rank's message, in rank order.
    pub fn all_gather(&self, message: Vec<u8>) -> Result<Vec<Vec<u8>>, Error> {
        self.exchange(vec![message; self.size()])
    }

    /// Every rank's numbers, in rank order. Ranks may have different amounts.
    pub fn all_gather_values<T: Pod>(&self, own: &[T]) -> Result<Vec<Vec<T>>, Error> {
        let messages = self.all_gather(bytemuck::cast_slice(own).to_vec())?;
        let ranks = messages.iter().enumerate();
        ranks.map(|(rank, message)| values(rank, message)).collect()
    }

    /// Every rank's value, in rank order. For what is sent once: it may hold no infinity or NaN.
    pub fn all_gather_json<T: Serialize + DeserializeOwned>(
        &self,
        own: T,
    ) -> Result<Vec<T>, Error> {
        if self.size() == 1 {
            return Ok(vec![own]);
        }
        let message = serde_json::to_vec(&own).expect("a message is plain data");
        let mut all = Vec::new();
        for (rank, message) in self.all_gather(message)?.iter().enumerate() {
            all.push(serde_json::from_slice(message).map_err(|_| Error::malformed(rank))?);
        }
        Ok(all)
    }

    /// Rank 0's message, at every rank. What the others pass is ignored.
    pub fn broadcast(&self, message: Vec<u8>) -> Result<Vec<u8>, Error> {
        if self.rank() != 0 {
            return self.receive(0, Channel::COLLECTIVE);
        }
        self.send_to_peers(Channel::COLLECTIVE, &message)?;
        Ok(message)
    }

    /// Replaces each count by its sum over the ranks.
    pub fn sum_counts(&self, counts: &mut [u64]) -> Result<(), Error> {
        self.combine(counts, u64::saturating_add)
    }

    /// Merges the other ranks' numbers into `own`, place by place. The order must not matter to
    /// `merge`.
    pub fn combine<T: Pod>(&self, own: &mut [T], merge: impl Fn(T, T) -> T) -> Result<(), Error> {
        self.combine_after(own, merge, || {})
    }

    /// As `combine`, and does some `work` while the messages travel, so as not to wait for them.
    pub fn combine_after<T: Pod>(
        &self,
        own: &mut [T],
        merge: impl Fn(T, T) -> T,
        work: impl FnOnce(),
    ) -> Result<(), Error> {
        self.send_to_peers(Channel::COLLECTIVE, own)?;
        work();
        for peer in self.peers() {
            let theirs = self.receive_exactly(peer, Channel::COLLECTIVE, own.len())?;
            for (own, theirs) in own.iter_mut().zip(theirs) {
                *own = merge(*own, theirs);
            }
        }
        Ok(())
    }

    /// Passes `sums` from rank to rank, each adding its own rows, and gives all the result. It has
    /// the bits that one worker would get, at the price of taking turns, so `add` should do little
    /// but add.
    pub fn fold_in_order(
        &self,
        mut sums: Vec<f64>,
        add: impl FnOnce(&mut [f64]),
    ) -> Result<Vec<f64>, Error> {
        let rank = self.rank();
        if rank > 0 {
            sums = self.receive_exactly(rank - 1, Channel::COLLECTIVE, sums.len())?;
        }
        add(&mut sums);
        let last = self.size() - 1;
        if rank < last {
            self.send_values(rank + 1, Channel::COLLECTIVE, &sums)?;
            return self.receive_exactly(last, Channel::COLLECTIVE, sums.len());
        }
        self.send_to_peers(Channel::COLLECTIVE, &sums)?;
        Ok(sums)
    }

    /// The sum of all ranks' `terms`, by [`Self::fold_in_order`].
    pub(crate) fn sum_in_order(&self, terms: impl Iterator<Item = f64>) -> Result<f64, Error> {
        let add = |sum: &mut [f64]| sum[0] = terms.fold(sum[0], |sum, term| sum + term);
        Ok(self.fold_in_order(vec![0.0], add)?[0])
    }

    pub(crate) fn send_values<T: Pod>(
        &self,
        to: usize,
        channel: Channel,
        values: &[T],
    ) -> Result<(), Error> {
        self.send(to, channel, bytemuck::cast_slice(values).to_vec())
    }

    pub(crate) fn send_to_peers<T: Pod>(&self, channel: Channel, all: &[T]) -> Result<(), Error> {
        for peer in self.peers() {
            self.send_values(peer, channel, all)?;
        }
        Ok(())
    }

    pub(crate) fn receive_exactly<T: Pod>(
        &self,
        from: usize,
        channel: Channel,
        count: usize,
    ) -> Result<Vec<T>, Error> {
        let values = values(from, &self.receive(from, channel)?)?;
        require(from, values.len() == count)?;
        Ok(values)
    }
}

/// The numbers in a message from rank `from`.
pub(crate) fn values<T: Pod>(from: usize, message: &[u8]) -> Result<Vec<T>, Error> {
    require(from, message.len().is_multiple_of(size_of::<T>()))?;
    let mut values = vec![T::zeroed(); message.len() / size_of::<T>()];
    bytemuck::cast_slice_mut(&mut values).copy_from_slice(message);
    Ok(values)
}

/// Fails unless something `holds` of a message from rank `from`.
pub(crate) fn require(from: usize, holds: bool) -> Result<(), Error> {
    holds.then_some(()).ok_or_else(|| Error::malformed(from))
}

/// Takes a message apart. One that ends early is malformed.
pub(crate) struct Reader<'a> {
    from: usize,
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub(crate) fn new(from: usize, rest: &'a [u8]) -> Self {
        Self { from, rest }
    }

    pub(crate) fn value<T: Pod>(&mut self) -> Result<T, Error> {
        Ok(bytemuck::pod_read_unaligned(self.bytes(size_of::<T>())?))
    }

    /// What [`put_list`] wrote.
    pub(crate) fn list<T: Pod>(&mut self) -> Result<Vec<T>, Error> {
        let count = self.value::<u64>()? as usize;
        values(self.from, self.bytes(count.saturating_mul(size_of::<T>()))?)
    }

    pub(crate) fn require(&self, holds: bool) -> Result<(), Error> {
        require(self.from, holds)
    }

    pub(crate) fn finish(self) -> Result<(), Error> {
        self.require(self.rest.is_empty())
    }

    fn bytes(&mut self, count: usize) -> Result<&'a [u8], Error> {
        let bytes = self.rest.split_off(..count);
        bytes.ok_or_else(|| Error::malformed(self.from))
    }
}

pub(crate) fn put<T: Pod>(message: &mut Vec<u8>, value: T) {
    message.extend_from_slice(bytemuck::bytes_of(&value));
}

pub(crate) fn put_list<T: Pod>(message: &mut Vec<u8>, values: &[T]) {
    put(message, values.len() as u64);
    message.extend_from_slice(bytemuck::cast_slice(values));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::on_threads;

    #[test]
    fn a_fold_adds_in_the_order_of_one_worker() {
        let terms = [1e16, 1.0, -1e16, 1.0, 0.25, 3.0];
        for size in [1, 2, 3] {
            let sums = on_threads(size, |gang| {
                let own = terms.chunks(terms.len() / size).nth(gang.rank()).unwrap();
                gang.fold_in_order(vec![0.0], |sum| own.iter().for_each(|term| sum[0] += term))
                    .unwrap()
            });
            assert_eq!(sums, vec![vec![4.25]; size]);
        }
    }

    #[test]
    fn a_message_of_the_wrong_length_names_its_sender() {
        let results = on_threads(2, |gang| gang.sum_counts(&mut vec![1; 1 + gang.rank()]));
        assert!(matches!(
            results[..],
            [
                Err(Error::Malformed { rank: 1 }),
                Err(Error::Malformed { rank: 0 })
            ]
        ));
    }

    #[test]
    fn a_list_longer_than_its_message_is_refused_before_it_is_allocated() {
        assert!(
            Reader::new(1, &u64::MAX.to_le_bytes())
                .list::<f64>()
                .is_err()
        );
    }
}
