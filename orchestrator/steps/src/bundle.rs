//! A `.millrace` file: a model with every object it needs.
//!
//! After the magic come a version and a count (32 bits each, little-endian), then for each object its digest, its
//! length (64 bits) and its bytes. The first object is the model's root.

use std::io::Write;

use millrace_step::{Blobs, Digest, Failure};

use crate::model::Model;

/// The line ends show up a transfer in text mode.
const MAGIC: &[u8] = b"millrace model\r\n";
const VERSION: u32 = 1;

pub(crate) fn write(blobs: &dyn Blobs, model: Digest, out: &mut impl Write) -> Result<(), Failure> {
    let objects: Vec<Digest> = [model].into_iter().chain(Model::load(blobs, model)?.parts()).collect();
    let mut put = |pieces: [&[u8]; 3]| {
        pieces
            .into_iter()
            .try_for_each(|piece| out.write_all(piece))
            .map_err(|error| Failure::io("write the model", &error))
    };
    put([MAGIC, &VERSION.to_le_bytes(), &(objects.len() as u32).to_le_bytes()])?;
    objects.into_iter().try_for_each(|digest| {
        let bytes = blobs.get(digest)?;
        put([digest.as_bytes(), &(bytes.len() as u64).to_le_bytes(), &bytes])
    })
}

/// Puts the file's objects in `blobs`, and returns the model's digest.
pub(crate) fn unpack(file: &[u8], blobs: &dyn Blobs) -> Result<Digest, Failure> {
    fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
        bytes.split_off(..N)?.try_into().ok()
    }
    fn object<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
        let digest = Digest::from_bytes(take(bytes)?);
        let len = usize::try_from(u64::from_le_bytes(take(bytes)?)).ok()?;
        bytes.split_off(..len).filter(|object| Digest::of(object) == digest)
    }
    let damaged = || Failure::bad_input("it is damaged or cut short; export or copy it again");
    let mut bytes =
        file.strip_prefix(MAGIC).ok_or_else(|| Failure::bad_input("it is not a millrace model"))?;
    let version = take(&mut bytes).map(u32::from_le_bytes).ok_or_else(damaged)?;
    if version > VERSION {
        return Err(Failure::bad_input(format!(
            "it has format version {version}, from a newer millrace; upgrade to read it"
        )));
    }
    let count = take(&mut bytes).map(u32::from_le_bytes).ok_or_else(damaged)?;
    let objects: Option<Vec<&[u8]>> = (0..count).map(|_| object(&mut bytes)).collect();
    let objects = objects.filter(|objects| !objects.is_empty() && bytes.is_empty()).ok_or_else(damaged)?;
    let digests = objects.into_iter().map(|object| blobs.put(object)).collect::<Result<Vec<_>, _>>()?;
    let is_whole = Model::load(blobs, digests[0])?.parts().iter().all(|part| digests.contains(part));
    if is_whole { Ok(digests[0]) } else { Err(damaged()) }
}
