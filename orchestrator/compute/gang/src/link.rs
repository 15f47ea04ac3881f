//! The socket to one other rank. Nothing here blocks: all ranks may send first, so no order of
//! calls can deadlock on full buffers.

use std::{
    collections::VecDeque,
    io::{self, BufReader, ErrorKind, IoSlice},
    net::{Shutdown, TcpStream},
    sync::Mutex,
};

use rustix::{
    event::{PollFd, PollFlags},
    io::Errno,
    net::{SendAncillaryBuffer, SendFlags},
};

use crate::{
    lock,
    wire::{Decoder, Frame, HEADER, MAX_MESSAGE, Word},
};

pub(crate) struct Link {
    stream: TcpStream,
    outbox: Mutex<Outbox>,
    incoming: Mutex<(BufReader<TcpStream>, Decoder)>,
}

/// What the socket has not taken yet.
#[derive(Default)]
struct Outbox {
    frames: VecDeque<Frame>,
    /// How much of the first frame has gone.
    written: usize,
    /// Takes no more frames.
    is_sealed: bool,
}

impl Link {
    pub(crate) fn new(stream: TcpStream, size: usize) -> io::Result<Self> {
        let reader = BufReader::new(stream.try_clone()?);
        Ok(Self {
            stream,
            outbox: Mutex::default(),
            incoming: Mutex::new((reader, Decoder::new(size, MAX_MESSAGE))),
        })
    }

    pub(crate) fn interest(&self, flags: PollFlags) -> PollFd<'_> {
        PollFd::new(&self.stream, flags)
    }

    /// Writes what the socket takes now, and says whether some is left for [`Link::flush`].
    pub(crate) fn send(&self, frames: impl IntoIterator<Item = Frame>) -> bool {
        let mut outbox = lock(&self.outbox);
        if !outbox.is_sealed {
            outbox.frames.extend(frames);
        }
        outbox.flush(&self.stream)
    }

    /// Like [`Link::send`], and whatever is sent later is dropped.
    pub(crate) fn send_last(&self, frame: Frame) -> bool {
        let mut outbox = lock(&self.outbox);
        if !std::mem::replace(&mut outbox.is_sealed, true) {
            outbox.frames.push_back(frame);
        }
        outbox.flush(&self.stream)
    }

    /// Says whether some is still left.
    pub(crate) fn flush(&self) -> bool {
        lock(&self.outbox).flush(&self.stream)
    }

    /// Drops the frames that have not begun to go.
    pub(crate) fn drop_backlog(&self) {
        let mut outbox = lock(&self.outbox);
        let begun = usize::from(outbox.written > 0);
        outbox.frames.truncate(begun);
    }

    /// Tells the other rank that its last word has been read, so that it can close without losing
    /// any.
    pub(crate) fn hang_up(&self) {
        lock(&self.outbox).close();
        let _ = self.stream.shutdown(Shutdown::Write);
    }

    /// Adds what has arrived to `words`. If it leaves any, the socket is still ready.
    pub(crate) fn read(&self, words: &mut Vec<Word>) -> io::Result<()> {
        let (reader, decoder) = &mut *lock(&self.incoming);
        loop {
            match decoder.read_frame(reader) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                word => words.extend(word?),
            }
            if reader.buffer().is_empty() {
                return Ok(());
            }
        }
    }
}

impl Outbox {
    fn flush(&mut self, stream: &TcpStream) -> bool {
        while let Some(frame) = self.frames.front() {
            let header = &frame.header[self.written.min(HEADER)..];
            let body = &frame.body()[self.written.saturating_sub(HEADER)..];
            let slices = [IoSlice::new(header), IoSlice::new(body)];
            let no_extras = &mut SendAncillaryBuffer::default();
            match rustix::net::sendmsg(stream, &slices, no_extras, SendFlags::NOSIGNAL) {
                Ok(written) if written < header.len() + body.len() => self.written += written,
                Ok(_) => {
                    self.frames.pop_front();
                    self.written = 0;
                }
                Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => return true,
                // Reading reports the loss, since the other rank may have left word of its cause.
                Err(_) => self.close(),
            }
        }
        false
    }

    fn close(&mut self) {
        *self = Self::default();
        self.is_sealed = true;
    }
}
