//! What a trainer sees of the attempt while it works on one fold, or on the final model.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use millrace_contract::{Blobs, Checkpoint, Context, Digest, Failure, Gang, Level, Progress};

use super::checkpoint::Finished;

pub(super) struct FoldContext {
    pub attempt: Arc<dyn Context>,
    pub blobs: Arc<dyn Blobs>,
    /// Goes before each line of the log, and each phase.
    pub name: String,
    pub finished: Finished,
    /// The trainer's own, from an earlier attempt at this very fold.
    pub resumed: Option<Checkpoint>,
}

impl Context for FoldContext {
    fn blobs(&self) -> &Arc<dyn Blobs> {
        &self.blobs
    }

    fn log(&self, level: Level, message: &str) {
        let message = format!("{}: {message}", self.name);
        self.attempt.log(level, &message);
    }

    fn progress(&self, mut progress: Progress) {
        progress.phase = format!("{}: {}", self.name, progress.phase);
        self.attempt.progress(progress);
    }

    fn load_checkpoint(&self) -> Result<Option<Checkpoint>, Failure> {
        Ok(self.resumed.clone())
    }

    fn save_checkpoint(&self, checkpoint: &Checkpoint) -> Result<(), Failure> {
        let whole = self.finished.checkpoint(Some(checkpoint));
        self.attempt.save_checkpoint(&whole)
    }

    fn checkpoint_due(&self) -> bool {
        self.attempt.checkpoint_due()
    }

    fn threads(&self) -> usize {
        self.attempt.threads()
    }

    fn memory_limit(&self) -> Option<u64> {
        self.attempt.memory_limit()
    }

    fn input_files(&self, path: &str) -> Result<Vec<(String, PathBuf)>, Failure> {
        self.attempt.input_files(path)
    }

    fn output_file(
        &self,
        path: &str,
        write: &mut dyn FnMut(&Path) -> Result<(), Failure>,
    ) -> Result<Option<Digest>, Failure> {
        self.attempt.output_file(path, write)
    }

    fn resolve(&self, folder: &str) -> Result<PathBuf, Failure> {
        self.attempt.resolve(folder)
    }

    fn scratch(&self) -> Result<PathBuf, Failure> {
        self.attempt.scratch()
    }

    fn task(&self) -> Digest {
        self.attempt.task()
    }

    fn secret(&self, name: &str) -> Option<String> {
        self.attempt.secret(name)
    }

    fn gang(&self) -> Option<Arc<dyn Gang>> {
        self.attempt.gang()
    }

    fn gpus(&self) -> Option<Vec<String>> {
        self.attempt.gpus()
    }

    fn step_name(&self) -> Option<&str> {
        self.attempt.step_name()
    }

    fn traceparent(&self) -> Option<String> {
        self.attempt.traceparent()
    }
}
