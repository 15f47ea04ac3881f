//! Asking the cache, once the step's files are hashed.

use std::sync::Arc;

use millrace_api::Outcome;
use millrace_contract::{Context, Digest, Failure, Output, StepRunner, content_at};
use millrace_files::code;

use crate::attempt::Attempt;

pub(crate) enum Lookup {
    Hit(Outcome),
    /// With the fingerprint that a new result is to go under.
    Miss(Digest),
}

/// The results of Python form a tree, which [`code`] describes.
pub(crate) fn look_up(
    steps: &dyn StepRunner,
    attempt: &Arc<Attempt>,
    mut fingerprint: Digest,
) -> Result<Lookup, Failure> {
    for _ in 0..code::MAX_LOOKUPS {
        let found = attempt.optional_call(async |client| client.look_up_cache(fingerprint).await);
        let Some(output) = found.and_then(|found| found.output) else {
            break;
        };
        match next_fingerprint(steps, attempt, fingerprint, &output)? {
            Some(next) => fingerprint = next,
            None => {
                return Ok(Lookup::Hit(Outcome::Succeeded {
                    output,
                    fingerprint: Some(fingerprint),
                    cached: true,
                }));
            }
        }
    }
    Ok(Lookup::Miss(fingerprint))
}

/// `None` if the `output` under `fingerprint` is what the step would make.
fn next_fingerprint(
    steps: &dyn StepRunner,
    attempt: &Arc<Attempt>,
    fingerprint: Digest,
    output: &Output,
) -> Result<Option<Digest>, Failure> {
    let invocation = &attempt.job.assignment.invocation;
    let Some(used) = output.code.as_ref().filter(|_| invocation.runs_python) else {
        return Ok(None);
    };
    let modules = Vec::from_iter(used.installed.packages.keys().cloned());
    let context: Arc<dyn Context> = attempt.clone();
    let installed = steps.installed(invocation, &context, &modules)?;
    let folder = attempt.working_folder()?;
    let content = |name: &str| content_at(&folder.join(name));
    Ok(code::next_fingerprint(
        fingerprint,
        used,
        installed,
        content,
    ))
}
