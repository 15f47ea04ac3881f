//! Moving bytes over all of a rank's links.
//!
//! No thread stands between a step and its sockets, since a hand-off is slow when every core is
//! busy. A sender writes for itself, and a thread that waits for a message does the reading. The
//! keeper thread does only what they leave: it writes what a socket would not take, reads while the
//! step computes, and sends keepalives.

use std::{
    io,
    net::TcpStream,
    sync::{
        Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use rustix::event::PollFlags;

use crate::{clock::TICK, link::Link, lock, poll::Waker, state::State, wire::Frame};

/// Keepalives also say who waits for whom, so they come more often than a long `silence` needs.
const KEEPALIVE_EVERY: Duration = Duration::from_millis(200);

pub(crate) struct Links {
    pub rank: usize,
    /// By rank. `None` for this one.
    links: Vec<Option<Link>>,
    keepalive_every: Duration,
    state: Mutex<State>,
    changed: Condvar,
    reader_waker: Waker,
    keeper_waker: Waker,
    is_stopped: AtomicBool,
}

impl Links {
    pub(crate) fn new(
        rank: usize,
        streams: Vec<Option<TcpStream>>,
        silence: Duration,
    ) -> io::Result<Self> {
        let size = streams.len();
        let links = streams
            .into_iter()
            .map(|stream| Some(Link::new(stream?, size)));
        Ok(Self {
            rank,
            links: links.map(Option::transpose).collect::<io::Result<_>>()?,
            keepalive_every: KEEPALIVE_EVERY.min(silence / 8),
            state: Mutex::new(State::new(rank, size, silence)),
            changed: Condvar::new(),
            reader_waker: Waker::new()?,
            keeper_waker: Waker::new()?,
            is_stopped: AtomicBool::new(false),
        })
    }

    pub(crate) fn size(&self) -> usize {
        self.links.len()
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Changes the state, and has every waiting thread look at it again.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state();
        let result = change(&mut state);
        let is_being_read = state.is_being_read;
        drop(state);
        if is_being_read {
            self.reader_waker.wake();
            self.changed.notify_all();
        }
        result
    }

    /// `write` says whether it left a backlog.
    pub(crate) fn write_to(&self, to: usize, write: impl FnOnce(&Link) -> bool) {
        if self.links[to].as_ref().is_some_and(write) {
            self.keeper_waker.wake();
        }
    }

    /// Returns when the state may have changed, or after a tick.
    pub(crate) fn wait<'a>(&'a self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        if !state.is_being_read {
            return self.read(state, TICK).0;
        }
        let woken = self.changed.wait_timeout(state, TICK);
        woken.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Takes the turn to read, and says whether anything came.
    fn read<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        timeout: Duration,
    ) -> (MutexGuard<'a, State>, bool) {
        state.is_being_read = true;
        let began = state.clock.now();
        let peers = state.linked();
        let open =
            Vec::from_iter(peers.filter_map(|peer| Some((peer, self.links[peer].as_ref()?))));
        drop(state);

        let interests = open.iter().map(|(_, link)| link.interest(PollFlags::IN));
        let ready = self.reader_waker.poll(interests.collect(), timeout);
        for (&(peer, link), _) in open.iter().zip(&ready).filter(|(_, is_ready)| **is_ready) {
            let mut words = Vec::new();
            let outcome = link.read(&mut words);
            let mut state = self.state();
            state.hear(peer, words, outcome);
            if !state.peers[peer].is_linked {
                link.hang_up();
            }
        }

        let mut state = self.state();
        state.check_silence(began);
        state.is_being_read = false;
        self.changed.notify_all();
        (state, ready.contains(&true))
    }

    /// The keeper thread's work, until [`Links::stop`].
    pub(crate) fn keep(&self) {
        let mut read_at = Instant::now();
        let mut kept_alive_at = read_at;
        let mut has_more = false;
        while !self.is_stopped.load(Ordering::Acquire) {
            if kept_alive_at.elapsed() >= self.keepalive_every {
                kept_alive_at = Instant::now();
                let waits_for = self.state().peers[self.rank].waits_for;
                // A backlog is proof of life as soon as it moves.
                for link in self.links.iter().flatten().filter(|link| !link.flush()) {
                    link.send([Frame::keepalive(waits_for)]);
                }
            }
            if has_more || read_at.elapsed() >= TICK {
                read_at = Instant::now();
                let state = self.state();
                has_more = !state.is_being_read && self.read(state, Duration::ZERO).1;
            }
            let behind = self.links.iter().flatten().filter(|link| link.flush());
            let interests = behind.map(|link| link.interest(PollFlags::OUT)).collect();
            let until_read = TICK.saturating_sub(read_at.elapsed());
            let timeout = if has_more { Duration::ZERO } else { until_read };
            self.keeper_waker.poll(interests, timeout);
        }
    }

    pub(crate) fn stop(&self) {
        self.is_stopped.store(true, Ordering::Release);
        self.keeper_waker.wake();
    }
}
