//! What crosses a link after the handshake.
//!
//! A frame is a header of six bytes (its kind, a channel, and its body's length, little-endian) and
//! the body.

use std::{
    io::{self, ErrorKind, Read},
    mem,
    ops::Range,
    sync::Arc,
};

use millrace_contract::Channel;

/// The longest message, in bytes.
pub(crate) const MAX_MESSAGE: u64 = 4 << 30;
/// A message travels in pieces, so a header can claim no more memory than this, and an abort need
/// not wait long.
pub(crate) const MAX_PIECE: usize = 4 << 20;
const MAX_REASON: usize = 1000;
pub(crate) const HEADER: usize = 6;
const NOBODY: u32 = u32::MAX;

const PIECE: u8 = 1;
const LAST_PIECE: u8 = 2;
const KEEPALIVE: u8 = 3;
const GOODBYE: u8 = 4;
const ABORT: u8 = 5;

/// What one rank tells another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Word {
    Message(Channel, Vec<u8>),
    /// The sender lives. It may itself be kept waiting by another rank.
    Keepalive {
        waits_for: Option<usize>,
    },
    /// The sender has done its part, and will send nothing more.
    Goodbye,
    /// The sender gives up, because of `rank`.
    Abort {
        rank: usize,
        reason: String,
    },
}

/// Everything in the bytes of a link, for a gang of `size`. It fails if they break the protocol or
/// end mid-frame.
pub fn decode(mut bytes: &[u8], size: usize) -> io::Result<Vec<Word>> {
    let mut decoder = Decoder::new(size, MAX_MESSAGE);
    let mut words = Vec::new();
    while !bytes.is_empty() {
        words.extend(decoder.read_frame(&mut bytes)?);
    }
    Ok(words)
}

/// A frame on its way out. The body is shared, since one message may make many frames for many
/// ranks.
pub(crate) struct Frame {
    pub header: [u8; HEADER],
    bytes: Arc<Vec<u8>>,
    range: Range<usize>,
}

impl Frame {
    pub(crate) fn pieces(channel: Channel, message: &Arc<Vec<u8>>) -> impl Iterator<Item = Self> {
        let len = message.len();
        (0..len.max(1)).step_by(MAX_PIECE).map(move |start| {
            let end = len.min(start + MAX_PIECE);
            let kind = if end == len { LAST_PIECE } else { PIECE };
            Self::new(kind, channel.0, message.clone(), start..end)
        })
    }

    pub(crate) fn keepalive(waits_for: Option<usize>) -> Self {
        let rank = waits_for.map_or(NOBODY, |rank| rank as u32);
        Self::control(KEEPALIVE, rank.to_le_bytes().to_vec())
    }

    pub(crate) fn goodbye() -> Self {
        Self::control(GOODBYE, Vec::new())
    }

    pub(crate) fn abort(rank: usize, reason: &str) -> Self {
        let reason = &reason[..reason.floor_char_boundary(MAX_REASON)];
        let body = [&(rank as u32).to_le_bytes(), reason.as_bytes()].concat();
        Self::control(ABORT, body)
    }

    pub(crate) fn body(&self) -> &[u8] {
        &self.bytes[self.range.clone()]
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        [&self.header, self.body()].concat()
    }

    fn control(kind: u8, body: Vec<u8>) -> Self {
        let all = 0..body.len();
        Self::new(kind, 0, Arc::new(body), all)
    }

    fn new(kind: u8, channel: u8, bytes: Arc<Vec<u8>>, range: Range<usize>) -> Self {
        let [a, b, c, d] = (range.len() as u32).to_le_bytes();
        Self {
            header: [kind, channel, a, b, c, d],
            bytes,
            range,
        }
    }
}

/// Reads frames from a source that may run dry at any byte.
#[derive(Default)]
pub(crate) struct Decoder {
    size: usize,
    max_message: u64,
    header: Vec<u8>,
    /// How long the body's buffer will be with all of this frame in it. Set once the header has
    /// been checked.
    goal: Option<usize>,
    message: Vec<u8>,
    control: Vec<u8>,
}

impl Decoder {
    pub(crate) fn new(size: usize, max_message: u64) -> Self {
        Self {
            size,
            max_message,
            ..Self::default()
        }
    }

    /// `None` for a piece that is not its message's last. After [`ErrorKind::WouldBlock`], call it
    /// again.
    pub(crate) fn read_frame(&mut self, source: &mut impl Read) -> io::Result<Option<Word>> {
        fill(&mut self.header, HEADER, source)?;
        let kind = self.header[0];
        let channel = Channel(self.header[1]);
        let goal = match self.goal {
            Some(goal) => goal,
            None => self.check(kind, number(&self.header[2..]) as usize)?,
        };
        self.goal = Some(goal);
        let body = match kind {
            PIECE | LAST_PIECE => &mut self.message,
            _ => &mut self.control,
        };
        fill(body, goal, source)?;

        self.header.clear();
        self.goal = None;
        let control = mem::take(&mut self.control);
        Ok(Some(match kind {
            PIECE => return Ok(None),
            LAST_PIECE => Word::Message(channel, mem::take(&mut self.message)),
            KEEPALIVE if number(&control) == NOBODY => Word::Keepalive { waits_for: None },
            KEEPALIVE => Word::Keepalive {
                waits_for: Some(self.rank(&control)?),
            },
            GOODBYE => Word::Goodbye,
            _ => Word::Abort {
                rank: self.rank(&control)?,
                reason: String::from_utf8_lossy(&control[4..]).into_owned(),
            },
        }))
    }

    fn check(&self, kind: u8, len: usize) -> io::Result<usize> {
        let (allowed, so_far) = match kind {
            PIECE | LAST_PIECE => (0..=MAX_PIECE, self.message.len()),
            KEEPALIVE => (4..=4, 0),
            GOODBYE => (0..=0, 0),
            ABORT => (4..=4 + MAX_REASON, 0),
            _ => return Err(invalid(format!("a frame of unknown kind {kind}"))),
        };
        if !allowed.contains(&len) {
            return Err(invalid(format!("a frame of {len} bytes")));
        }
        let limit = self.max_message;
        if (so_far + len) as u64 > limit {
            return Err(invalid(format!("a message of over {limit} bytes")));
        }
        Ok(so_far + len)
    }

    fn rank(&self, body: &[u8]) -> io::Result<usize> {
        let rank = number(body) as usize;
        if rank >= self.size {
            return Err(invalid(format!("rank {rank} in a gang of {}", self.size)));
        }
        Ok(rank)
    }
}

/// Reads straight into `buffer` until it is `len` long. What was read stays there after an error.
pub(crate) fn fill(buffer: &mut Vec<u8>, len: usize, source: &mut impl Read) -> io::Result<()> {
    let missing = len - buffer.len();
    buffer.reserve(missing);
    source.take(missing as u64).read_to_end(buffer)?;
    if buffer.len() < len {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}

pub(crate) fn number(bytes: &[u8]) -> u32 {
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])
}

pub(crate) fn invalid(what: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, what.into())
}
