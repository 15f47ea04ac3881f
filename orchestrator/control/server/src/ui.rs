//! What the web UI needs of the program that the server runs in.

use std::{
    borrow::Cow,
    fs::File,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use millrace_contract::{Artifact, Digest, Distributions, Failure, ModelSummary};
use millrace_pipeline::ids::ExecutorId;
use serde_json::Value;

use crate::caller::{hash, new_secret};

/// Calls may block. None runs a guest.
pub trait Ui: Send + Sync {
    /// One of the UI's files, by a relative path such as `index.html`.
    fn file(&self, path: &str) -> Option<Cow<'static, [u8]>>;

    /// A table's schema, null counts and first rows.
    fn preview(&self, table: Digest, rows: usize) -> Result<Value, Failure>;

    /// Of the columns at these positions.
    fn distributions(&self, table: Digest, columns: &[usize]) -> Result<Distributions, Failure>;

    /// What kind of model it is.
    fn model(&self, model: Digest) -> Result<ModelSummary, Failure>;

    /// A table or model in the format that `extension` names, as a file that is gone once closed.
    fn export(&self, artifact: &Artifact, extension: &str) -> Result<File, Failure>;
}

/// The user who started `millrace ui`. Their token is an admin's, and is never stored.
#[derive(Clone)]
pub struct Owner {
    pub token: String,
    /// Signs in once. It stands in for the token on a browser's command line, which other users can
    /// read.
    pub launch_code: String,
    /// Adopts the local runs that the owner retries.
    pub executor: ExecutorId,
    launched: Arc<AtomicBool>,
}

impl Owner {
    pub fn new(executor: ExecutorId) -> Self {
        Self {
            token: new_secret(),
            launch_code: new_secret(),
            executor,
            launched: Arc::default(),
        }
    }

    /// The token in return for the launch code, the first time only.
    pub(crate) fn redeem(&self, code: &str) -> Option<&str> {
        let is_right = hash(code) == hash(&self.launch_code);
        (is_right && !self.launched.swap(true, Ordering::Relaxed)).then_some(&self.token)
    }
}
