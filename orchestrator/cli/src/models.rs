//! Loading the model that a command's REF names, and following a reference as it moves.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use millrace_builtins::{Code, ModelSource, Scorer};
use millrace_contract::{Digest, Failure, Scores};
use millrace_pipeline::server_steps::ModelRef;
use millrace_server::{LoadedModel, ModelServer, Rows, Update};
use tokio::{
    task::spawn_blocking,
    time::{sleep, timeout},
};

use crate::{home::Home, session::Session};

const LOOKUP_INTERVAL: Duration = Duration::from_secs(1);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

/// A load may download and compile much, and takes its time from the version that is serving.
const RELOAD_DELAY: Duration = Duration::from_secs(15);

/// Whether REF is a path, rather than a reference to the registry.
pub(crate) fn is_model_file(reference: &str) -> bool {
    reference.ends_with(".millrace") || reference.contains('/')
}

pub(crate) fn code_allowed_if(allow_code: bool) -> Code {
    Code::allowed_if(allow_code, "if you trust it, pass --allow-code")
}

pub(crate) async fn load_file(path: String, code: Code) -> Result<LoadedModel> {
    let builtins = Home::create()?.builtins();
    let loading = spawn_blocking(move || -> Result<LoadedModel> {
        let scorer = builtins.open_model(ModelSource::File(Path::new(&path)), code)?;
        let name = path.rsplit('/').next().unwrap_or_default();
        Ok(LoadedModel::from_file(name, move |rows| {
            score(&scorer, rows)
        }))
    });
    loading.await?
}

fn score(scorer: &Scorer, rows: &Rows<'_>) -> Result<Scores, Failure> {
    match rows {
        Rows::One(row) => scorer.score_row(row),
        Rows::Any(rows) => scorer.score_json(rows),
    }
}

/// A reference, and the registry that says where it leads.
pub(crate) struct Registered<'a> {
    session: &'a Session,
    reference: ModelRef,
    code: Code,
    /// The last version that was loaded.
    loaded: Option<Version>,
    /// The last that could not be, and when.
    failed: Option<(Version, Instant)>,
}

/// The number alone is not enough: a registry that is restored from a backup gives it out again.
#[derive(Clone, Copy, PartialEq)]
struct Version {
    number: i32,
    digest: Digest,
}

impl<'a> Registered<'a> {
    pub(crate) fn new(session: &'a Session, reference: ModelRef, code: Code) -> Self {
        Self {
            session,
            reference,
            code,
            loaded: None,
            failed: None,
        }
    }

    /// Loads the version that the reference leads to now.
    pub(crate) async fn load_current(&mut self) -> Result<LoadedModel> {
        let version = self.look_up().await?;
        self.load(version).await
    }

    /// Keeps the server on the version that the reference leads to. Never returns.
    pub(crate) async fn follow(mut self, server: &mut ModelServer) {
        loop {
            sleep(LOOKUP_INTERVAL).await;
            if let Some(update) = self.check().await {
                server.update(update);
            }
        }
    }

    /// `None` while a version that could not be loaded waits for its next try.
    async fn check(&mut self) -> Option<Update> {
        let answer = timeout(LOOKUP_TIMEOUT, self.look_up()).await;
        let version = match answer.context("the registry did not answer").flatten() {
            Ok(version) => version,
            Err(error) => {
                let problem = format!("could not look up {}: {error:#}", self.reference);
                return Some(Update::RegistryFailed(problem));
            }
        };
        if self.loaded == Some(version) {
            self.failed = None;
            return Some(Update::Unchanged);
        }
        if let Some((failed, at)) = self.failed
            && failed == version
            && at.elapsed() < RELOAD_DELAY
        {
            return None;
        }
        match self.load(version).await {
            Ok(model) => Some(Update::Loaded(model)),
            Err(error) => {
                self.failed = Some((version, Instant::now()));
                let problem = format!("could not load version {}: {error:#}", version.number);
                Some(Update::LoadFailed(problem))
            }
        }
    }

    async fn look_up(&self) -> Result<Version> {
        let reference = self.reference.to_string();
        let found = self.session.client.model(&reference).await?;
        Ok(Version {
            number: found.version,
            digest: found.digest,
        })
    }

    async fn load(&mut self, version: Version) -> Result<LoadedModel> {
        // Each version has a sandbox and interpreters of its own, which end with it.
        let builtins = Home::create()?.builtins();
        let reference = self.reference.clone();
        let code = self.code;
        let objects = self.session.objects()?;
        let loading = objects.with(move |blobs| -> Result<LoadedModel, Failure> {
            let scorer = builtins.open_model(ModelSource::Stored(blobs, version.digest), code)?;
            Ok(LoadedModel::from_registry(
                &reference,
                version.number,
                move |rows| score(&scorer, rows),
            ))
        });
        let model = loading.await?;
        self.loaded = Some(version);
        self.failed = None;
        Ok(model)
    }
}
