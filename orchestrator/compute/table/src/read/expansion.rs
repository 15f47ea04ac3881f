//! Stops compression bombs: files that unpack to far more than their size.

use std::{
    error::Error,
    fs::{self, File},
    io::{self, Read, Seek},
    os::unix::fs::FileExt,
};

use arrow_ipc::{reader::read_footer_length, root_as_footer, root_as_message};
use millrace_contract::Failure;

use super::{InputFile, stream::Stream};
use crate::limits::{EXPANSION, EXPANSION_GRACE_BYTES};

fn is_bomb(packed: u64, unpacked: u64) -> bool {
    unpacked > EXPANSION_GRACE_BYTES.max(packed.saturating_mul(EXPANSION))
}

fn problem(remedy: &str) -> String {
    format!("it unpacks to over {EXPANSION} times its size; if that is right, {remedy}")
}

/// Weighs what a decoder gives against what it has taken so far, so that a larger bomb takes no longer to refuse.
pub(super) struct Bounded {
    pub decoder: Stream,
    /// Shares its position with the decoder's own handle.
    pub packed: File,
    pub unpacked: u64,
}

impl Read for Bounded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.decoder.read(buffer)?;
        self.unpacked += len as u64;
        if self.unpacked > EXPANSION_GRACE_BYTES
            && is_bomb(self.packed.stream_position()?, self.unpacked)
        {
            return Err(io::Error::other(problem("unpack it first")));
        }
        Ok(len)
    }
}

/// For formats that declare their unpacked size, and so can be refused before anything is decoded.
pub(super) fn check_declared(file: &InputFile, unpacked: u64) -> Result<(), Failure> {
    if is_bomb(
        fs::metadata(&file.path)
            .map_err(|error| file.unreadable(&error))?
            .len(),
        unpacked,
    ) {
        return Err(file.refuse(problem("save it without compression, or in smaller parts")));
    }
    Ok(())
}

/// The bytes in the buffers of an Arrow file or stream. A value counts as at least one, since nulls need no buffer.
pub(super) fn arrow_size(file: &File) -> Result<u64, Box<dyn Error>> {
    let arrow = Arrow {
        file,
        len: file.metadata()?.len(),
    };
    let mut total = 0u64;
    if arrow.array(0)? == *b"ARROW1" {
        let end = arrow.len.saturating_sub(10);
        let footer_len = read_footer_length(arrow.array(end)?)? as u64;
        let footer = arrow.bytes(end.saturating_sub(footer_len), footer_len)?;
        let footer = root_as_footer(&footer).map_err(|_| "its footer is not valid")?;
        for block in footer
            .dictionaries()
            .into_iter()
            .chain(footer.recordBatches())
            .flatten()
        {
            let message = arrow.message(block.offset().try_into()?)?;
            total = total.saturating_add(message.map_or(0, |message| message.unpacked));
        }
    } else {
        let mut at = 0;
        while at < arrow.len
            && let Some(message) = arrow.message(at)?
        {
            (total, at) = (total.saturating_add(message.unpacked), message.end);
        }
    }
    Ok(total)
}

struct Arrow<'a> {
    file: &'a File,
    len: u64,
}

struct Message {
    unpacked: u64,
    end: u64,
}

impl Arrow<'_> {
    /// `None` for the mark that ends a stream.
    fn message(&self, mut at: u64) -> Result<Option<Message>, Box<dyn Error>> {
        if self.array(at)? == [0xff; 4] {
            at += 4;
        }
        let header_len = u32::from_le_bytes(self.array(at)?).into();
        if header_len == 0 {
            return Ok(None);
        }
        let (header, body) = (self.bytes(at + 4, header_len)?, at + 4 + header_len);
        let header = root_as_message(&header).map_err(|_| "a batch's header is not valid")?;
        let end = body.saturating_add(header.bodyLength().try_into()?);
        let batch = header
            .header_as_record_batch()
            .or_else(|| header.header_as_dictionary_batch()?.data());
        let Some(batch) = batch else {
            return Ok(Some(Message { unpacked: 0, end }));
        };

        let mut bytes = 0i64;
        for buffer in batch.buffers().into_iter().flatten() {
            // A compressed buffer starts with its unpacked length.
            let declared = match batch.compression() {
                Some(_) if buffer.length() >= 8 => i64::from_le_bytes(
                    self.array(body.saturating_add(buffer.offset().try_into()?))?,
                ),
                _ => 0,
            };
            bytes = bytes.saturating_add(declared.max(buffer.length()).max(0));
        }
        let values = batch
            .nodes()
            .into_iter()
            .flatten()
            .map(|node| node.length());
        Ok(Some(Message {
            unpacked: values.fold(bytes.max(batch.length()), i64::max) as u64,
            end,
        }))
    }

    fn array<const N: usize>(&self, at: u64) -> io::Result<[u8; N]> {
        Ok(self
            .bytes(at, N as u64)?
            .try_into()
            .expect("there are N bytes"))
    }

    fn bytes(&self, at: u64, len: u64) -> io::Result<Vec<u8>> {
        if at.saturating_add(len) > self.len {
            return Err(io::Error::other("a part lies past the end of the file"));
        }
        let mut bytes = vec![0; len as usize];
        self.file.read_exact_at(&mut bytes, at)?;
        Ok(bytes)
    }
}
