//! What one rank knows of its gang, and whom it blames when something goes wrong.
//!
//! Keepalives say whom their sender waits for, and a rank that gives up says who was lost. So all
//! ranks name the one at the end of the line, not their neighbour.

use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, ErrorKind},
    time::Duration,
};

use millrace_contract::{Channel, Failure, FailureKind};

use crate::{clock::AwakeClock, wire::Word};

pub(crate) struct State {
    rank: usize,
    silence: Duration,
    pub clock: AwakeClock,
    /// By rank, this one included.
    pub peers: Vec<Peer>,
    /// With their senders, in order of arrival.
    messages: BTreeMap<Channel, VecDeque<(usize, Vec<u8>)>>,
    /// The first one. All that follow are its echoes.
    pub failure: Option<Failure>,
    /// This rank has said its last word, so the others are expected to hang up.
    pub is_leaving: bool,
    /// Some thread has the turn to read the sockets.
    pub is_being_read: bool,
}

pub(crate) struct Peer {
    pub is_linked: bool,
    pub waits_for: Option<usize>,
    heard_at: Duration,
}

impl State {
    pub(crate) fn new(rank: usize, size: usize, silence: Duration) -> Self {
        let peer = |peer| Peer {
            is_linked: peer != rank,
            waits_for: None,
            heard_at: Duration::ZERO,
        };
        Self {
            rank,
            silence,
            clock: AwakeClock::start(),
            peers: (0..size).map(peer).collect(),
            messages: BTreeMap::new(),
            failure: None,
            is_leaving: false,
            is_being_read: false,
        }
    }

    pub(crate) fn linked(&self) -> impl Iterator<Item = usize> {
        (0..self.peers.len()).filter(|&peer| self.peers[peer].is_linked)
    }

    pub(crate) fn check(&self) -> Result<(), Failure> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub(crate) fn fail(&mut self, failure: Failure) -> Failure {
        self.failure.get_or_insert(failure).clone()
    }

    pub(crate) fn deliver(&mut self, from: usize, channel: Channel, message: Vec<u8>) {
        let queue = self.messages.entry(channel).or_default();
        queue.push_back((from, message));
    }

    /// The oldest message on `channel`, from one rank or from any.
    pub(crate) fn take(
        &mut self,
        from: Option<usize>,
        channel: Channel,
    ) -> Option<(usize, Vec<u8>)> {
        let queue = self.messages.get_mut(&channel)?;
        let mut senders = queue.iter().map(|&(sender, _)| sender);
        let oldest = senders.position(|sender| from.is_none_or(|from| from == sender))?;
        queue.remove(oldest)
    }

    /// Bytes have come from `from`, which completed `words` and may have ended in an error.
    pub(crate) fn hear(&mut self, from: usize, words: Vec<Word>, outcome: io::Result<()>) {
        self.peers[from].heard_at = self.clock.now();
        for word in words {
            match word {
                Word::Message(channel, message) => self.deliver(from, channel, message),
                Word::Keepalive { waits_for } => self.peers[from].waits_for = waits_for,
                Word::Goodbye => return self.unlink(from),
                Word::Abort { rank, reason } => {
                    let mut failure = Failure::new(FailureKind::RankLost, reason);
                    failure.rank = u16::try_from(rank).ok();
                    self.fail(failure);
                    return self.unlink(from);
                }
            }
        }
        if let Err(error) = outcome {
            self.unlink(from);
            if !self.is_leaving {
                self.fail(self.blame_for_closing(from, &error));
            }
        }
    }

    /// Fails if a rank had been silent for too long at `read_at`, up to when all sockets have been
    /// read.
    pub(crate) fn check_silence(&mut self, read_at: Duration) {
        let silence = self.silence;
        let quiet_for = |peer: usize| read_at.saturating_sub(self.peers[peer].heard_at);
        let Some(silent) = self.linked().find(|&peer| quiet_for(peer) > silence) else {
            return;
        };
        // When all the others fall silent together, the fault is more likely here than with each of
        // them.
        let is_cut_off =
            self.linked().count() > 1 && self.linked().all(|peer| quiet_for(peer) > silence / 2);
        let (lost, problem) = if is_cut_off {
            (self.rank, "has been cut off from all the others")
        } else {
            (silent, "has been silent")
        };
        self.fail(Failure::rank_lost(
            lost,
            format!("{problem} for {silence:?}"),
        ));
    }

    /// The rank at the end of the line of those who wait for each other, starting at `from`.
    pub(crate) fn blocker(&self, from: usize) -> usize {
        let line = std::iter::successors(Some(from), |&rank| self.peers[rank].waits_for);
        let last = line.take(self.peers.len()).last().unwrap_or(from);
        // In a circle, none is more to blame than another.
        let is_circle = self.peers[last].waits_for.is_some();
        if is_circle { from } else { last }
    }

    fn unlink(&mut self, peer: usize) {
        self.peers[peer].is_linked = false;
        self.peers[peer].waits_for = None;
    }

    fn blame_for_closing(&self, peer: usize, error: &io::Error) -> Failure {
        let pause = self.clock.recent_pause(self.silence);
        match error.kind() {
            ErrorKind::InvalidData => {
                Failure::rank_lost(peer, format_args!("broke the protocol with {error}"))
            }
            // The others have given up on this rank meanwhile.
            _ if pause > self.silence => {
                Failure::rank_lost(self.rank, format_args!("was paused for {pause:.0?}"))
            }
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => {
                Failure::rank_lost(peer, "closed its connection")
            }
            _ => Failure::rank_lost(peer, format_args!("could not be reached: {error}")),
        }
    }
}
