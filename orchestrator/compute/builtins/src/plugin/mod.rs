//! Steps that run as WebAssembly: the built-in plugins and the user's own.

mod convert;
pub(crate) mod embedded;
mod evaluate;
mod fit;
mod kind;
mod measure;
mod pool;
mod replay;
mod rows;
mod spread;
mod task;
#[cfg(test)]
mod tests;
mod trainer;
mod transform;
mod trial;

use std::{borrow::Cow, path::PathBuf, sync::Arc};

use millrace_contract::{
    Blobs, Describer, Digest, Failure, Output, PluginInfo, Problem, StepKind, StepPreview,
};
use millrace_sandbox::{Access, Plugin, Sandbox, Session};
use millrace_sdk::Kind;

pub(crate) use self::measure::validate;
pub use self::trial::{Check, Sample, Trial};
use self::{embedded::Embedded, pool::Pool};
use crate::{
    Builtins,
    shape::Known,
    step::{Job, Step},
};

/// What a process keeps of plugins between steps.
pub(crate) struct Runtime {
    sandbox: Sandbox,
    /// Instances of `noop`, which keeps nothing between runs. Making one would cost more than all the rest
    /// of an attempt.
    noops: Pool<millrace_sandbox::Task>,
}

/// A built-in plugin, as a step.
pub(crate) struct Builtin(pub &'static Embedded);

/// A plugin in the store, as a step.
pub(crate) struct Stored(pub Digest);

/// A plugin that is ready to run in one attempt.
struct Guest<'a> {
    job: &'a Job<'a>,
    plugin: Arc<Plugin>,
    digest: Digest,
    embedded: Option<&'static Embedded>,
    session: Arc<Session>,
    access: Access,
}

impl Runtime {
    pub(crate) fn new(cache_folder: PathBuf) -> Self {
        Self {
            sandbox: Sandbox::new(cache_folder),
            noops: Pool::default(),
        }
    }

    fn load_bytes(&self, digest: Digest, wasm: &[u8]) -> Result<Arc<Plugin>, Failure> {
        self.sandbox.load(digest, || Ok(Cow::Borrowed(wasm)))
    }

    fn load_stored(&self, blobs: &dyn Blobs, digest: Digest) -> Result<Arc<Plugin>, Failure> {
        self.sandbox
            .load(digest, || blobs.get(digest).map(Cow::Owned))
    }
}

impl<'a> Guest<'a> {
    fn embedded(job: &'a Job<'a>, embedded: &'static Embedded) -> Result<Self, Failure> {
        Ok(Self {
            job,
            plugin: job.plugins.load_bytes(embedded.digest(), embedded.wasm)?,
            digest: embedded.digest(),
            embedded: Some(embedded),
            session: Session::for_step(job.context),
            access: Access::default(),
        })
    }

    fn stored(job: &'a Job<'a>, digest: Digest) -> Result<Self, Failure> {
        Ok(Self {
            job,
            plugin: job.plugins.load_stored(&**job.blobs(), digest)?,
            digest,
            embedded: None,
            session: Session::for_step(job.context),
            access: Access::granted(&job.invocation.grants, &**job.context)?,
        })
    }

    /// The same plugin, with metrics and warnings of its own.
    fn another(&self) -> Result<Self, Failure> {
        self.embedded.map_or_else(
            || Self::stored(self.job, self.digest),
            |it| Self::embedded(self.job, it),
        )
    }

    fn run(&self) -> Result<Output, Failure> {
        let description = self.plugin.describe()?;
        let mut output = match &description.kind {
            Kind::Transform {
                accepts,
                fits,
                uses_label,
                ..
            } => transform::run(self, &description.about.name, accepts, *fits, *uses_label)?,
            Kind::Trainer { accepts, problem } => trainer::run(self, accepts, *problem)?,
            Kind::Metric => evaluate::run(self)?,
            Kind::Task => task::run(self)?,
        };
        self.session.report(&mut output);
        Ok(output)
    }
}

impl Step for Builtin {
    fn kind(&self) -> StepKind {
        kind::of(&(self.0.describe)(), self.0.digest())
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        kind::preview(step, Some((self.0.describe)().kind), problems)
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        Guest::embedded(job, self.0)?.run()
    }
}

impl Step for Stored {
    fn kind(&self) -> StepKind {
        unreachable!("only the guest knows: see `Describer`")
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        kind::preview(step, None, problems)
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        Guest::stored(job, self.0)?.run()
    }
}

impl Describer for Builtins {
    fn describe(&self, wasm: &[u8]) -> Result<PluginInfo, Failure> {
        let digest = Digest::of(wasm);
        let plugin = self.plugins.load_bytes(digest, wasm)?;
        let description = plugin.describe()?;
        let about = description.about.clone();
        Ok(PluginInfo {
            name: about.name,
            version: about.version,
            kind: kind::of(description, digest),
        })
    }
}
