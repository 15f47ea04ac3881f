//! What the steps that run Python share.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use millrace_contract::{Failure, Installed, Level, Progress};
use millrace_interpreter::{OnPrint, Session, Setup};
use serde::Deserialize;

use crate::{environment, job::Job};

/// A session in the pipeline's folder, with the step's `requirements`, secrets and log. The step
/// must put what [`Session::finish`] gives in its output's `code`, or it is never cached.
pub(crate) fn start(
    job: &Job<'_>,
    subject: &str,
    source: &str,
    preload: &[&str],
) -> Result<Session, Failure> {
    let place = Place::of(job)?;
    job.pythons.start(Setup {
        subject,
        source,
        preload,
        variables: environment::variables(job)?,
        ..place.setup(job)
    })
}

/// What [`start`] would find for these top-level `modules`.
pub(crate) fn installed(job: &Job<'_>, modules: &[String]) -> Result<Installed, Failure> {
    job.pythons.installed(&Place::of(job)?.setup(job), modules)
}

/// Where a step's Python runs, and with which packages.
pub(crate) struct Place {
    folder: PathBuf,
    requirements: Vec<String>,
}

impl Place {
    pub(crate) fn of(job: &Job<'_>) -> Result<Self, Failure> {
        environment::require_leave(job)?;
        let listed = job.invocation.options.get("requirements");
        let requirements = listed.and_then(|list| Vec::deserialize(list).ok());
        Ok(Self {
            folder: job.context.resolve(".")?,
            requirements: requirements.unwrap_or_default(),
        })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    fn setup(&self, job: &Job<'_>) -> Setup<'_> {
        Setup {
            requirements: &self.requirements,
            folder: Some(&self.folder),
            on_print: logger(job),
            ..Setup::new("", "")
        }
    }
}

/// Each line counts as progress, as a command's does.
fn logger(job: &Job<'_>) -> OnPrint {
    let context = job.context.clone();
    let lines = AtomicU64::new(0);
    Arc::new(move |line| {
        context.log(Level::Info, line);
        context.progress(Progress {
            phase: "running".to_owned(),
            done: lines.fetch_add(1, Ordering::Relaxed) + 1,
            total: None,
        });
    })
}
