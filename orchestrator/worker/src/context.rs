//! What a step sees of its attempt.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, atomic::Ordering},
    time::Instant,
};

use millrace_api::CheckpointPointer;
use millrace_contract::{
    Blobs, Checkpoint, Context, Digest, Failure, Gang, Level, Progress, Rendezvous,
};
use serde_json::json;

use crate::{
    attempt::{Attempt, Peers},
    files::explain_lost_upload,
    notice,
    protocol::Reply,
};

impl Context for Attempt {
    fn blobs(&self) -> &Arc<dyn Blobs> {
        &self.blobs
    }

    fn threads(&self) -> usize {
        self.job.threads
    }

    fn step_name(&self) -> Option<&str> {
        Some(&self.job.assignment.step)
    }

    fn memory_limit(&self) -> Option<u64> {
        self.job.assignment.resources.memory
    }

    fn log(&self, level: Level, message: &str) {
        self.link.log(level, message);
    }

    fn progress(&self, progress: Progress) {
        self.link.progress(progress);
    }

    fn load_checkpoint(&self) -> Result<Option<Checkpoint>, Failure> {
        self.link.send(&Reply::KeepsCheckpoints);
        if !self.job.assignment.resumable {
            return Ok(None);
        }
        let fingerprint = self.fingerprint.get().copied();
        let found = self.call(async |client| client.checkpoint(fingerprint).await)?;
        let Some(CheckpointPointer { round, object }) = found.checkpoint else {
            return Ok(None);
        };
        match self.checkpoint_store()?.get(object) {
            Ok(bytes) => Ok(Some(Checkpoint { round, bytes })),
            Err(why) => {
                let warning = format!("starting over, since the checkpoint cannot be read: {why}");
                self.log(Level::Warn, &warning);
                Ok(None)
            }
        }
    }

    fn checkpoint_due(&self) -> bool {
        let age = self.last_checkpoint.lock().elapsed();
        self.leads() && (age >= self.job.site.checkpoint_interval || notice::is_given())
    }

    /// The object is stored first, and the server then told of it, if the attempt is still live.
    fn save_checkpoint(&self, checkpoint: &Checkpoint) -> Result<(), Failure> {
        let store = self.checkpoint_store()?;
        let is_last = notice::is_given();
        let round = checkpoint.round;
        let mut recorded = None;
        if let Ok(object) = store.put(&checkpoint.bytes)
            && store.flush().is_ok()
        {
            let key = self.fingerprint.get().copied();
            let pointer = CheckpointPointer { round, object };
            recorded = self.optional_call(async |to| to.save_checkpoint(key, pointer).await);
        }
        if recorded.is_none() {
            let warning = format!("checkpoint {round} could not be recorded; going on without it");
            self.log(Level::Warn, &warning);
        }
        *self.last_checkpoint.lock() = Instant::now();
        if is_last {
            self.link.send(&Reply::SavedLastCheckpoint);
        }
        Ok(())
    }

    fn input_files(&self, path: &str) -> Result<Vec<(String, PathBuf)>, Failure> {
        let found = self.find_input_files(path);
        found.map_err(|failure| explain_lost_upload(path, failure))
    }

    fn input_names(&self, path: &str) -> Result<Vec<String>, Failure> {
        self.find_input_names(path)
    }

    fn named_input_files(&self, path: &str, names: &[String]) -> Result<Vec<PathBuf>, Failure> {
        let found = self.find_named_input_files(path, names);
        found.map_err(|failure| explain_lost_upload(path, failure))
    }

    fn output_file(
        &self,
        path: &str,
        write: &mut dyn FnMut(&Path) -> Result<(), Failure>,
    ) -> Result<Option<Digest>, Failure> {
        self.place_output_file(path, write)
    }

    fn resolve(&self, folder: &str) -> Result<PathBuf, Failure> {
        self.resolve_folder(folder)
    }

    fn scratch(&self) -> Result<PathBuf, Failure> {
        let number = self.scratch_folders.fetch_add(1, Ordering::Relaxed);
        let folder = self.job.scratch.join(number.to_string());
        fs::create_dir_all(&folder)
            .map_err(|error| Failure::io(format_args!("create {}", folder.display()), &error))?;
        Ok(folder)
    }

    fn gang(&self) -> Option<Arc<dyn Gang>> {
        match self.peers.get()? {
            Peers::Linked(mesh) => Some(mesh.clone()),
            Peers::Command(_) => None,
        }
    }

    fn rendezvous(&self) -> Option<Rendezvous> {
        match self.peers.get()? {
            Peers::Command(rendezvous) => Some(rendezvous.clone()),
            Peers::Linked(_) => None,
        }
    }

    fn gpus(&self) -> Option<Vec<String>> {
        self.job.gpus.clone()
    }

    fn traceparent(&self) -> Option<String> {
        self.job.assignment.traceparent.map(String::from)
    }

    fn task(&self) -> Digest {
        let assignment = &self.job.assignment;
        Digest::of_json(&json!([assignment.run, assignment.step, assignment.item]))
    }

    fn secret(&self, name: &str) -> Option<String> {
        self.job.secrets.get(name).cloned()
    }
}
