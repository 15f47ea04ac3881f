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

/// Unfinished handshakes beyond the gang's own. Past this the oldest is dropped, so strangers cannot crowd it out.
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
        let bound = TcpListener::bind((ip, 0)).and_then(|socket| {
            socket.set_nonblocking(true)?;
            Ok(Self {
                address: socket.local_addr()?,
                socket,
            })
        });
        bound.map_err(|error| {
            Failure::io(format_args!("listen for the other ranks on {ip}"), &error)
        })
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
        if roster.rank >= size {
            return Err(Failure::crash(format!(
                "a gang of {size} has no rank {}",
                roster.rank
            )));
        }
        let mut meeting = Meeting {
            socket: self.socket,
            roster: &roster,
            links: (0..size).map(|_| None).collect(),
            handshakes: Vec::new(),
            calls: (0..roster.rank)
                .map(|_| Call {
                    due: Some(Duration::ZERO),
                    trouble: None,
                })
                .collect(),
        };
        if let Err(failure) = meeting.wait_for_peers(deadlines.connect, &*observer) {
            let abort = Frame::abort(
                failure.rank.map_or(roster.rank, usize::from),
                &failure.message,
            );
            for mut link in meeting.links.iter().flatten() {
                // They have deadlines of their own, should this not arrive.
                let _ = link.write_all(&abort.to_bytes());
            }
            return Err(failure);
        }
        Mesh::start(roster.rank, meeting.links, deadlines, observer)
            .map_err(|error| Failure::io("set up the links to the other ranks", &error))
    }
}

struct Meeting<'a> {
    socket: TcpListener,
    roster: &'a Roster,
    links: Vec<Option<TcpStream>>,
    /// The oldest first.
    handshakes: Vec<Handshake>,
    /// One for each lower rank.
    calls: Vec<Call>,
}

struct Call {
    /// `None` while one is under way, and after one that worked.
    due: Option<Duration>,
    trouble: Option<String>,
}

impl Meeting<'_> {
    #[inline(never)]
    fn wait_for_peers(&mut self, limit: Duration, observer: &dyn Observer) -> Result<(), Failure> {
        let mut clock = AwakeClock::start();
        let mut notices = Notices::new(observer);
        loop {
            let now = clock.now();
            let is_missing = |&rank: &usize| rank != self.roster.rank && self.links[rank].is_none();
            let missing: Vec<usize> = (0..self.links.len()).filter(is_missing).collect();
            let Some(&first) = missing.first() else {
                return Ok(());
            };
            if now > limit {
                return Err(self.blame(&missing, limit));
            }
            notices.waiting_for(first, now);
            self.call(now);
            self.advance(now);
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

    fn advance(&mut self, now: Duration) {
        let mut interests: Vec<_> = self.handshakes.iter().map(Handshake::interest).collect();
        interests.push(PollFd::new(&self.socket, PollFlags::IN));
        let ready = poll(interests, TICK);
        for (mut handshake, is_ready) in std::mem::take(&mut self.handshakes).into_iter().zip(ready)
        {
            match if is_ready {
                handshake.advance(self.roster)
            } else {
                Ok(None)
            } {
                Ok(None) => self.handshakes.push(handshake),
                Ok(Some(peer)) => self.links[peer] = Some(handshake.stream),
                Err(error) => {
                    if let Some(call) = handshake.peer.and_then(|peer| self.calls.get_mut(peer)) {
                        *call = Call::failed(now, &error);
                    }
                }
            }
        }
        // A few at a time, so that each gets its turn to speak before newer ones push it out.
        let accepted = self
            .socket
            .incoming()
            .take(MAX_STRANGERS / 8)
            .map_while(Result::ok);
        self.handshakes
            .extend(accepted.filter_map(|stream| Handshake::answer(stream).ok()));
        let mut excess = self
            .handshakes
            .len()
            .saturating_sub(self.links.len() + MAX_STRANGERS);
        self.handshakes.retain(|handshake| {
            let is_dropped =
                excess > 0 && handshake.peer.is_none_or(|peer| peer > self.roster.rank);
            excess -= usize::from(is_dropped);
            !is_dropped
        });
    }

    fn blame(&self, missing: &[usize], limit: Duration) -> Failure {
        let first = missing[0];
        let trouble = self.calls.get(first).and_then(|call| call.trouble.as_ref());
        let address = self.roster.addresses[first];
        let trouble = trouble
            .map(|trouble| format!(" (calling {address}: {trouble})"))
            .unwrap_or_default();
        if missing.len() > 1 && missing.len() == self.links.len() - 1 {
            Failure::rank_lost(
                self.roster.rank,
                format_args!("reached no other rank within {limit:?}{trouble}"),
            )
        } else {
            Failure::rank_lost(
                first,
                format_args!("did not join the gang within {limit:?}{trouble}"),
            )
        }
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
