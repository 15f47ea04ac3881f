//! Finding the other ranks of a gang, and telling the executor how this one is getting on.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use millrace_api::{Endpoint, Membership, Pace};
use millrace_contract::{Failure, Rendezvous};
use millrace_gang::{Deadlines, Listener, Mesh, Observer, Roster};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpSocket;

use crate::{attempt::Attempt, link::Link, protocol::Reply};

/// A rank has this many times the limit on silence to announce itself, since it must first get a worker.
const ROLL_CALL_SILENCES: u32 = 4;

/// A rank that is stuck is stopped by its own `stall_timeout`, with its stack. One that is only slow may keep the others
/// waiting for this many of those.
const WAIT_STALLS: u32 = 6;

/// A clock is sent no more often than this.
const PACE_GAP: Duration = Duration::from_millis(25);

/// How a rank works with the others.
pub(crate) enum Company {
    Linked(Arc<Mesh>),
    /// A command makes its own links.
    Command(Rendezvous),
}

struct PaceKeeper {
    link: Arc<Link>,
    /// With when it was last sent.
    pace: Mutex<(Pace, Option<Instant>)>,
}

impl Attempt {
    /// Returns when every rank has been found. `None` if there is none to find.
    pub(crate) fn meet_gang(&self) -> Result<Option<Company>, Failure> {
        let assignment = &self.job.assignment;
        let is_command = assignment.invocation.runs_command;
        let Some(member) = assignment
            .gang
            .as_ref()
            .filter(|member| is_command || member.size > 1)
        else {
            return Ok(None);
        };
        let (ip, rank, silence) = (
            self.own_address(member)?,
            member.rank.into(),
            self.job.site.silence,
        );
        if is_command {
            let (_reserved, own) = reserve_port(ip)
                .map_err(|error| Failure::io(format_args!("find a free port on {ip}"), &error))?;
            let addresses = self.call_roll(own)?;
            return Ok(Some(Company::Command(Rendezvous {
                master: addresses[0],
                rank,
                size: addresses.len(),
                local_rank: member.local_rank.into(),
                local_size: member.local_size.into(),
            })));
        }
        let listener = Listener::bind(ip)?;
        let addresses = self.call_roll(listener.address())?;
        // A wide gang needs more sockets than the usual soft limit allows.
        let files = getrlimit(Resource::Nofile);
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: files.maximum,
                ..files
            },
        );
        let stall = assignment.stall_timeout_ms.map(Duration::from_millis);
        let deadlines = Deadlines {
            connect: silence,
            silence,
            wait: stall.map(|it| it.saturating_mul(WAIT_STALLS)),
        };
        let roster = Roster {
            rank,
            addresses,
            secret: *member.secret.as_bytes(),
        };
        let keeper = Arc::new(PaceKeeper {
            link: self.link.clone(),
            pace: Mutex::default(),
        });
        Ok(Some(Company::Linked(Arc::new(
            listener.connect(roster, deadlines, keeper)?,
        ))))
    }

    /// Only time in which the server answered counts against a rank that is missing.
    fn call_roll(&self, own: SocketAddr) -> Result<Vec<SocketAddr>, Failure> {
        let (limit, mut waited) = (self.job.site.silence * ROLL_CALL_SILENCES, Duration::ZERO);
        loop {
            let timed = async |client: &millrace_client::Client| {
                let asked = Instant::now();
                Ok((client.announce(own).await?.addresses, asked.elapsed()))
            };
            let (addresses, took) = self.call(timed)?;
            let Some(missing) = addresses.iter().position(Option::is_none) else {
                self.link.send(&Reply::Pace(Pace::default()));
                return Ok(addresses.into_iter().flatten().collect());
            };
            waited += took;
            if waited > limit {
                return Err(Failure::rank_lost(
                    missing,
                    format_args!("did not start within {limit:?}"),
                ));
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
        let servers = match (site.gang_address, &site.server) {
            _ if member.local_size == member.size => return Ok(loopback),
            (Some(address), _) => return Ok(address),
            (None, Endpoint::Socket(_)) => return Ok(loopback),
            (None, Endpoint::Urls(urls)) => {
                urls.iter().filter_map(|url| url.socket_addrs(|| None).ok())
            }
        };
        // Connecting a datagram socket only picks a route; it sends nothing.
        let source_for = |server: SocketAddr| {
            let socket = UdpSocket::bind(if server.is_ipv4() {
                "0.0.0.0:0"
            } else {
                "[::]:0"
            })
            .ok()?;
            socket
                .connect(server)
                .and_then(|()| socket.local_addr())
                .ok()
                .map(|address| address.ip())
        };
        servers.flatten().find_map(source_for).ok_or_else(|| {
            Failure::error(
                "could not tell this machine's address; start its executor with --gang-address",
            )
        })
    }
}

/// Keeps a port for a command without listening on it. Another rank's command may start first, and must be refused,
/// so that it tries again, rather than be let in and then cut off.
fn reserve_port(ip: IpAddr) -> io::Result<(TcpSocket, SocketAddr)> {
    let socket = if ip.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.bind(SocketAddr::new(ip, 0))?;
    let address = socket.local_addr()?;
    Ok((socket, address))
}

impl PaceKeeper {
    fn update(&self, gap: Duration, change: impl FnOnce(&mut Pace)) {
        let (pace, sent) = &mut *self.pace.lock().unwrap_or_else(PoisonError::into_inner);
        change(pace);
        if sent.is_none_or(|time| time.elapsed() >= gap) {
            *sent = Some(Instant::now());
            self.link.send(&Reply::Pace(*pace));
        }
    }
}

impl Observer for PaceKeeper {
    fn clock(&self, clock: u64) {
        self.update(PACE_GAP, |pace| pace.clock = Some(clock));
    }

    fn waiting_for(&self, rank: Option<usize>) {
        self.update(Duration::ZERO, |pace| {
            pace.waiting_for = rank.and_then(|rank| rank.try_into().ok())
        });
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
