//! Finding the other ranks of a gang, and telling the executor how this one is getting on.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket},
    sync::Arc,
    time::{Duration, Instant},
};

use millrace_api::{Endpoint, Membership, Pace};
use millrace_contract::{Failure, Rendezvous};
use millrace_gang::{Deadlines, Listener, Mesh, Observer, Roster};
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::net::TcpSocket;

use crate::{
    attempt::{Attempt, Peers},
    link::Link,
    protocol::Reply,
};

/// A rank has this many times the limit on silence to announce itself, since it must first get a
/// worker.
const ROLL_CALL_SILENCES: u32 = 4;

/// A rank that is stuck is stopped by its own `stall_timeout`, with its stack. One that is only
/// slow may keep the others waiting for this many of those.
const WAIT_STALLS: u32 = 6;

/// A clock is sent no more often than this.
const PACE_GAP: Duration = Duration::from_millis(25);

struct PaceReporter {
    link: Arc<Link>,
    /// With when it was last sent.
    pace: Mutex<(Pace, Option<Instant>)>,
}

impl Attempt {
    /// Returns when every rank has been found. `None` if there is none to find.
    pub(crate) fn meet_gang(&self) -> Result<Option<Peers>, Failure> {
        let assignment = &self.job.assignment;
        let Some(member) = &assignment.gang else {
            return Ok(None);
        };
        Ok(if assignment.invocation.runs_command {
            Some(Peers::Command(self.rendezvous_for(member)?))
        } else if member.size > 1 {
            Some(Peers::Linked(Arc::new(self.link_up(member)?)))
        } else {
            None
        })
    }

    fn rendezvous_for(&self, member: &Membership) -> Result<Rendezvous, Failure> {
        let ip = self.own_address(member)?;
        let (_reserved, own) = reserve_port(ip)
            .map_err(|error| Failure::io(format_args!("find a free port on {ip}"), &error))?;
        let addresses = self.call_roll(own)?;
        Ok(Rendezvous {
            master: addresses[0],
            rank: member.rank.into(),
            size: addresses.len(),
            local_rank: member.local_rank.into(),
            local_size: member.local_size.into(),
        })
    }

    fn link_up(&self, member: &Membership) -> Result<Mesh, Failure> {
        let listener = Listener::bind(self.own_address(member)?)?;
        let addresses = self.call_roll(listener.address())?;
        // A wide gang needs more sockets than the usual soft limit allows.
        let mut files = getrlimit(Resource::Nofile);
        files.current = files.maximum;
        let _ = setrlimit(Resource::Nofile, files);
        let silence = self.job.site.silence;
        let stall = self.job.assignment.stall_timeout_ms;
        let deadlines = Deadlines {
            connect: silence,
            silence,
            wait: stall.map(|ms| Duration::from_millis(ms).saturating_mul(WAIT_STALLS)),
        };
        let roster = Roster {
            rank: member.rank.into(),
            addresses,
            secret: *member.secret.as_bytes(),
        };
        let reporter = Arc::new(PaceReporter {
            link: self.link.clone(),
            pace: Mutex::default(),
        });
        listener.connect(roster, deadlines, reporter)
    }

    /// Only time in which the server answered counts against a rank that is missing.
    fn call_roll(&self, own: SocketAddr) -> Result<Vec<SocketAddr>, Failure> {
        let limit = self.job.site.silence * ROLL_CALL_SILENCES;
        let mut waited = Duration::ZERO;
        loop {
            let (addresses, took) = self.call(async |client| {
                let asked = Instant::now();
                Ok((client.announce(own).await?.addresses, asked.elapsed()))
            })?;
            let Some(missing) = addresses.iter().position(Option::is_none) else {
                self.link.send(&Reply::Pace(Pace::default()));
                return Ok(addresses.into_iter().flatten().collect());
            };
            waited += took;
            if waited > limit {
                let problem = format!("did not start within {limit:?}");
                return Err(Failure::rank_lost(missing, problem));
            }
            self.link.send(&Reply::Pace(Pace {
                clock: None,
                waiting_for: missing.try_into().ok(),
            }));
        }
    }

    /// Unless the operator has named one, the address by which this machine reaches the server.
    fn own_address(&self, member: &Membership) -> Result<IpAddr, Failure> {
        let site = &self.job.site;
        let loopback = IpAddr::V4(Ipv4Addr::LOCALHOST);
        let urls = match (site.gang_address, &site.server) {
            _ if member.local_size == member.size => return Ok(loopback),
            (Some(address), _) => return Ok(address),
            (None, Endpoint::Socket(_)) => return Ok(loopback),
            (None, Endpoint::Urls(urls)) => urls,
        };
        let servers = urls.iter().flat_map(|url| url.socket_addrs(|| None));
        let advice =
            "could not tell this machine's address; start its executor with --gang-address";
        let found = servers.flatten().find_map(|it| address_towards(it).ok());
        found.ok_or_else(|| Failure::error(advice))
    }
}

/// Connecting a datagram socket only picks a route; it sends nothing.
fn address_towards(server: SocketAddr) -> io::Result<IpAddr> {
    let socket = match server {
        SocketAddr::V4(_) => UdpSocket::bind("0.0.0.0:0")?,
        SocketAddr::V6(_) => UdpSocket::bind("[::]:0")?,
    };
    socket.connect(server)?;
    Ok(socket.local_addr()?.ip())
}

/// Keeps a port for a command without listening on it. Another rank's command may start first, and
/// must be refused, so that it tries again, rather than be let in and then cut off.
fn reserve_port(ip: IpAddr) -> io::Result<(TcpSocket, SocketAddr)> {
    let socket = match ip {
        IpAddr::V4(_) => TcpSocket::new_v4()?,
        IpAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.bind(SocketAddr::new(ip, 0))?;
    let address = socket.local_addr()?;
    Ok((socket, address))
}

impl PaceReporter {
    fn update(&self, gap: Duration, change: impl FnOnce(&mut Pace)) {
        let (pace, sent) = &mut *self.pace.lock();
        change(pace);
        if sent.is_none_or(|time| time.elapsed() >= gap) {
            *sent = Some(Instant::now());
            self.link.send(&Reply::Pace(*pace));
        }
    }
}

impl Observer for PaceReporter {
    fn clock(&self, clock: u64) {
        self.update(PACE_GAP, |pace| pace.clock = Some(clock));
    }

    fn waiting_for(&self, rank: Option<usize>) {
        let rank = rank.and_then(|rank| rank.try_into().ok());
        self.update(Duration::ZERO, |pace| pace.waiting_for = rank);
    }
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_commands_port_refuses_callers_until_the_command_listens() {
        let (reserved, address) = reserve_port(Ipv4Addr::LOCALHOST.into()).unwrap();
        assert_eq!(
            TcpStream::connect(address).unwrap_err().kind(),
            io::ErrorKind::ConnectionRefused
        );
        drop(reserved);
        TcpListener::bind(address).unwrap();
    }
}
