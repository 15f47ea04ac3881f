//! What ranks say to each other between two mini-batches.
//!
//! A rank sends each owner one request, which pushes the gradient of its last batch and pulls the weights for
//! its next. Both name only the terms that those rows have. A request is 32-bit words:
//!
//! ```text
//! rows, terms pushed, (slot, rows with it, a 64-bit sum for each output)..., slot pulled...
//! ```
//!
//! The reply has, for each slot pulled, a weight for each output.

use std::mem::take;

use super::{
    gradient::Gradient,
    shard::{Pace, Shard, home},
};
use crate::{
    Error,
    collective::{self, Channel, Collective},
};

pub(super) const REQUESTS: Channel = Channel(1);
pub(super) const REPLIES: Channel = Channel(2);
const CLOCKS: Channel = Channel(3);

/// A reply of this length cannot be weights: it says that none will come.
const REFUSAL: [u8; 1] = [0];

/// The side of a rank that works out gradients.
pub(super) struct Client<'a> {
    pub gang: &'a dyn Collective,
    pub outputs: usize,
}

impl Client<'_> {
    /// Pushes `gradient`, lets `touch_next` begin the next batch in it, and pulls that batch's terms.
    pub(super) fn request(
        &self,
        gradient: &mut Gradient,
        touch_next: impl FnOnce(&mut Gradient),
    ) -> Result<(), Error> {
        let (ranks, terms) = (self.gang.size(), gradient.counts.len());
        let mut requests = vec![vec![take(&mut gradient.rows), 0]; ranks];
        for term in gradient.touched.drain(..) {
            let (owner, slot) = home(term, ranks);
            let request = &mut requests[owner];
            request[1] += 1;
            request.extend([slot, take(&mut gradient.counts[term as usize])]);
            for sum in gradient.sums[term as usize..]
                .iter_mut()
                .step_by(terms)
                .map(take)
            {
                request.extend([sum as u32, (sum >> 32) as u32]);
            }
        }
        touch_next(gradient);
        for (owner, slot) in gradient.touched.iter().map(|&term| home(term, ranks)) {
            requests[owner].push(slot);
        }
        let send = |(owner, words): (usize, &Vec<u32>)| {
            self.gang
                .send(owner, REQUESTS, bytemuck::cast_slice(words).to_vec())
        };
        requests.iter().enumerate().try_for_each(send)
    }

    /// Waits for the replies, which also say that the push has been applied, and writes them into `weights`.
    pub(super) fn await_weights(&self, pulled: &[u32], weights: &mut [f64]) -> Result<(), Error> {
        let (ranks, terms) = (self.gang.size(), weights.len() / self.outputs);
        let receive = |owner| {
            Ok(collective::values::<f64>(owner, &self.gang.receive(owner, REPLIES)?)?.into_iter())
        };
        let mut replies = (0..ranks).map(receive).collect::<Result<Vec<_>, Error>>()?;
        for &term in pulled {
            let (owner, _) = home(term, ranks);
            for weight in weights[term as usize..].iter_mut().step_by(terms) {
                *weight = replies[owner]
                    .next()
                    .ok_or_else(|| Error::malformed(owner))?;
            }
        }
        replies
            .iter()
            .position(|reply| reply.len() > 0)
            .map_or(Ok(()), |owner| Err(Error::malformed(owner)))
    }

    /// Tells the others that every owner has applied this rank's first `clock` batches of the epoch.
    pub(super) fn announce(&self, clock: usize) -> Result<(), Error> {
        self.gang.peers().try_for_each(|to| {
            self.gang
                .send(to, CLOCKS, (clock as u64).to_le_bytes().to_vec())
        })
    }

    /// Waits until all others have announced `clock`, which must be the next that each will. Any rank that it
    /// blocks on is therefore at `clock - 1`, and none is slower.
    pub(super) fn await_clock(&self, clock: usize) -> Result<(), Error> {
        self.gang
            .peers()
            .try_for_each(|from| match self.gang.receive(from, CLOCKS)? {
                heard if heard == (clock as u64).to_le_bytes() => Ok(()),
                _ => Err(Error::malformed(from)),
            })
    }

    /// Ends [`Owner::serve`] at this rank.
    pub(super) fn dismiss_owner(&self) {
        // If this fails, so does the owner's wait.
        let _ = self.gang.send(self.gang.rank(), REQUESTS, Vec::new());
    }
}

/// The side of a rank that holds parameters.
pub(super) struct Owner<'a, 'b> {
    gang: &'a dyn Collective,
    outputs: usize,
    shard: &'a mut Shard<'b>,
    pace: Pace,
    /// By slot.
    pushed: Gradient,
}

impl<'a, 'b> Owner<'a, 'b> {
    pub(super) fn new(
        gang: &'a dyn Collective,
        outputs: usize,
        shard: &'a mut Shard<'b>,
        pace: Pace,
    ) -> Self {
        Self {
            gang,
            outputs,
            pushed: Gradient::new(shard.slots, outputs),
            shard,
            pace,
        }
    }

    /// Takes one step against the sum of every rank's push, and then answers them all.
    pub(super) fn answer_all(&mut self) -> Result<(), Error> {
        let mut pulls = Vec::new();
        for from in 0..self.gang.size() {
            pulls.push(self.read(from, &self.gang.receive(from, REQUESTS)?)?);
        }
        self.shard.step(&mut self.pushed, self.pace);
        pulls
            .iter()
            .enumerate()
            .try_for_each(|(to, slots)| self.reply(to, slots))
    }

    /// Takes a step against each push as it comes, and answers it at once, until it is dismissed. Returns the
    /// most pushes by which it saw one rank lead another.
    pub(super) fn serve(&mut self) -> Result<usize, Error> {
        let (gang, own_rank) = (self.gang, self.gang.rank());
        // Those who wait for a reply hear at once that none will come. Of a lost rank the others learn by
        // themselves, and a refusal would only make them blame this one.
        let refuse = |to: usize| drop(gang.send(to, REPLIES, REFUSAL.to_vec()));
        let (mut requests, mut lead) = (vec![0usize; gang.size()], 0);
        loop {
            let (from, request) = gang
                .receive_any(REQUESTS)
                .inspect_err(|_| refuse(own_rank))?;
            if from == own_rank && request.is_empty() {
                return Ok(lead);
            }
            requests[from] += 1;
            // A rank's first request pushes nothing.
            let slowest = requests
                .iter()
                .fold(requests[from], |least, &count| least.min(count))
                .max(1);
            lead = lead.max(requests[from] - slowest);
            let slots = self
                .read(from, &request)
                .inspect_err(|_| (0..gang.size()).for_each(refuse))?;
            self.shard.step(&mut self.pushed, self.pace);
            self.reply(from, &slots).inspect_err(|_| refuse(own_rank))?;
        }
    }

    /// Adds a request's push to those so far, and returns the slots that it pulls.
    fn read(&mut self, from: usize, request: &[u8]) -> Result<Vec<u32>, Error> {
        let words = collective::values::<u32>(from, request)?;
        let (slots, width) = (self.shard.slots, 2 + 2 * self.outputs);
        let parts = words
            .split_first_chunk()
            .and_then(|(&[rows, terms], rest)| {
                let (push, pull) = rest.split_at_checked(terms as usize * width)?;
                let is_sound = push
                    .chunks(width)
                    .all(|term| (term[0] as usize) < slots && term[1] > 0 && rows > 0)
                    && pull.len() <= slots
                    && pull.iter().all(|&slot| (slot as usize) < slots);
                is_sound.then_some((rows, push, pull))
            });
        let (rows, push, pull) = parts.ok_or_else(|| Error::malformed(from))?;
        self.pushed.rows = self.pushed.rows.saturating_add(rows);
        for term in push.chunks(width) {
            self.pushed.count(term[0], term[1]);
            let sums = self.pushed.sums[term[0] as usize..]
                .iter_mut()
                .step_by(slots);
            for (sum, &[low, high]) in sums.zip(term[2..].as_chunks().0) {
                *sum = sum.wrapping_add(i64::from(high) << 32 | i64::from(low));
            }
        }
        Ok(pull.to_vec())
    }

    fn reply(&self, to: usize, slots: &[u32]) -> Result<(), Error> {
        let of_slot = |&slot: &u32| {
            self.shard.weights[slot as usize..]
                .iter()
                .step_by(self.shard.slots)
        };
        let weights: Vec<f64> = slots.iter().flat_map(of_slot).copied().collect();
        self.gang
            .send(to, REPLIES, bytemuck::cast_slice(&weights).to_vec())
    }
}
