//! The part of a cache key that only a worker can work out, and whether it still holds when the
//! step has run. It is looked at again then, and nothing is cached if a command's surroundings have
//! changed.

use std::{
    collections::{BTreeSet, HashSet},
    io,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    thread,
    time::{Duration, UNIX_EPOCH},
};

use millrace_artifacts::Purpose;
use millrace_contract::{Bindings, Context, Digest, Failure, Level, Progress, Query};
use millrace_engine::cache_key;
use millrace_files::{
    code,
    inputs::{self, Input, Source, Stamp, Surroundings},
    queries,
};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use serde_json::json;

use crate::attempt::Attempt;

/// What a step was given, as it was before the step ran.
pub(crate) struct Hashed {
    /// `None` if the step cannot be cached.
    pub(crate) fingerprint: Option<Digest>,
    inputs: Vec<Input>,
    of_inputs: Digest,
    /// Each file's name and path, and its stamp from before it was hashed.
    stamps: Vec<(String, PathBuf, Option<Stamp>)>,
    command: Option<(Surroundings, Option<ReadWatch>)>,
}

impl Attempt {
    pub(crate) fn hash_inputs(&self) -> Result<Hashed, Failure> {
        let inputs = self.all_inputs()?;
        let mut stamps = Vec::new();
        let of_inputs = inputs::fingerprint(&inputs, self.purpose(), |index| {
            if let Source::File(file) = &inputs[index].source {
                self.report_hashing(index, inputs.len());
                stamps.push((inputs[index].name.clone(), file.clone(), Stamp::of(file)));
            }
        })?;
        let mut hashed = Hashed {
            fingerprint: None,
            inputs,
            of_inputs,
            stamps,
            command: None,
        };
        if self.purpose() == Purpose::Table {
            hashed.fingerprint = Some(cache_key::with_queries(
                of_inputs,
                &self.queries_in_files()?,
            ));
        } else if self.job.assignment.invocation.runs_python {
            hashed.fingerprint = Some(code::fingerprint(of_inputs, &self.job.secrets));
        } else if let Some(surroundings) = self.surroundings(&hashed)? {
            hashed.fingerprint = Some(self.fingerprint_of(&surroundings, &hashed));
            let inputs = hashed.stamps.iter().map(|(_, path, _)| &**path);
            outlast_fresh_modules(surroundings.files().chain(inputs));
            let watch = ReadWatch::start(&surroundings).ok();
            hashed.command = Some((surroundings, watch));
        }
        Ok(hashed)
    }

    /// The SQL in the step's files, bound.
    pub(crate) fn queries_in_files(&self) -> Result<Vec<Query>, Failure> {
        let options = &self.job.assignment.invocation.options;
        let bindings = Bindings::of(options).unwrap_or_default();
        let mut queries = Vec::new();
        for path in bindings.paths(options) {
            for (name, file) in self.input_files(path)? {
                queries.extend(queries::bind_file(&bindings, &name, &file)?);
            }
        }
        Ok(queries)
    }

    /// What checkpoints go under. The ranks of a gang must find the same one, though their machines
    /// differ, so a command's gang keeps its checkpoints to its run.
    pub(crate) fn checkpoint_fingerprint(&self, hashed: &Hashed) -> Option<Digest> {
        let assignment = &self.job.assignment;
        if self.purpose() == Purpose::Command && assignment.gang.is_some() {
            return Some(Digest::of_json(&json!([assignment.run, hashed.of_inputs])));
        }
        hashed.fingerprint
    }

    /// What the step's result may be cached under, now that it has run.
    pub(crate) fn final_fingerprint(&self, hashed: &Hashed) -> Result<Option<Digest>, Failure> {
        for (name, path, before) in &hashed.stamps {
            if Stamp::of(path) != *before {
                let message = format!("`{name}` changed while it was being read");
                return Err(Failure::error(message));
            }
        }
        let Some((before, watch)) = &hashed.command else {
            return Ok(hashed.fingerprint);
        };
        let unread = watch.as_ref().and_then(|watch| watch.unread().ok());
        let unread = unread.unwrap_or_default();
        let Some(after) = self.surroundings(hashed)? else {
            return Ok(None);
        };
        if after == *before {
            return Ok(hashed.fingerprint);
        }
        if let Some(changed) = before.change(&after, |path| unread.contains(path)) {
            self.explain_no_cache(&format!("{changed} changed while the command ran"));
            return Ok(None);
        }
        // Only what the command writes has changed. The next run will find that as it is now.
        let fingerprint = self.fingerprint_of(&after, hashed);
        Ok((self.surroundings(hashed)? == Some(after)).then_some(fingerprint))
    }

    fn surroundings(&self, hashed: &Hashed) -> Result<Option<Surroundings>, Failure> {
        let assignment = &self.job.assignment;
        let secrets = &self.job.secrets;
        let places = self.places()?;
        let home = places.home(&assignment.reads);
        let found = Surroundings::of(&assignment.invocation, &hashed.inputs, home, secrets);
        if found.is_none() {
            self.explain_no_cache(
                "the command's folder, with those that it names, has too many \
                files to look through",
            );
        }
        Ok(found)
    }

    fn explain_no_cache(&self, why: &str) {
        self.log(Level::Info, &format!("the result is not cached: {why}"));
    }

    fn fingerprint_of(&self, surroundings: &Surroundings, hashed: &Hashed) -> Digest {
        surroundings.fingerprint(hashed.of_inputs, |done, total| {
            self.report_hashing(done, total)
        })
    }

    fn report_hashing(&self, done: usize, total: usize) {
        self.progress(Progress::new("hashing", done as u64, total as u64));
    }
}

/// Python trusts its compiled copy of a module while the size and the second of the last change are
/// the same. So a command starts only once that second is over, and a later edit cannot pass for
/// this one.
fn outlast_fresh_modules<'a>(files: impl Iterator<Item = &'a Path>) {
    /// The kernel stamps files from a coarse clock.
    const SECOND: Duration = Duration::from_millis(1020);
    let modules = files.filter(|file| file.extension().is_some_and(|extension| extension == "py"));
    let waits = modules.filter_map(|module| {
        let second = Duration::from_secs(module.metadata().ok()?.mtime().try_into().ok()?);
        SECOND.checked_sub((UNIX_EPOCH + second).elapsed().ok()?)
    });
    thread::sleep(waits.max().unwrap_or_default());
}

/// Tells the `--out` of a command from its `--config`: nobody reads the first while the command
/// runs.
struct ReadWatch {
    events: OwnedFd,
    /// Each file or folder that the command names, with the watches on it.
    watches: Vec<(PathBuf, Vec<i32>)>,
}

impl ReadWatch {
    fn start(surroundings: &Surroundings) -> io::Result<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        // A file that is mapped into memory is never accessed, but it is closed.
        let first_read = WatchFlags::ACCESS | WatchFlags::CLOSE_NOWRITE | WatchFlags::ONESHOT;
        let mut watches = Vec::new();
        for (named, files) in surroundings.named() {
            // A folder's watch hears of the files in it, but not of those that its links lead to.
            let mut places = BTreeSet::from([named]);
            for file in files.filter(|file| *file != named) {
                if file.is_symlink() {
                    places.insert(file);
                } else {
                    places.extend(file.parent());
                }
            }
            let added = places
                .into_iter()
                .map(|place| inotify::add_watch(&events, place, first_read));
            watches.push((named.to_owned(), added.collect::<Result<_, _>>()?));
        }
        Ok(Self { events, watches })
    }

    fn unread(&self) -> io::Result<HashSet<&Path>> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.events, &mut buffer);
        let mut read = HashSet::new();
        loop {
            match reader.next() {
                Ok(event) if event.events().contains(inotify::ReadFlags::QUEUE_OVERFLOW) => {
                    return Err(io::Error::other("too many events"));
                }
                // This follows a watch's one event, but also comes when its file is replaced.
                Ok(event) if event.events().contains(inotify::ReadFlags::IGNORED) => {}
                Ok(event) => drop(read.insert(event.wd())),
                Err(rustix::io::Errno::AGAIN) => break,
                Err(error) => return Err(error.into()),
            }
        }
        let all = self.watches.iter();
        let unread = all.filter(|(_, watches)| !watches.iter().any(|watch| read.contains(watch)));
        Ok(unread.map(|(named, _)| named.as_path()).collect())
    }
}
