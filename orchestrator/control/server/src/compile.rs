//! From a pipeline's text to a run that the engine can take: plugins pinned, and paths checked.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use jiff::Timestamp;
use millrace_api::{Submission, limits::MAX_UPLOADS};
use millrace_artifacts::is_cloud_url;
use millrace_contract::{Blobs, Digest, PluginInfo, StepKind};
use millrace_db::Request;
use millrace_engine::RunSpec;
use millrace_files::{code, overwrites};
use millrace_pipeline::{
    file::{Diagnostic, Document, Environment, Severity},
    ids::{ExecutorId, RunId},
    plan::{Files, Plan, paths_in},
};
use tokio::runtime::Handle;
use uuid::Uuid;

use crate::{
    app::App,
    dispatch::Prepared,
    error::{ApiError, Result},
};

const MAX_PLUGIN_BYTES: u64 = 256 << 20;

/// A pipeline with all that compiling it depends on.
pub(crate) struct Draft {
    pub(crate) request: Request,
    pub(crate) files: Files,
    pub(crate) no_cache: bool,
    pub(crate) owner: Option<ExecutorId>,
    /// Whether to check column names against the files. A tick does not, so that changed data fails
    /// a run that people can see, rather than preventing it.
    pub(crate) inspect_files: bool,
}

pub(crate) async fn compile_submission(app: &App, submission: Submission) -> Result<Prepared> {
    let uploads = submission.uploads;
    let download = submission.download;
    if uploads.values().map(Vec::len).sum::<usize>() > MAX_UPLOADS {
        let detail = format!("a run can have at most {MAX_UPLOADS} uploaded files");
        return Err(ApiError::unprocessable(detail));
    }
    let (files, owner) = match submission.local {
        None => (Files::Server { uploads, download }, None),
        Some(local) if app.trusted => (Files::Local { base: local.base }, local.executor),
        Some(_) => {
            let detail = "only a local command can make a local run";
            return Err(ApiError::forbidden(detail));
        }
    };
    let draft = Draft {
        request: Request {
            source: submission.pipeline.0,
            params: submission.params,
            plugins: submission.plugins,
            tables: submission.tables,
            no_cache: submission.no_cache,
            download,
            code: Vec::new(),
        },
        files,
        no_cache: submission.no_cache,
        owner,
        inspect_files: true,
    };
    draft.compile(app, None).await
}

impl Draft {
    /// A saved pipeline, whose inputs all lie under the data root. Its code was uploaded.
    pub(crate) fn saved(mut request: Request) -> Self {
        let mut uploads = BTreeMap::new();
        if !request.code.is_empty() {
            uploads.insert(code::UPLOAD.to_owned(), std::mem::take(&mut request.code));
        }
        Self {
            files: Files::Server {
                uploads,
                download: request.download,
            },
            no_cache: request.no_cache,
            request,
            owner: None,
            inspect_files: false,
        }
    }

    /// `date` is the one that the run stands for, by default now.
    pub(crate) async fn compile(self, app: &App, date: Option<Timestamp>) -> Result<Prepared> {
        let _permit = app.compilers.acquire().await.map_err(ApiError::internal)?;
        let date = match date {
            Some(date) => date,
            None => app.db.now().await?,
        };
        app.blocking(move |app| self.compile_blocking(app, date))
            .await?
    }

    fn compile_blocking(mut self, app: &App, scheduled_for: Timestamp) -> Result<Prepared> {
        let id = RunId(Uuid::new_v4());
        let pinned = RefCell::new(BTreeMap::new());
        // The compiler would report a fault of the server's as one in the file.
        let own_fault = RefCell::new(None);
        let environment = Environment {
            catalog: &*app.catalog,
            plugin: &|uses| match self.find_plugin(app, uses) {
                Ok((digest, kind)) => {
                    pinned.borrow_mut().insert(uses.to_owned(), digest);
                    Ok((digest, kind))
                }
                Err(error) if error.status.is_server_error() => {
                    Err(own_fault.borrow_mut().insert(error).to_string())
                }
                Err(error) => Err(error.to_string()),
            },
            files: &|path| self.files_at(app, path).unwrap_or_default(),
            run_id: id,
            scheduled_for,
        };
        let mut document = Document::parse(&self.request.source);
        document.give_tables(self.request.tables.clone(), &*app.catalog);
        let compiled = document.compile(&self.request.params, &environment);
        if let Some(error) = own_fault.take() {
            return Err(error);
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

        self.request.plugins = pinned.take();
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
        Ok(Prepared {
            spec,
            request: self.request,
            owner: self.owner,
            schedule: compiled.schedule,
            warnings: compiled.warnings,
        })
    }

    /// The files that a path names, if they are to be inspected and can all be.
    fn files_at(&self, app: &App, path: &str) -> Option<Vec<(String, PathBuf)>> {
        if !self.inspect_files {
            return None;
        }
        let Some(uploads) = self.files.uploads(path) else {
            return app.root_of(&self.files)?.files(path).ok();
        };
        uploads
            .iter()
            .map(|upload| Some((upload.name.clone(), app.store.glance(upload.digest)?)))
            .collect()
    }

    fn find_plugin(&self, app: &App, uses: &str) -> Result<(Digest, StepKind)> {
        let digest = match (self.request.plugins.get(uses), uses.split_once('@')) {
            (Some(digest), _) => *digest,
            (None, Some((name, version))) if !uses.contains('/') => {
                let Some(pushed) = Handle::current().block_on(app.db.plugin(name, version))? else {
                    let detail = format!("no plugin `{uses}` has been pushed");
                    return Err(ApiError::unprocessable(detail));
                };
                pushed.digest
            }
            (None, _) => self.import_plugin(app, uses)?,
        };
        Ok((digest, describe(app, digest)?.kind))
    }

    /// Copies a plugin from where the run's paths lead into the store.
    fn import_plugin(&self, app: &App, uses: &str) -> Result<Digest> {
        let Some(root) = app.root_of(&self.files) else {
            let detail = format!("`{uses}` was not uploaded, and the server has no data root");
            return Err(ApiError::unprocessable(detail));
        };
        let [(_, path)] = &root.files(uses)?[..] else {
            let detail = format!("`{uses}` names more than one file");
            return Err(ApiError::unprocessable(detail));
        };
        check_plugin_size(path.metadata().map_or(0, |file| file.len()))?;
        match millrace_artifacts::hash_file(path) {
            Ok(digest) if app.store.is_sound(digest)? => Ok(digest),
            _ => Ok(app.store.import(path)?),
        }
    }

    /// What the pipeline asks for that this server does not allow. Workers check paths again when
    /// they use them, since a sweep can make new ones and a link can change.
    fn refusals(&self, app: &App, plan: &Plan) -> Vec<Diagnostic> {
        // A local command's server only stores the pipeline; the one that runs it decides.
        let (Files::Server { uploads, download }, Some(shared)) = (&self.files, &app.shared) else {
            return Vec::new();
        };
        let mut refusals = Vec::new();
        for step in &plan.steps {
            let Some(work) = step.work() else { continue };
            let read = paths_in(&step.options, &work.input_files)
                .filter(|path| !uploads.contains_key(*path));
            let written = paths_in(&step.options, &work.output_files)
                .filter(|path| !download || is_cloud_url(path));
            for path in read.chain(written) {
                if let Some(why) = self.why_out_of_reach(app, path) {
                    refusals.push(self.diagnostic(path, format!("step `{}`: {why}", step.name)));
                }
            }
        }
        if let Some(webhook) = &plan.webhook
            && let Err(why) = shared.allowed_webhook(&webhook.url)
        {
            refusals.push(self.diagnostic(&webhook.url, why));
        }
        refusals
    }

    fn why_out_of_reach(&self, app: &App, path: &str) -> Option<String> {
        if is_cloud_url(path) {
            return Some(app.cloud_for(&self.files).permit(path).err()?.message);
        }
        match &app.data_root {
            Some(root) => Some(root.resolve(path).err()?.message),
            None => Some(no_data_root(path)),
        }
    }

    /// Points at the first place where the file has `text`, or at its start if a parameter gave it.
    fn diagnostic(&self, text: &str, message: String) -> Diagnostic {
        let found = (1..)
            .zip(self.request.source.lines())
            .find_map(|(number, line)| {
                let before = &line[..line.find(text)?];
                Some((number, before.chars().count() + 1, text.chars().count()))
            });
        let (line, column, length) = found.unwrap_or((1, 1, 1));
        Diagnostic {
            severity: Severity::Error,
            message,
            help: None,
            line,
            column: column as u32,
            length: length as u32,
        }
    }
}

pub(crate) fn no_data_root(path: &str) -> String {
    format!("`{path}` would be on the server, which has no --data-root")
}

/// What a stored WebAssembly file says of itself. Blocks.
pub(crate) fn describe(app: &App, digest: Digest) -> Result<PluginInfo> {
    let runtime = Handle::current();
    if app.store.touch(&[digest])?.is_some() {
        let detail = format!("the store does not have the plugin {digest}; upload it first");
        return Err(ApiError::unprocessable(detail));
    }
    if let Some(info) = runtime.block_on(app.db.description(digest))? {
        return Ok(info);
    }
    check_plugin_size(app.store.size(digest)?.unwrap_or(0))?;
    let described = app.describer.describe(&app.store.get(digest)?);
    let info = described.map_err(|failure| ApiError::unprocessable(failure.message))?;
    runtime.block_on(app.db.save_description(digest, &info))?;
    Ok(info)
}

fn check_plugin_size(bytes: u64) -> Result<()> {
    if bytes > MAX_PLUGIN_BYTES {
        let detail = format!("a plugin can be at most {} MiB", MAX_PLUGIN_BYTES >> 20);
        return Err(ApiError::unprocessable(detail));
    }
    Ok(())
}
