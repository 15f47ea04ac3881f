//! What ranks say to each other between two mini-batches.
//!
//! A rank sends each owner one request, which pushes the gradient of its last batch and pulls the
//! weights for its next. Both name only the terms that those rows have. A request is 32-bit words:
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
    collective::{self, Channel, Collective, require},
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
    /// Pushes `gradient`, lets `touch_next` begin the next batch in it, and pulls that batch's
    /// terms.
    pub(super) fn request(
        &self,
        gradient: &mut Gradient,
        touch_next: impl FnOnce(&mut Gradient),
    ) -> Result<(), Error> {
        let ranks = self.gang.size();
        let terms = gradient.counts.len();
        let mut requests = vec![vec![take(&mut gradient.rows), 0]; ranks];
        for term in gradient.touched.drain(..) {
            let (owner, slot) = home(term, ranks);
            let request = &mut requests[owner];
            request[1] += 1;
            request.extend([slot, take(&mut gradient.counts[term as usize])]);
            let sums = gradient.sums[term as usize..].iter_mut().step_by(terms);
            for sum in sums.map(take) {
                request.extend([sum as u32, (sum >> 32) as u32]);
            }
        }
        touch_next(gradient);
        for (owner, slot) in gradient.touched.iter().map(|&term| home(term, ranks)) {
            requests[owner].push(slot);
        }
        for (owner, words) in requests.iter().enumerate() {
            self.gang.send_values(owner, REQUESTS, words)?;
        }
        Ok(())
    }

    /// Waits for the replies, which also say that the push has been applied, and writes them into
    /// `weights`.
    pub(super) fn await_weights(&self, pulled: &[u32], weights: &mut [f64]) -> Result<(), Error> {
        let ranks = self.gang.size();
        let terms = weights.len() / self.outputs;
        let mut replies = Vec::new();
        for owner in 0..ranks {
            let reply = self.gang.receive(owner, REPLIES)?;
            replies.push(collective::values::<f64>(owner, &reply)?.into_iter());
        }
        for &term in pulled {
            let (owner, _) = home(term, ranks);
            let reply = &mut replies[owner];
            for weight in weights[term as usize..].iter_mut().step_by(terms) {
                *weight = reply.next().ok_or_else(|| Error::malformed(owner))?;
            }
        }
        (0..ranks).try_for_each(|owner| require(owner, replies[owner].len() == 0))
    }

    /// Tells the others that every owner has applied this rank's first `clock` batches of the
    /// epoch. A rank within the bound has then seen all updates older than the bound.
    pub(super) fn announce(&self, clock: usize) -> Result<(), Error> {
        let message = (clock as u64).to_le_bytes();
        self.gang.send_to_peers(CLOCKS, &message)
    }

    /// Waits until all others have announced `clock`, which must be the next that each will. Any
    /// rank that it blocks on is therefore at `clock - 1`, and none is slower.
    pub(super) fn await_clock(&self, clock: usize) -> Result<(), Error> {
        for from in self.gang.peers() {
            let heard = self.gang.receive(from, CLOCKS)?;
            require(from, heard == (clock as u64).to_le_bytes())?;
        }
        Ok(())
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
        for (to, slots) in pulls.iter().enumerate() {
            self.reply(to, slots)?;
        }
        Ok(())
    }

    /// Takes a step against each push as it comes, and answers it at once, until it is dismissed.
    /// Returns the most pushes by which it saw one rank lead another.
    pub(super) fn serve(&mut self) -> Result<usize, Error> {
        let gang = self.gang;
        let own_rank = gang.rank();
        // Those who wait for a reply hear at once that none will come. Of a lost rank the others
        // learn by themselves, and a refusal would only make them blame this one.
        let refuse = |to: usize| drop(gang.send(to, REPLIES, REFUSAL.to_vec()));
        let mut requests = vec![0usize; gang.size()];
        let mut lead = 0;
        loop {
            let received = gang.receive_any(REQUESTS);
            let (from, request) = received.inspect_err(|_| refuse(own_rank))?;
            if from == own_rank && request.is_empty() {
                return Ok(lead);
            }
            requests[from] += 1;
            // A rank's first request pushes nothing.
            let slowest = requests.iter().min().map_or(1, |&count| count.max(1));
            lead = lead.max(requests[from] - slowest);
            let pulled = self.read(from, &request);
            let slots = pulled.inspect_err(|_| (0..gang.size()).for_each(refuse))?;
            self.shard.step(&mut self.pushed, self.pace);
            self.reply(from, &slots).inspect_err(|_| refuse(own_rank))?;
        }
    }

    /// Adds a request's push to those so far, and returns the slots that it pulls.
    fn read(&mut self, from: usize, request: &[u8]) -> Result<Vec<u32>, Error> {
        let words = collective::values::<u32>(from, request)?;
        let slots = self.shard.slots;
        let width = 2 + 2 * self.outputs;
        let [rows, terms, ref rest @ ..] = words[..] else {
            return Err(Error::malformed(from));
        };
        require(from, terms as usize * width <= rest.len())?;
        let (push, pull) = rest.split_at(terms as usize * width);
        for term in push.chunks(width) {
            require(from, (term[0] as usize) < slots && term[1] > 0 && rows > 0)?;
        }
        require(from, pull.len() <= slots)?;
        require(from, pull.iter().all(|&slot| (slot as usize) < slots))?;

        self.pushed.rows = self.pushed.rows.saturating_add(rows);
        for term in push.chunks(width) {
            self.pushed.count(term[0], term[1]);
            let sums = self.pushed.sums[term[0] as usize..].iter_mut();
            for (sum, &[low, high]) in sums.step_by(slots).zip(term[2..].as_chunks().0) {
                *sum = sum.wrapping_add(i64::from(high) << 32 | i64::from(low));
            }
        }
        Ok(pull.to_vec())
    }

    fn reply(&self, to: usize, pulled: &[u32]) -> Result<(), Error> {
        let Shard { weights, slots, .. } = &*self.shard;
        let mut reply: Vec<f64> = Vec::with_capacity(pulled.len() * self.outputs);
        for &slot in pulled {
            reply.extend(weights[slot as usize..].iter().step_by(*slots));
        }
        self.gang.send_values(to, REPLIES, &reply)
    }
}
