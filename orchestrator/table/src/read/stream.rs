//! A file's bytes, unpacked and, for text, in UTF-8.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read, Seek},
};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use millrace_step::Failure;

use super::{InputFile, expansion::Bounded};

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
            Ok(Box::new(Bounded { decoder, packed, unpacked: 0 }) as Stream)
        };
        open().map_err(|error| self.unreadable(&error))
    }

    /// The content as a file, for formats that are not read from start to end.
    pub(super) fn seekable(&self) -> Result<File, Failure> {
        let failed = |error| self.unreadable(&error);
        let (start, _) =
            peek(Box::new(File::open(&self.path).map_err(failed)?), ZSTD.len()).map_err(failed)?;
        if !start.starts_with(GZIP) && !start.starts_with(ZSTD) {
            return File::open(&self.path).map_err(failed);
        }
        let mut copy = tempfile::tempfile().map_err(|error| Failure::io("make a temporary file", &error))?;
        io::copy(&mut self.unpacked()?, &mut copy).and_then(|_| copy.rewind()).map_err(failed)?;
        Ok(copy)
    }

    /// The content without a byte-order mark, and the encoding that it was converted from, if any.
    ///
    /// Bytes that were not converted are not yet known to be UTF-8.
    pub(super) fn text(&self, label: Option<&str>) -> Result<(Stream, Option<&'static Encoding>), Failure> {
        let (start, mut stream) = peek(self.unpacked()?, 256).map_err(|error| self.unreadable(&error))?;
        let given = |label: &str| {
            let known = Encoding::for_label_no_replacement(label.as_bytes());
            known.ok_or_else(|| {
                Failure::bad_input(format!(
                    "`{label}` is not an encoding; try utf-8, windows-1252 or shift_jis"
                ))
            })
        };
        let marked = Encoding::for_bom(&start);
        if let Some((_, len)) = marked {
            stream.read_exact(&mut [0; 3][..len]).map_err(|error| self.unreadable(&error))?;
        }
        let marked = marked.map(|(encoding, _)| encoding);
        Ok(match marked.or(label.map(given).transpose()?).or_else(|| unmarked_utf16(&start)) {
            Some(encoding) if encoding != UTF_8 || label.is_some() => {
                let decoder = encoding.new_decoder_without_bom_handling();
                let converter = Converter { source: BufReader::new(stream), decoder, done: false };
                (Box::new(BufReader::new(converter)), Some(encoding))
            }
            _ => (stream, None),
        })
    }

    pub(super) fn unreadable(&self, error: &io::Error) -> Failure {
        use io::ErrorKind::{IsADirectory, NotFound, PermissionDenied, UnexpectedEof};
        match error.kind() {
            UnexpectedEof => self.refuse("it is cut short; copy or download it again"),
            NotFound | PermissionDenied | IsADirectory => self.refuse(error),
            _ if error.raw_os_error().is_some() => Failure::io(format_args!("read {}", self.name), error),
            _ => self.refuse(error),
        }
    }
}

/// The stream's first bytes, and the stream with them put back.
pub(super) fn peek(mut stream: Stream, len: usize) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(len as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

/// Mostly ASCII text in UTF-16 has a zero in every other byte.
fn unmarked_utf16(start: &[u8]) -> Option<&'static Encoding> {
    let pairs = start.as_chunks::<2>().0;
    let mostly = |zero: usize| {
        pairs.iter().filter(|pair| pair[zero] == 0 && pair[1 - zero] != 0).count() * 2 > pairs.len()
    };
    if mostly(1) { Some(UTF_16LE) } else { mostly(0).then_some(UTF_16BE) }
}

/// Converts to UTF-8. It needs room for a whole character in each read.
struct Converter {
    source: BufReader<Stream>,
    decoder: Decoder,
    done: bool,
}

impl Read for Converter {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.done {
            let source = self.source.fill_buf()?;
            self.done = source.is_empty();
            let (result, read, written) =
                self.decoder.decode_to_utf8_without_replacement(source, buffer, self.done);
            self.source.consume(read);
            if let DecoderResult::Malformed(..) = result {
                let encoding = self.decoder.encoding().name();
                return Err(io::Error::other(format!(
                    "it is not valid {encoding}; set `encoding` to the right one"
                )));
            } else if written > 0 {
                return Ok(written);
            }
        }
        Ok(0)
    }
}
