//! Linking every rank to every other.

use std::{
    io::Write,
    net::{IpAddr, SocketAddr, TcpListener, TcpStream},
    sync::Arc,
    time::Duration,
};

use millrace_contract::Failure;
use rustix::event::{PollFd, PollFlags};

use crate::{
    Deadlines, Mesh, Observer, Roster,
    clock::{AwakeClock, Notices, TICK},
    handshake::Handshake,
    poll::poll,
    wire::Frame,
};

/// Unfinished handshakes beyond the gang's own. Past this the oldest is dropped, so strangers
/// cannot crowd it out.
pub(crate) const MAX_STRANGERS: usize = 64;
const CALL_AGAIN_AFTER: Duration = Duration::from_millis(100);

/// A port on which a rank awaits the others. It closes once they have all come.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    /// On a port that the system picks.
    pub fn bind(ip: IpAddr) -> Result<Self, Failure> {
        let failed =
            |error| Failure::io(format_args!("listen for the other ranks on {ip}"), &error);
        let socket = TcpListener::bind((ip, 0)).map_err(failed)?;
        socket.set_nonblocking(true).map_err(failed)?;
        let address = socket.local_addr().map_err(failed)?;
        Ok(Self { socket, address })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Waits until there is a link to every other rank, or names one that did not come.
    pub fn connect(
        self,
        roster: Roster,
        deadlines: Deadlines,
        observer: Arc<dyn Observer>,
    ) -> Result<Mesh, Failure> {
        let size = roster.size();
        let rank = roster.rank;
        if rank >= size {
            let problem = format!("a gang of {size} has no rank {rank}");
            return Err(Failure::crash(problem));
        }
        let first_call = Call {
            due: Some(Duration::ZERO),
            trouble: None,
        };
        let mut rendezvous = Rendezvous {
            socket: self.socket,
            roster: &roster,
            links: (0..size).map(|_| None).collect(),
            handshakes: Vec::new(),
            calls: vec![first_call; rank],
        };
        if let Err(failure) = rendezvous.wait_for_peers(deadlines.connect, &*observer) {
            let abort = Frame::abort(failure.rank.map_or(rank, usize::from), &failure.message);
            for mut link in rendezvous.links.iter().flatten() {
                // They have deadlines of their own, should this not arrive.
                let _ = link.write_all(&abort.to_bytes());
            }
            return Err(failure);
        }
        Mesh::start(roster.rank, rendezvous.links, deadlines, observer)
            .map_err(|error| Failure::io("set up the links to the other ranks", &error))
    }
}

struct Rendezvous<'a> {
    socket: TcpListener,
    roster: &'a Roster,
    links: Vec<Option<TcpStream>>,
    /// The oldest first.
    handshakes: Vec<Handshake>,
    /// One for each lower rank.
    calls: Vec<Call>,
}

#[derive(Clone)]
struct Call {
    /// `None` while one is under way, and after one that worked.
    due: Option<Duration>,
    trouble: Option<String>,
}

impl Rendezvous<'_> {
    #[inline(never)]
    fn wait_for_peers(&mut self, limit: Duration, observer: &dyn Observer) -> Result<(), Failure> {
        let mut clock = AwakeClock::start();
        let mut notices = Notices::new(observer);
        loop {
            let now = clock.now();
            let others = (0..self.links.len()).filter(|&rank| rank != self.roster.rank);
            let missing = Vec::from_iter(others.filter(|&rank| self.links[rank].is_none()));
            let Some(&first) = missing.first() else {
                return Ok(());
            };
            if now > limit {
                return Err(self.blame(&missing, limit));
            }
            notices.waiting_for(first, now);
            self.call(now);
            self.advance(now);
            self.accept();
        }
    }

    fn call(&mut self, now: Duration) {
        for (peer, call) in self.calls.iter_mut().enumerate() {
            if call.due.take_if(|due| *due <= now).is_some() {
                match Handshake::call(peer, self.roster.addresses[peer]) {
                    Ok(handshake) => self.handshakes.push(handshake),
                    Err(error) => *call = Call::failed(now, &error),
                }
            }
        }
    }

    /// Waits for a tick at most, and takes each handshake that is ready a step further.
    fn advance(&mut self, now: Duration) {
        let handshakes = std::mem::take(&mut self.handshakes);
        let mut interests: Vec<_> = handshakes.iter().map(Handshake::interest).collect();
        interests.push(PollFd::new(&self.socket, PollFlags::IN));
        let ready = poll(interests, TICK);
        for (mut handshake, is_ready) in handshakes.into_iter().zip(ready) {
            if !is_ready {
                self.handshakes.push(handshake);
                continue;
            }
            match handshake.advance(self.roster) {
                Ok(None) => self.handshakes.push(handshake),
                Ok(Some(peer)) => self.links[peer] = Some(handshake.stream),
                Err(error) => {
                    if let Some(call) = handshake.peer.and_then(|peer| self.calls.get_mut(peer)) {
                        *call = Call::failed(now, &error);
                    }
                }
            }
        }
    }

    /// A few at a time, so that each gets its turn to speak before newer ones push it out.
    fn accept(&mut self) {
        let accepted = self.socket.incoming().map_while(Result::ok);
        for stream in accepted.take(MAX_STRANGERS / 8) {
            self.handshakes.extend(Handshake::answer(stream));
        }
        let most = self.links.len() + MAX_STRANGERS;
        let mut excess = self.handshakes.len().saturating_sub(most);
        self.handshakes.retain(|handshake| {
            let is_incoming = handshake.peer.is_none_or(|peer| peer > self.roster.rank);
            let is_dropped = excess > 0 && is_incoming;
            excess -= usize::from(is_dropped);
            !is_dropped
        });
    }

    fn blame(&self, missing: &[usize], limit: Duration) -> Failure {
        let first = missing[0];
        let trouble = match self.calls.get(first).and_then(|call| call.trouble.as_ref()) {
            Some(trouble) => format!(" (calling {}: {trouble})", self.roster.addresses[first]),
            None => String::new(),
        };
        let (lost, problem) = if missing.len() > 1 && missing.len() == self.links.len() - 1 {
            (self.roster.rank, "reached no other rank")
        } else {
            (first, "did not join the gang")
        };
        Failure::rank_lost(lost, format_args!("{problem} within {limit:?}{trouble}"))
    }
}

impl Call {
    fn failed(now: Duration, error: &std::io::Error) -> Self {
        Self {
            due: Some(now + CALL_AGAIN_AFTER),
            trouble: Some(error.to_string()),
        }
    }
}
