use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use millrace_contract::{
    Blobs, Catalog, Context, Digest, Failure, Implementation, Invocation, Output, Problem, Scorer,
    Scores, Shape, StepKind, StepPreview, StepRunner,
};
use serde_json::{Map, Value};

use crate::{
    plugin, registry,
    score::LoadedModels,
    step::{Job, Step},
};

/// Describes and runs every built-in step and plugin, and scores rows.
pub struct Builtins {
    steps: BTreeMap<&'static str, Box<dyn Step>>,
    kinds: OnceLock<BTreeMap<String, StepKind>>,
    pub(crate) plugins: plugin::Runtime,
    models: LoadedModels,
}

impl Builtins {
    /// Does no work: the sandbox starts when a plugin first runs, and keeps compiled code in the given folder.
    pub fn new(compile_cache_dir: PathBuf) -> Self {
        Self {
            steps: registry::builtins().into_iter().collect(),
            kinds: OnceLock::new(),
            plugins: plugin::Runtime::new(compile_cache_dir),
            models: LoadedModels::default(),
        }
    }

    fn with_step<T>(
        &self,
        implementation: &Implementation,
        call: impl FnOnce(&dyn Step) -> T,
    ) -> Result<T, Failure> {
        match implementation {
            Implementation::Plugin(digest) => Ok(call(&plugin::Stored(*digest))),
            Implementation::Builtin(name) => self
                .steps
                .get(&**name)
                .map(|step| call(&**step))
                .ok_or_else(|| {
                    Failure::error(format!(
                        "this executor's release of millrace has no built-in step `{name}`"
                    ))
                }),
        }
    }
}

impl Catalog for Builtins {
    fn builtins(&self) -> &BTreeMap<String, StepKind> {
        self.kinds.get_or_init(|| {
            self.steps
                .iter()
                .map(|(&name, step)| (name.to_owned(), step.kind()))
                .collect()
        })
    }

    fn preview(&self, preview: &StepPreview<'_>) -> (Option<Shape>, Vec<Problem>) {
        let mut problems = Vec::new();
        let known = self.with_step(preview.implementation, |step| {
            step.preview(preview, &mut problems)
        });
        (
            known.ok().flatten().map(|known| Arc::new(known) as Shape),
            problems,
        )
    }
}

impl StepRunner for Builtins {
    fn run(&self, invocation: &Invocation, context: &Arc<dyn Context>) -> Result<Output, Failure> {
        let job = Job {
            invocation,
            context,
            plugins: &self.plugins,
        };
        let output = self.with_step(&invocation.implementation, |step| step.run(&job))??;
        Ok(if context.gang().is_none_or(|gang| gang.rank() == 0) {
            output
        } else {
            Output::default()
        })
    }
}

impl Scorer for Builtins {
    fn score(
        &self,
        blobs: &dyn Blobs,
        model: Digest,
        rows: &[Map<String, Value>],
    ) -> Result<Scores, Failure> {
        self.models
            .get(&self.plugins, blobs, model)?
            .score_rows(rows)
    }
}
