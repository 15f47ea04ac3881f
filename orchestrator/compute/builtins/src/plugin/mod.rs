//! Steps that run as WebAssembly: the built-in plugins and the user's own.
//!
//! Each kind of plugin has a file that drives it: `transform`, `trainer`, `metric` and `task`.

pub(crate) mod embedded;
mod fit;
mod guest;
mod kind;
mod messages;
mod metric;
mod rows;
mod task;
#[cfg(test)]
mod tests;
mod trainer;
mod transform;

use millrace_contract::{Digest, Failure, Output, Problem, StepKind, StepPreview};
use millrace_sdk::Kind;

use self::{embedded::Embedded, guest::Guest};
pub(crate) use self::{
    fit::MAX_PASSES,
    kind::{accepted_fields, preview, step_kind},
    rows::{Keys, TrainingRows},
    task::Noop,
    trainer::encode_labels,
    transform::{fit_again, select_columns},
};
use crate::{job::Job, shape::Known, step::Step};

/// A built-in plugin, as a step.
pub(crate) struct Builtin(&'static Embedded);

impl Builtin {
    pub(crate) fn of(embedded: &'static Embedded) -> Box<dyn Step> {
        Box::new(Self(embedded))
    }
}

impl Step for Builtin {
    fn kind(&self) -> StepKind {
        step_kind(&(self.0.describe)(), self.0.digest())
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        preview(step, Some((self.0.describe)().kind), problems)
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        run(&Guest::embedded(job, self.0)?)
    }
}

/// Runs a user's plugin from the store.
pub(crate) fn run_stored(job: &Job<'_>, plugin: Digest) -> Result<Output, Failure> {
    run(&Guest::stored(job, plugin)?)
}

fn run(guest: &Guest<'_>) -> Result<Output, Failure> {
    let mut output = match &guest.plugin.describe()?.kind {
        Kind::Transform { .. } => transform::run(guest)?,
        Kind::Trainer { accepts, problem } => trainer::run(guest, accepts, *problem)?,
        Kind::Metric => metric::run(guest)?,
        Kind::Task => task::run(guest)?,
    };
    guest.session.report(&mut output);
    Ok(output)
}
