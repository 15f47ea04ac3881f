//! A guest's standard output and error, as log lines.

use std::{
    collections::VecDeque,
    io,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll},
};

use bytes::Bytes;
use millrace_contract::{Failure, Level, Output};
use tokio::io::AsyncWrite;
use wasmtime_wasi::{
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamError, StreamResult},
};

use crate::{
    Session,
    limits::{MAX_LINE_BYTES, output_too_long, shorten},
    lock,
};

/// Enough for a panic's message or a Python traceback.
const KEPT_ERROR_LINES: usize = 40;

pub(crate) struct Console {
    pub(crate) session: Arc<Session>,
    /// The standard output of a plain command, which is its result.
    pub(crate) captured: Option<Vec<u8>>,
    /// The last lines of standard error: the only place where a panic's message shows.
    pub(crate) errors: VecDeque<String>,
    /// For each channel, the start of a line that has not ended.
    pending: [Vec<u8>; 2],
    lines: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Channel {
    Output,
    Error,
}

#[derive(Clone)]
pub(crate) struct Pipe(pub(crate) Arc<Mutex<Console>>, pub(crate) Channel);

impl Console {
    pub(crate) fn new(session: Arc<Session>, captures: bool) -> Self {
        let captured = captures.then(Vec::new);
        Self {
            session,
            captured,
            errors: VecDeque::new(),
            pending: Default::default(),
            lines: 0,
        }
    }

    /// Logs what was written without a closing newline.
    pub(crate) fn flush(&mut self) {
        for channel in [Channel::Output, Channel::Error] {
            if !self.pending[channel as usize].is_empty() {
                self.end_line(channel);
            }
        }
    }

    fn write(&mut self, channel: Channel, bytes: &[u8]) -> Result<(), Failure> {
        if let (Channel::Output, Some(captured)) = (channel, &mut self.captured) {
            if captured.len() + bytes.len() > Output::MAX_JSON_BYTES {
                return Err(output_too_long());
            }
            captured.extend_from_slice(bytes);
            return Ok(());
        }
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let line = piece.strip_suffix(b"\n");
            let lines = u64::from(line.is_some());
            self.session.spend_log(piece.len(), lines)?;
            let pending = &mut self.pending[channel as usize];
            // A few bytes over, so that `shorten` cuts the line between characters and marks it.
            let room = MAX_LINE_BYTES + 4 - pending.len();
            let text = line.unwrap_or(piece);
            pending.extend_from_slice(&text[..text.len().min(room)]);
            if line.is_some() {
                self.end_line(channel);
            }
        }
        Ok(())
    }

    fn end_line(&mut self, channel: Channel) {
        let bytes = std::mem::take(&mut self.pending[channel as usize]);
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(&bytes);
        let line = shorten(String::from_utf8_lossy(bytes).into_owned());
        self.session.log(Level::Info, &line);
        self.lines += 1;
        // A plain command has no other way to show that it is getting somewhere.
        if self.captured.is_some() {
            self.session.progress(self.lines, None);
        }
        if channel == Channel::Error {
            if self.errors.len() == KEPT_ERROR_LINES {
                self.errors.pop_front();
            }
            self.errors.push_back(line);
        }
    }
}

impl IsTerminal for Pipe {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Pipe {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

impl OutputStream for Pipe {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let written = lock(&self.0).write(self.1, &bytes);
        written.map_err(|failure| StreamError::Trap(failure.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Pipe {
    async fn ready(&mut self) {}
}

impl AsyncWrite for Pipe {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = lock(&self.0).write(self.1, bytes);
        Poll::Ready(written.map(|()| bytes.len()).map_err(io::Error::other))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
