//! The [`Gang`] that a step is given.

use std::{
    io,
    net::TcpStream,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use millrace_contract::{Channel, Failure, FailureKind, Gang};

use crate::{
    Deadlines, Observer,
    clock::Notices,
    links::Links,
    wire::{Frame, MAX_MESSAGE},
};

/// How long an abort waits for the others to read it.
const ABORT_GRACE: Duration = Duration::from_secs(1);

/// One rank's links to all the others. End it with [`Mesh::finish`] or [`Mesh::abort`]: if it is
/// only dropped, the others take this rank for lost.
pub struct Mesh {
    links: Arc<Links>,
    wait: Option<Duration>,
    observer: Arc<dyn Observer>,
    bytes_sent: AtomicU64,
    keeper: Option<JoinHandle<()>>,
}

impl Mesh {
    pub(crate) fn start(
        rank: usize,
        streams: Vec<Option<TcpStream>>,
        deadlines: Deadlines,
        observer: Arc<dyn Observer>,
    ) -> io::Result<Self> {
        let links = Arc::new(Links::new(rank, streams, deadlines.silence)?);
        let kept = links.clone();
        let builder = thread::Builder::new().name("gang-keeper".to_owned());
        let keeper = builder.spawn(move || kept.keep())?;
        Ok(Self {
            links,
            wait: deadlines.wait,
            observer,
            bytes_sent: AtomicU64::new(0),
            keeper: Some(keeper),
        })
    }

    /// Says goodbye, and waits until the others' processes have all that was sent to them. It does
    /// not wait for their steps to ask for it, or to end. Every later call fails.
    pub fn finish(&self) -> Result<(), Failure> {
        let links = &self.links;
        links.change(|state| state.check().map(|()| state.is_leaving = true))?;
        for to in 0..self.size() {
            links.write_to(to, |link| link.send_last(Frame::goodbye()));
        }
        self.wait_for_peers_to_hang_up()?;
        links.change(|state| state.fail(Failure::crash("the gang was used after its end")));
        Ok(())
    }

    /// Tells the others which rank was lost: the one that `failure` names if it is a loss, else
    /// this one. Every wait here ends too. It takes a second at most.
    pub fn abort(&self, failure: &Failure) {
        let rank = self.rank();
        let (lost, reason) = match (failure.kind, failure.rank.map(usize::from)) {
            (FailureKind::RankLost, Some(lost)) if lost < self.size() => {
                (lost, failure.message.clone())
            }
            _ => (rank, format!("rank {rank} failed: {failure}")),
        };
        self.links.change(|state| {
            state.is_leaving = true;
            state.fail(failure.clone())
        });
        for to in 0..self.size() {
            self.links.write_to(to, |link| {
                link.drop_backlog();
                link.send_last(Frame::abort(lost, &reason))
            });
        }
        let mut state = self.links.state();
        let deadline = state.clock.now() + ABORT_GRACE;
        while state.linked().any(|peer| peer != lost) && state.clock.now() < deadline {
            state = self.links.wait(state);
        }
    }

    /// As if the process were stopped: the sockets stay open, but nothing reads or writes them.
    #[cfg(test)]
    pub(crate) fn fall_silent(&self) {
        self.links.stop();
    }

    /// To another rank.
    fn send_shared(
        &self,
        to: usize,
        channel: Channel,
        message: &Arc<Vec<u8>>,
    ) -> Result<(), Failure> {
        let len = message.len() as u64;
        if len > MAX_MESSAGE {
            let limit = MAX_MESSAGE >> 30;
            let problem =
                format!("a message between ranks has {len} bytes, but the limit is {limit} GiB");
            return Err(Failure::bad_input(problem));
        }
        self.links.state().check()?;
        self.bytes_sent.fetch_add(len, Ordering::Relaxed);
        let pieces = Frame::pieces(channel, message);
        self.links.write_to(to, |link| link.send(pieces));
        Ok(())
    }

    /// Starts at the next rank, so that the ranks do not all write to the same one at once.
    fn send_to_others(&self, message: &Arc<Vec<u8>>) -> Result<(), Failure> {
        for step in 1..self.size() {
            let to = (self.rank() + step) % self.size();
            self.send_shared(to, Channel::COLLECTIVE, message)?;
        }
        Ok(())
    }

    // The three waits are never inlined, so that profiles and stack dumps show them by name.

    #[inline(never)]
    fn wait_for_peers(&self, from: usize, channel: Channel) -> Result<Vec<u8>, Failure> {
        let rank = self.rank();
        let mut notices = Notices::new(&*self.observer);
        let mut state = self.links.state();
        let began = state.clock.now();
        let outcome = loop {
            if let Some((_, message)) = state.take(Some(from), channel) {
                break Ok(message);
            }
            if let Err(failure) = state.check() {
                break Err(failure);
            }
            if from != rank && !state.peers[from].is_linked {
                let problem = format!("ended while rank {rank} was waiting for it");
                break Err(Failure::rank_lost(from, problem));
            }
            let waited = state.clock.now() - began;
            if let Some(limit) = self.wait.filter(|&limit| waited > limit) {
                let problem = format!("has kept the others waiting for {limit:?}");
                break Err(Failure::rank_lost(state.blocker(from), problem));
            }
            if notices.is_due(waited) {
                state.peers[rank].waits_for = (from != rank).then_some(from);
                let blocker = state.blocker(from);
                drop(state);
                notices.waiting_for(blocker, waited);
                state = self.links.state();
            } else {
                state = self.links.wait(state);
            }
        };
        let own = &mut state.peers[rank];
        own.waits_for.take_if(|awaited| *awaited == from);
        drop(state);
        outcome.map_err(|failure| self.links.change(|state| state.fail(failure)))
    }

    #[inline(never)]
    fn wait_for_requests(&self, channel: Channel) -> Result<(usize, Vec<u8>), Failure> {
        let mut state = self.links.state();
        loop {
            if let Some(request) = state.take(None, channel) {
                return Ok(request);
            }
            state.check()?;
            state = self.links.wait(state);
        }
    }

    #[inline(never)]
    fn wait_for_peers_to_hang_up(&self) -> Result<(), Failure> {
        let mut state = self.links.state();
        while state.linked().next().is_some() {
            state.check()?;
            state = self.links.wait(state);
        }
        state.check()
    }
}

impl Gang for Mesh {
    fn rank(&self) -> usize {
        self.links.rank
    }

    fn size(&self) -> usize {
        self.links.size()
    }

    fn send(&self, to: usize, channel: Channel, message: Vec<u8>) -> Result<(), Failure> {
        if to != self.rank() {
            return self.send_shared(to, channel, &Arc::new(message));
        }
        self.links
            .change(|state| state.check().map(|()| state.deliver(to, channel, message)))
    }

    fn receive(&self, from: usize, channel: Channel) -> Result<Vec<u8>, Failure> {
        self.wait_for_peers(from, channel)
    }

    fn receive_any(&self, channel: Channel) -> Result<(usize, Vec<u8>), Failure> {
        self.wait_for_requests(channel)
    }

    fn set_clock(&self, clock: u64) {
        self.observer.clock(clock);
    }

    fn bytes_sent(&self) -> u64 {
        self.bytes_sent.load(Ordering::Relaxed)
    }

    // These two do as the trait's own, without a copy for each rank.

    fn all_gather(&self, message: Vec<u8>) -> Result<Vec<Vec<u8>>, Failure> {
        let message = Arc::new(message);
        self.send_to_others(&message)?;
        let mut all = Vec::with_capacity(self.size());
        for from in (0..self.size()).filter(|&from| from != self.rank()) {
            all.push(self.receive(from, Channel::COLLECTIVE)?);
        }
        all.insert(self.rank(), Arc::unwrap_or_clone(message));
        Ok(all)
    }

    fn broadcast(&self, message: Vec<u8>) -> Result<Vec<u8>, Failure> {
        if self.rank() != 0 {
            return self.receive(0, Channel::COLLECTIVE);
        }
        let message = Arc::new(message);
        self.send_to_others(&message)?;
        Ok(Arc::unwrap_or_clone(message))
    }
}

impl Drop for Mesh {
    fn drop(&mut self) {
        self.links.stop();
        if let Some(keeper) = self.keeper.take() {
            let _ = keeper.join();
        }
    }
}
