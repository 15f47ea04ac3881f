//! How two ranks prove to each other that they hold the gang's secret, without sending it.
//!
//! 1. The caller sends a hello: the protocol's name and version, the gang's size, both ranks and a
//!    nonce.
//! 2. The listener answers with a nonce of its own.
//! 3. The caller sends a keyed hash of all that.
//! 4. If it is right, the listener sends another. So a stranger learns nothing that depends on the
//!    secret.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Write},
    net::{SocketAddr, TcpStream},
};

use rustix::{
    event::{PollFd, PollFlags},
    io::Errno,
    net::{AddressFamily, SocketFlags, SocketType},
};

use crate::{
    Roster,
    wire::{fill, invalid, number},
};

const NAME: &[u8; 8] = b"millgang";
/// Of the handshake and of the frames that follow it.
const VERSION: u32 = 1;
const NONCE: usize = 32;
const PROOF: usize = blake3::OUT_LEN;
/// The name, four numbers and a nonce.
const HELLO: usize = NAME.len() + 16 + NONCE;

/// One side of a handshake. It never blocks.
pub(crate) struct Handshake {
    pub stream: TcpStream,
    /// Who the other side is said to be. A listener learns that from the hello.
    pub peer: Option<usize>,
    awaits: Awaits,
    /// The hello and the listener's nonce.
    transcript: Vec<u8>,
    received: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Awaits {
    // The caller's stages.
    Connection,
    Nonce,
    ListenersProof,
    // The listener's.
    Hello,
    CallersProof,
}

impl Handshake {
    pub(crate) fn call(peer: usize, address: SocketAddr) -> io::Result<Self> {
        let family = match address {
            SocketAddr::V4(_) => AddressFamily::INET,
            SocketAddr::V6(_) => AddressFamily::INET6,
        };
        let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
        let socket = rustix::net::socket_with(family, SocketType::STREAM, flags, None)?;
        match rustix::net::connect(&socket, &address) {
            Ok(()) | Err(Errno::INPROGRESS) => {
                Self::new(socket.into(), Some(peer), Awaits::Connection)
            }
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn answer(stream: TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Self::new(stream, None, Awaits::Hello)
    }

    fn new(stream: TcpStream, peer: Option<usize>, awaits: Awaits) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self {
            stream,
            peer,
            awaits,
            transcript: Vec::new(),
            received: Vec::new(),
        })
    }

    pub(crate) fn interest(&self) -> PollFd<'_> {
        match self.awaits {
            Awaits::Connection => PollFd::new(&self.stream, PollFlags::OUT),
            _ => PollFd::new(&self.stream, PollFlags::IN),
        }
    }

    /// Call it when the socket is ready. Gives the peer's rank once that has been proved.
    pub(crate) fn advance(&mut self, roster: &Roster) -> io::Result<Option<usize>> {
        let len = match self.awaits {
            Awaits::Connection => 0,
            Awaits::Hello => HELLO,
            Awaits::Nonce => NONCE,
            Awaits::CallersProof | Awaits::ListenersProof => PROOF,
        };
        match fill(&mut self.received, len, &mut self.stream) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                return Err(io::Error::other("it refused the handshake"));
            }
            filled => filled?,
        }
        let received = std::mem::take(&mut self.received);
        // Each reply is far smaller than a socket's buffer, so it is written whole.
        match self.awaits {
            Awaits::Connection => {
                let peer = self.peer.unwrap_or_default();
                let numbers = [VERSION as usize, roster.size(), roster.rank, peer];
                let numbers = numbers.map(|number| (number as u32).to_le_bytes());
                self.transcript = [&NAME[..], numbers.as_flattened(), &nonce()?].concat();
                self.stream.write_all(&self.transcript)?;
                self.awaits = Awaits::Nonce;
            }
            Awaits::Hello => {
                self.peer = Some(caller(&received, roster)?);
                self.transcript = [&received[..], &nonce()?].concat();
                self.stream.write_all(&self.transcript[HELLO..])?;
                self.awaits = Awaits::CallersProof;
            }
            Awaits::Nonce => {
                self.transcript.extend(received);
                (&self.stream).write_all(self.proof(roster, "caller").as_bytes())?;
                self.awaits = Awaits::ListenersProof;
            }
            Awaits::CallersProof => {
                self.verify(roster, "caller", &received)?;
                (&self.stream).write_all(self.proof(roster, "listener").as_bytes())?;
                return Ok(self.peer);
            }
            Awaits::ListenersProof => {
                self.verify(roster, "listener", &received)?;
                return Ok(self.peer);
            }
        }
        Ok(None)
    }

    fn proof(&self, roster: &Roster, side: &str) -> blake3::Hash {
        let message = [&self.transcript, side.as_bytes()].concat();
        blake3::keyed_hash(&roster.secret, &message)
    }

    fn verify(&self, roster: &Roster, side: &str, proof: &[u8]) -> io::Result<()> {
        // A `Hash` compares in constant time.
        if self.proof(roster, side) != *proof {
            return Err(invalid("it does not hold the gang's secret"));
        }
        Ok(())
    }
}

/// The rank that a hello claims to come from. Higher ranks call lower ones.
fn caller(hello: &[u8], roster: &Roster) -> io::Result<usize> {
    let [version, size, from, to] =
        [0, 4, 8, 12].map(|at| number(&hello[NAME.len() + at..]) as usize);
    let is_ours = hello.starts_with(NAME) && version == VERSION as usize;
    if is_ours && size == roster.size() && to == roster.rank && (to + 1..size).contains(&from) {
        Ok(from)
    } else {
        Err(invalid("it is not of this gang"))
    }
}

fn nonce() -> io::Result<[u8; NONCE]> {
    let mut nonce = [0; NONCE];
    File::open("/dev/urandom")?.read_exact(&mut nonce)?;
    Ok(nonce)
}
