//! A file's bytes, unpacked and, for text, in UTF-8.

use std::{
    fs::File,
    io::{self, Cursor, Read, Seek},
};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use millrace_contract::Failure;

use super::{InputFile, ReadOptions, expansion::Bounded};

pub(super) type Stream = Box<dyn Read + Send>;

const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

impl InputFile {
    /// The file's content. Compression is known by its first bytes, whatever the name.
    pub(super) fn unpacked(&self) -> Result<Stream, Failure> {
        let open = || {
            let file = File::open(&self.path)?;
            let packed = file.try_clone()?;
            let (start, file) = peek(Box::new(file), ZSTD.len())?;
            let decoder: Stream = if start.starts_with(GZIP) {
                Box::new(flate2::read::MultiGzDecoder::new(file))
            } else if start.starts_with(ZSTD) {
                Box::new(zstd::Decoder::new(file)?)
            } else {
                return Ok(file);
            };
            Ok(Box::new(Bounded {
                decoder,
                packed,
                unpacked: 0,
            }) as Stream)
        };
        open().map_err(|error| self.unreadable(&error))
    }

    /// The content as a file, for formats that are not read from start to end.
    pub(super) fn seekable(&self) -> Result<File, Failure> {
        let failed = |error| self.unreadable(&error);
        let (start, _) = peek(
            Box::new(File::open(&self.path).map_err(failed)?),
            ZSTD.len(),
        )
        .map_err(failed)?;
        if !start.starts_with(GZIP) && !start.starts_with(ZSTD) {
            return File::open(&self.path).map_err(failed);
        }
        let mut copy =
            tempfile::tempfile().map_err(|error| Failure::io("make a temporary file", &error))?;
        io::copy(&mut self.unpacked()?, &mut copy)
            .and_then(|_| copy.rewind())
            .map_err(failed)?;
        Ok(copy)
    }

    /// The content as its byte-order mark says, else as `encoding` does, else as it is.
    ///
    /// It is for the caller to check that the bytes are text: see [`ReadOptions::first_undecodable`].
    pub(super) fn text(&self, options: &ReadOptions) -> Result<Stream, Failure> {
        let encoding = options.foreign_encoding()?;
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder
            .encoding(encoding)
            .bom_override(true)
            .strip_bom(true)
            .utf8_passthru(encoding.is_none());
        Ok(Box::new(decoder.build(self.unpacked()?)))
    }

    pub(super) fn undecodable(&self, line: u64, options: &ReadOptions) -> Failure {
        let tried = options.encoding.as_deref().unwrap_or("UTF-8");
        let fix = "set `encoding` to the file's, such as windows-1252, windows-1251, shift_jis or utf-16le";
        self.refuse_line(line, format!("this is not valid {tried}; {fix}"))
    }

    pub(super) fn unreadable(&self, error: &io::Error) -> Failure {
        use io::ErrorKind::{IsADirectory, NotFound, PermissionDenied, UnexpectedEof};
        match error.kind() {
            UnexpectedEof => self.refuse("it is cut short; copy or download it again"),
            NotFound | PermissionDenied | IsADirectory => self.refuse(error),
            _ if error.raw_os_error().is_some() => {
                Failure::io(format_args!("read {}", self.name), error)
            }
            _ => self.refuse(error),
        }
    }
}

impl ReadOptions {
    /// `encoding`, unless that is UTF-8.
    fn foreign_encoding(&self) -> Result<Option<&'static Encoding>, Failure> {
        let Some(label) = &self.encoding else {
            return Ok(None);
        };
        let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            Failure::bad_input(format!(
                "`{label}` is not an encoding; try utf-8, windows-1252 or shift_jis"
            ))
        })?;
        Ok(Some(encoding).filter(|&encoding| encoding != UTF_8))
    }

    /// Where the decoder put its mark for bytes that `encoding` does not have.
    pub(super) fn first_undecodable(&self, text: &str) -> Option<usize> {
        self.foreign_encoding()
            .ok()
            .flatten()
            .and_then(|_| text.find(char::REPLACEMENT_CHARACTER))
    }
}

/// The stream's first bytes, and the stream with them put back.
pub(super) fn peek(mut stream: Stream, len: usize) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(len as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}
