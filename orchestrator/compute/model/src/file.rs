//! A `.millrace` file: a model with every object that it needs.
//!
//! After the magic come a version and a count (32 bits each, little-endian), then for each object
//! its digest, its length (64 bits) and its bytes. The first object is the model's root.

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

/// Writes the stored model with this digest as one file.
pub fn write(blobs: &dyn Blobs, model: Digest, out: &mut impl Write) -> Result<(), Failure> {
    let mut objects = vec![model];
    objects.extend(Model::load(blobs, model)?.parts());
    put(out, MAGIC)?;
    put(out, &VERSION.to_le_bytes())?;
    put(out, &(objects.len() as u32).to_le_bytes())?;
    for digest in objects {
        let bytes = blobs.get(digest)?;
        put(out, digest.as_bytes())?;
        put(out, &(bytes.len() as u64).to_le_bytes())?;
        put(out, &bytes)?;
    }
    Ok(())
}

/// As [`read`], from a file of at most 16 GiB. Errors name the path.
pub fn open(path: &Path, blobs: &dyn Blobs) -> Result<Digest, Failure> {
    open_as(&path.to_string_lossy(), path, blobs)
}

/// As [`open`], for a file that the user knows by another `name`.
pub fn open_as(name: &str, path: &Path, blobs: &dyn Blobs) -> Result<Digest, Failure> {
    read_path(path, blobs).map_err(|failure| Failure {
        message: format!("{name}: {failure}"),
        ..failure
    })
}

/// Puts a file's objects in `blobs`, checks them, and returns the model's digest.
///
/// No length in the file is trusted with memory: objects are streamed into the store.
pub fn read(mut file: impl Read, blobs: &dyn Blobs) -> Result<Digest, Failure> {
    if take(&mut file) != Ok(*MAGIC) {
        return Err(Failure::bad_input("it is not a millrace model"));
    }
    let version = u32::from_le_bytes(take(&mut file)?);
    if version > VERSION {
        return Err(Failure::bad_input(format!(
            "it has format version {version}, from a newer millrace; upgrade to read it"
        )));
    }
    let mut objects = Vec::new();
    for _ in 0..u32::from_le_bytes(take(&mut file)?) {
        objects.push(read_object(&mut file, blobs)?);
    }
    let has_more = take::<1>(&mut file).is_ok();
    if objects.is_empty() || has_more {
        return Err(damaged());
    }
    let parts = Model::load(blobs, objects[0])?.parts();
    if !parts.iter().all(|part| objects.contains(part)) {
        return Err(damaged());
    }
    Ok(objects[0])
}

fn read_path(path: &Path, blobs: &dyn Blobs) -> Result<Digest, Failure> {
    let file = File::open(path).map_err(|error| Failure::bad_input(error.to_string()))?;
    if file.metadata().is_ok_and(|about| about.len() > MAX_BYTES) {
        let limit = MAX_BYTES >> 30;
        return Err(Failure::bad_input(format!(
            "it is larger than the limit of {limit} GiB"
        )));
    }
    // A pipe has no length to check.
    let limited = file.take(MAX_BYTES);
    read(BufReader::with_capacity(1 << 20, limited), blobs)
}

fn read_object(file: &mut impl Read, blobs: &dyn Blobs) -> Result<Digest, Failure> {
    let digest = Digest::from_bytes(take(file)?);
    let len = u64::from_le_bytes(take(file)?);
    let mut writer = blobs.create()?;
    let copied = io::copy(&mut file.take(len), &mut writer)
        .map_err(|error| Failure::io("unpack it", &error))?;
    if copied != len || writer.finish()? != digest {
        return Err(damaged());
    }
    Ok(digest)
}

fn put(out: &mut impl Write, bytes: &[u8]) -> Result<(), Failure> {
    out.write_all(bytes)
        .map_err(|error| Failure::io("write the model", &error))
}

fn take<const N: usize>(file: &mut impl Read) -> Result<[u8; N], Failure> {
    let mut bytes = [0; N];
    file.read_exact(&mut bytes).map_err(|_| damaged())?;
    Ok(bytes)
}

fn damaged() -> Failure {
    Failure::bad_input("it is damaged or cut short; export or copy it again")
}
