//! Carries a command's checkpoint folder from one attempt to the next.
//!
//! Packed, it is the magic, then each file's path and content, each after a 64-bit length.

use std::{
    ffi::OsStr,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use millrace_contract::{Checkpoint, Context, Failure, Level};

const MAGIC: &[u8] = b"millrace folder 1\n";
const MAX_BYTES: u64 = 1 << 30;

/// A checkpoint stays due until one is saved. An unchanged folder need not be listed all that time.
const MIN_INTERVAL: Duration = Duration::from_millis(200);

/// Each file's path within the folder, its length and when it was modified.
type Listing = Vec<(PathBuf, u64, SystemTime)>;

pub(super) struct CheckpointFolder<'a> {
    path: PathBuf,
    context: &'a dyn Context,
    round: u64,
    /// As it was when last saved, or found too large.
    handled: Listing,
    listed_at: Instant,
}

impl<'a> CheckpointFolder<'a> {
    /// Fills the empty folder at `path` from an earlier attempt's checkpoint, if there is one.
    pub(super) fn restore(path: PathBuf, context: &'a dyn Context) -> Result<Self, Failure> {
        let failed = |error| Failure::io("restore the checkpoint folder", &error);
        let mut round = 0;
        if let Some(checkpoint) = context.load_checkpoint()? {
            unpack(&checkpoint.bytes, &path).map_err(failed)?;
            round = checkpoint.round;
            let message = "restored the checkpoint folder of an earlier attempt";
            context.log(Level::Info, message);
        }
        Ok(Self {
            handled: list(&path).map_err(failed)?,
            path,
            context,
            round,
            listed_at: Instant::now(),
        })
    }

    pub(super) fn save_if_due(&mut self) {
        if self.listed_at.elapsed() >= MIN_INTERVAL && self.context.checkpoint_due() {
            self.save();
        }
    }

    /// A checkpoint that cannot be saved is no reason to stop the command.
    pub(super) fn save(&mut self) {
        if let Err(failure) = self.try_save() {
            let message = format!("the checkpoint folder was not saved: {failure}");
            self.context.log(Level::Warn, &message);
        }
    }

    fn try_save(&mut self) -> Result<(), Failure> {
        self.listed_at = Instant::now();
        // A file that goes or changes meanwhile is being written, and waits for the next time.
        let listing = match list(&self.path) {
            Ok(listing) if listing != self.handled => listing,
            _ => return Ok(()),
        };
        if listing.iter().map(|(_, len, _)| len).sum::<u64>() > MAX_BYTES {
            self.handled = listing;
            return Err(Failure::error(format!(
                "it holds over {} MiB, which is the limit",
                MAX_BYTES >> 20
            )));
        }
        let packed = pack(&self.path, &listing);
        if list(&self.path).is_ok_and(|now| now == listing) {
            self.handled = listing;
            self.round += 1;
            let bytes = packed.map_err(|error| Failure::io("read it", &error))?;
            let round = self.round;
            self.context.save_checkpoint(&Checkpoint { round, bytes })?;
        }
        Ok(())
    }
}

/// Regular files only.
fn list(root: &Path) -> io::Result<Listing> {
    let mut listing = Listing::new();
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let path = folder.join(entry.file_name());
            let metadata = entry.metadata()?;
            if metadata.is_dir() {
                folders.push(path);
            } else if metadata.is_file() {
                listing.push((path, metadata.len(), metadata.modified()?));
            }
        }
    }
    listing.sort();
    Ok(listing)
}

fn pack(root: &Path, listing: &Listing) -> io::Result<Vec<u8>> {
    let mut packed = MAGIC.to_vec();
    for (path, ..) in listing {
        for piece in [path.as_os_str().as_bytes(), &fs::read(root.join(path))?] {
            packed.extend((piece.len() as u64).to_le_bytes());
            packed.extend(piece);
        }
    }
    Ok(packed)
}

fn unpack(packed: &[u8], root: &Path) -> io::Result<()> {
    let damaged = || io::Error::other("it is damaged, or from a newer millrace");
    let mut bytes = packed.strip_prefix(MAGIC).ok_or_else(damaged)?;
    while !bytes.is_empty() {
        let (path, content) = next_file(&mut bytes).ok_or_else(damaged)?;
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        fs::write(path, content)?;
    }
    Ok(())
}

/// `None` also for a path that would lead out of the folder.
fn next_file<'a>(bytes: &mut &'a [u8]) -> Option<(&'a Path, &'a [u8])> {
    let path = Path::new(OsStr::from_bytes(next_piece(bytes)?));
    let mut steps = path.components();
    let stays_inside = steps.all(|step| matches!(step, Component::Normal(_) | Component::CurDir));
    stays_inside.then_some((path, next_piece(bytes)?))
}

fn next_piece<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?);
    bytes.split_off(..usize::try_from(len).ok()?)
}
