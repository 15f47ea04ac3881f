use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    thread,
};

use millrace_contract::{Failure, Scores};
use millrace_pipeline::server_steps::ModelRef;

use super::{pace::Pace, rows::Rows};
use crate::error::{ApiError, Result};

type Score = dyn Fn(&Rows<'_>) -> Result<Scores, Failure> + Send + Sync;

/// One version of a model, ready to score. Any thread may drop it.
pub struct LoadedModel {
    /// What answers and the log call it.
    pub(super) label: String,
    pub(super) version: Option<i32>,
    pub(super) pace: Pace,
    /// What a request's path may call it. The first is the usual one.
    names: Vec<String>,
    /// `None` only while it is being dropped.
    score: Option<Box<Score>>,
}

impl LoadedModel {
    /// `name` is the file's, without its folder.
    pub fn from_file(
        name: &str,
        score: impl Fn(&Rows<'_>) -> Result<Scores, Failure> + Send + Sync + 'static,
    ) -> Self {
        let stem = name.strip_suffix(".millrace").unwrap_or(name);
        Self {
            label: name.to_owned(),
            version: None,
            pace: Pace::default(),
            names: vec![stem.to_owned(), name.to_owned()],
            score: Some(Box::new(score)),
        }
    }

    /// `version` is the one that `reference` led to.
    pub fn from_registry(
        reference: &ModelRef,
        version: i32,
        score: impl Fn(&Rows<'_>) -> Result<Scores, Failure> + Send + Sync + 'static,
    ) -> Self {
        let label = format!("{}@{version}", reference.name);
        Self {
            names: vec![reference.to_string(), reference.name.clone(), label.clone()],
            label,
            version: Some(version),
            pace: Pace::default(),
            score: Some(Box::new(score)),
        }
    }

    /// Where to send rows.
    pub(super) fn route(&self) -> String {
        format!("/api/v1/models/{}/predict", self.names[0])
    }

    /// Refuses a request for another model or version, which this one's scores would mislead.
    pub(super) fn check_reference(&self, reference: &str) -> Result<()> {
        if self.names.iter().any(|name| name == reference) {
            return Ok(());
        }
        let asked: ModelRef = reference.parse().map_err(ApiError::bad_request)?;
        let served = &self.names[0];
        let detail = format!("this server has only {served}, and no {asked}");
        Err(ApiError::not_found(detail))
    }

    /// Blocks. A panic fails this request alone.
    pub(super) fn score(&self, rows: &Rows<'_>) -> Result<Scores> {
        let score = self.score.as_ref().expect("it has not been dropped");
        match catch_unwind(AssertUnwindSafe(|| score(rows))) {
            Ok(scores) => Ok(scores?),
            Err(_) => Err(ApiError::internal("scoring panicked")),
        }
    }
}

impl Drop for LoadedModel {
    /// Unloading may wait for a Python process to end, which an old version's last request must
    /// not do on the runtime.
    fn drop(&mut self) {
        let score = self.score.take();
        thread::spawn(move || drop(score));
    }
}
