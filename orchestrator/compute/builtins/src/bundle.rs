//! A `.millrace` file: a model with every object it needs.
//!
//! After the magic come a version and a count (32 bits each, little-endian), then for each object its digest, its
//! length (64 bits) and its bytes. The first object is the model's root.

use std::{
    fs::File,
    io::{self, BufReader, Read, Write},
    path::Path,
};

use millrace_contract::{Blobs, Digest, Failure};

use crate::model::Model;

/// The line ends show up a transfer in text mode.
const MAGIC: &[u8; 16] = b"millrace model\r\n";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 16 << 30;

pub(crate) fn write(blobs: &dyn Blobs, model: Digest, out: &mut impl Write) -> Result<(), Failure> {
    let objects: Vec<Digest> = [model]
        .into_iter()
        .chain(Model::load(blobs, model)?.parts())
        .collect();
    let mut put = |pieces: [&[u8]; 3]| {
        pieces
            .into_iter()
            .try_for_each(|piece| out.write_all(piece))
            .map_err(|error| Failure::io("write the model", &error))
    };
    put([
        MAGIC,
        &VERSION.to_le_bytes(),
        &(objects.len() as u32).to_le_bytes(),
    ])?;
    objects.into_iter().try_for_each(|digest| {
        let bytes = blobs.get(digest)?;
        put([
            digest.as_bytes(),
            &(bytes.len() as u64).to_le_bytes(),
            &bytes,
        ])
    })
}

/// Puts the file's objects in `blobs`, and returns the model's digest.
pub(crate) fn open(path: &Path, blobs: &dyn Blobs) -> Result<Digest, Failure> {
    let opened = File::open(path).and_then(|file| Ok((file.metadata()?, file)));
    let unpacked = match opened {
        Ok((about, _)) if about.len() > MAX_BYTES => Err(Failure::bad_input(format!(
            "it is larger than the limit of {} GiB",
            MAX_BYTES >> 30
        ))),
        Ok((_, file)) => unpack(
            BufReader::with_capacity(1 << 20, file.take(MAX_BYTES)),
            blobs,
        ),
        Err(error) => Err(Failure::bad_input(error.to_string())),
    };
    unpacked.map_err(|failure| Failure {
        message: format!("{}: {failure}", path.display()),
        ..failure
    })
}

/// No length in the file is trusted with memory: objects are streamed into the store.
pub(crate) fn unpack(mut file: impl Read, blobs: &dyn Blobs) -> Result<Digest, Failure> {
    if take(&mut file) != Ok(*MAGIC) {
        return Err(Failure::bad_input("it is not a millrace model"));
    }
    let version = u32::from_le_bytes(take(&mut file)?);
    if version > VERSION {
        return Err(Failure::bad_input(format!(
            "it has format version {version}, from a newer millrace; upgrade to read it"
        )));
    }
    let count = u32::from_le_bytes(take(&mut file)?);
    let digests = (0..count)
        .map(|_| object(&mut file, blobs))
        .collect::<Result<Vec<_>, _>>()?;
    let root = *digests
        .first()
        .filter(|_| take::<1>(&mut file).is_err())
        .ok_or_else(damaged)?;
    let is_whole = Model::load(blobs, root)?
        .parts()
        .iter()
        .all(|part| digests.contains(part));
    if is_whole { Ok(root) } else { Err(damaged()) }
}

fn object(file: &mut impl Read, blobs: &dyn Blobs) -> Result<Digest, Failure> {
    let digest = Digest::from_bytes(take(file)?);
    let len = u64::from_le_bytes(take(file)?);
    let mut writer = blobs.create()?;
    let copied = io::copy(&mut file.take(len), &mut writer)
        .map_err(|error| Failure::io("unpack it", &error))?;
    if copied == len && writer.finish()? == digest {
        Ok(digest)
    } else {
        Err(damaged())
    }
}

fn take<const N: usize>(file: &mut impl Read) -> Result<[u8; N], Failure> {
    let mut bytes = [0; N];
    file.read_exact(&mut bytes)
        .map(|()| bytes)
        .map_err(|_| damaged())
}

fn damaged() -> Failure {
    Failure::bad_input("it is damaged or cut short; export or copy it again")
}
