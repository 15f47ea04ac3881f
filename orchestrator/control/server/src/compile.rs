//! From a pipeline's text to a run that the engine can take: plugins pinned, and paths checked.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use jiff::Timestamp;
use millrace_api::{Submission, limits::MAX_UPLOADS};
use millrace_artifacts::is_s3;
use millrace_contract::{Blobs, Digest, PluginInfo, StepKind};
use millrace_db::Request;
use millrace_engine::RunSpec;
use millrace_files::overwrites;
use millrace_pipeline::{
    cron::Schedule,
    file::{Diagnostic, Document, Environment, Severity},
    ids::{ExecutorId, RunId},
    plan::{Files, Plan, paths_in},
};
use tokio::runtime::Handle;
use uuid::Uuid;

use crate::{app::App, error::ApiError, jobs::webhooks};

const MAX_PLUGIN_BYTES: u64 = 256 << 20;

/// A pipeline with all that compiling it depends on.
#[derive(Clone)]
pub(crate) struct Draft {
    pub(crate) request: Request,
    pub(crate) files: Files,
    pub(crate) no_cache: bool,
    pub(crate) owner: Option<ExecutorId>,
    /// Whether to check column names against the files. A tick does not, so that changed data fails a run that
    /// people can see, rather than preventing it.
    pub(crate) inspect_files: bool,
}

pub(crate) struct Prepared {
    pub(crate) spec: RunSpec,
    pub(crate) request: Request,
    pub(crate) owner: Option<ExecutorId>,
    pub(crate) schedule: Option<Schedule>,
    pub(crate) warnings: Vec<Diagnostic>,
}

impl Draft {
    pub(crate) fn from_submission(app: &App, submission: Submission) -> Result<Self, ApiError> {
        let Submission {
            pipeline,
            params,
            no_cache,
            uploads,
            plugins,
            download,
            local,
        } = submission;
        if uploads.values().map(Vec::len).sum::<usize>() > MAX_UPLOADS {
            return Err(ApiError::unprocessable(format!(
                "a run can have at most {MAX_UPLOADS} uploaded files"
            )));
        }
        let (files, owner) = match local {
            None => (Files::Server { uploads, download }, None),
            Some(local) if app.trusted => (Files::Local { base: local.base }, local.executor),
            Some(_) => {
                return Err(ApiError::forbidden(
                    "only a local command can make a local run",
                ));
            }
        };
        let request = Request {
            source: pipeline.0,
            params,
            plugins,
            no_cache,
            download,
        };
        Ok(Self {
            request,
            files,
            no_cache,
            owner,
            inspect_files: true,
        })
    }

    /// A saved pipeline, whose inputs all lie under the data root.
    pub(crate) fn saved(request: Request) -> Self {
        let files = Files::Server {
            uploads: BTreeMap::new(),
            download: request.download,
        };
        Self {
            no_cache: request.no_cache,
            request,
            files,
            owner: None,
            inspect_files: false,
        }
    }

    /// Without `scheduled_for`, that is now.
    pub(crate) async fn compile(
        self,
        app: &App,
        scheduled_for: Option<Timestamp>,
    ) -> Result<Prepared, ApiError> {
        let _turn = app.compilers.acquire().await.map_err(ApiError::internal)?;
        let scheduled_for = match scheduled_for {
            Some(instant) => instant,
            None => app.db.now().await?,
        };
        app.blocking(move |app| self.compile_blocking(app, scheduled_for))
            .await?
    }

    fn compile_blocking(self, app: &App, scheduled_for: Timestamp) -> Result<Prepared, ApiError> {
        let (pinned, outage) = (RefCell::new(BTreeMap::new()), RefCell::new(None));
        let plugin = |uses: &str| match self.find_plugin(app, uses) {
            Ok((digest, kind)) => {
                pinned.borrow_mut().insert(uses.to_owned(), digest);
                Ok((digest, kind))
            }
            Err(error) if error.status.is_server_error() => {
                Err(outage.borrow_mut().insert(error).to_string())
            }
            Err(error) => Err(error.to_string()),
        };
        let files = |path: &str| {
            if self.inspect_files {
                self.files_at(app, path)
            } else {
                Vec::new()
            }
        };
        let id = RunId(Uuid::new_v4());
        let environment = Environment {
            catalog: &*app.catalog,
            plugin: &plugin,
            files: &files,
            run_id: id,
            scheduled_for,
        };
        let document = Document::parse(&self.request.source);
        let compiled = document.compile(&self.request.params, &environment);
        if let Some(outage) = outage.take() {
            return Err(outage);
        }
        let mut compiled = compiled.map_err(ApiError::invalid_pipeline)?;
        let mut refusals = self.refusals(app, &compiled.plan);
        if refusals.is_empty() {
            let root = app.root_of(&self.files);
            let problems = overwrites::check(&compiled.plan, &self.files, root.as_ref());
            refusals = document.diagnose(problems);
        }
        if !refusals.is_empty() {
            return Err(ApiError::invalid_pipeline(refusals));
        }
        if matches!(self.files, Files::Local { .. }) {
            compiled.plan.webhook = None;
        }

        let spec = RunSpec {
            id,
            plan: compiled.plan,
            store: app.store_id(),
            files: Arc::new(self.files),
            no_cache: self.no_cache,
            fresh: BTreeSet::new(),
            queue: None,
            created_at: scheduled_for,
            scheduled_for,
            trace: millrace_telemetry::trace_run(id, None),
        };
        let request = Request {
            plugins: pinned.take(),
            ..self.request
        };
        Ok(Prepared {
            spec,
            request,
            owner: self.owner,
            schedule: compiled.schedule,
            warnings: compiled.warnings,
        })
    }

    fn files_at(&self, app: &App, path: &str) -> Vec<(String, PathBuf)> {
        if let Some(uploads) = self.files.uploads(path) {
            let files = uploads
                .iter()
                .map(|upload| Some((upload.name.clone(), app.store.glance(upload.digest)?)));
            return files.collect::<Option<_>>().unwrap_or_default();
        }
        app.root_of(&self.files)
            .and_then(|root| root.files(path).ok())
            .unwrap_or_default()
    }

    fn find_plugin(&self, app: &App, uses: &str) -> Result<(Digest, StepKind), ApiError> {
        let runtime = Handle::current();
        let digest = match (self.request.plugins.get(uses), uses.split_once('@')) {
            (Some(digest), _) => *digest,
            (None, Some((name, version))) if !uses.contains('/') => {
                let pushed = runtime
                    .block_on(app.db.plugins(Some((name, version))))?
                    .pop();
                pushed
                    .ok_or_else(|| {
                        ApiError::unprocessable(format!("no plugin `{uses}` has been pushed"))
                    })?
                    .digest
            }
            (None, _) => {
                let not_here = || {
                    ApiError::unprocessable(format!(
                        "`{uses}` was not uploaded, and the server has no data root"
                    ))
                };
                let files = app.root_of(&self.files).ok_or_else(not_here)?.files(uses)?;
                let [(_, path)] = &files[..] else {
                    return Err(ApiError::unprocessable(format!(
                        "`{uses}` names more than one file"
                    )));
                };
                check_plugin_size(path.metadata().map_or(0, |file| file.len()))?;
                match millrace_artifacts::hash_file(path) {
                    Ok(digest) if app.store.is_sound(digest)? => digest,
                    _ => app.store.import(path)?,
                }
            }
        };
        Ok((digest, describe(app, digest)?.kind))
    }

    /// What the pipeline asks for that this server does not allow. Workers check paths again when they use them,
    /// since a sweep can make new ones and a link can change.
    fn refusals(&self, app: &App, plan: &Plan) -> Vec<Diagnostic> {
        // A local command's server only stores the pipeline; the one that runs it decides.
        let (Files::Server { uploads, download }, Some(_)) = (&self.files, &app.shared) else {
            return Vec::new();
        };
        let mut refusals = Vec::new();
        for (step, work) in plan
            .steps
            .iter()
            .filter_map(|step| Some((step, step.work()?)))
        {
            let read = paths_in(&step.options, &work.input_files)
                .filter(|path| !uploads.contains_key(*path));
            let written =
                paths_in(&step.options, &work.output_files).filter(|path| !download || is_s3(path));
            for path in read.chain(written) {
                let refusal = match &app.data_root {
                    _ if is_s3(path) => app
                        .s3_for(&self.files)
                        .permit(path)
                        .err()
                        .map(|failure| failure.message),
                    Some(root) => root.resolve(path).err().map(|failure| failure.message),
                    None => Some(format!(
                        "`{path}` would be on the server, which has no --data-root"
                    )),
                };
                refusals.extend(refusal.map(|message| {
                    self.diagnostic(path, format!("step `{}`: {message}", step.name))
                }));
            }
        }
        if let Some(webhook) = &plan.webhook {
            refusals.extend(
                webhooks::allowed(app, &webhook.url)
                    .err()
                    .map(|why| self.diagnostic(&webhook.url, why)),
            );
        }
        refusals
    }

    /// Points at the first place where the file has `text`, or at its start if a parameter gave that.
    fn diagnostic(&self, text: &str, message: String) -> Diagnostic {
        let mut lines = (1..).zip(self.request.source.lines());
        let found = lines.find_map(|(number, line)| {
            Some((number, line[..line.find(text)?].chars().count() as u32 + 1))
        });
        let ((line, column), length) =
            found.map_or(((1, 1), 1), |place| (place, text.chars().count() as u32));
        Diagnostic {
            severity: Severity::Error,
            message,
            help: None,
            line,
            column,
            length,
        }
    }
}

impl Prepared {
    /// Checks that every upload is in the store, and holds off retention until the run is there to name them.
    pub(crate) async fn claim_uploads(&self, app: &App) -> Result<(), ApiError> {
        let uploads: Vec<Digest> = self.spec.files.uploaded().collect();
        if uploads.is_empty() {
            return Ok(());
        }
        match app.blocking(move |app| app.store.touch(&uploads)).await?? {
            Some(digest) => Err(ApiError::unprocessable(format!(
                "the store does not have the upload {digest}"
            ))),
            None => Ok(()),
        }
    }
}

/// What a stored WebAssembly file says of itself. Blocks.
pub(crate) fn describe(app: &App, digest: Digest) -> Result<PluginInfo, ApiError> {
    let runtime = Handle::current();
    if app.store.touch(&[digest])?.is_some() {
        return Err(ApiError::unprocessable(format!(
            "the store does not have the plugin {digest}; upload it first"
        )));
    }
    if let Some(info) = runtime.block_on(app.db.description(digest))? {
        return Ok(info);
    }
    check_plugin_size(app.store.size(digest)?.unwrap_or(0))?;
    let info = app
        .describer
        .describe(&app.store.get(digest)?)
        .map_err(|failure| ApiError::unprocessable(failure.message))?;
    runtime.block_on(app.db.save_description(digest, &info))?;
    Ok(info)
}

fn check_plugin_size(bytes: u64) -> Result<(), ApiError> {
    if bytes > MAX_PLUGIN_BYTES {
        return Err(ApiError::unprocessable(format!(
            "a plugin can be at most {} MiB",
            MAX_PLUGIN_BYTES >> 20
        )));
    }
    Ok(())
}
