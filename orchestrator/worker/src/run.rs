//! An attempt from start to end: hash its inputs, ask the cache, meet its gang, and run its step.

use std::{mem::ManuallyDrop, sync::Arc};

use millrace_api::Outcome;
use millrace_contract::{Context, Failure, FailureKind, StepRunner};
use millrace_engine::output_limits;

use crate::{
    attempt::{Attempt, Peers},
    long_json::with_long_json,
    lookup::{Lookup, look_up},
};

pub(crate) fn run(steps: &dyn StepRunner, attempt: Attempt) -> Result<Outcome, Failure> {
    let attempt = Arc::new(attempt);
    // After a failure or a panic, the links stay open until the executor kills this worker. By then
    // it has heard the cause, and the peers' complaints cannot overtake it.
    let kept = ManuallyDrop::new(attempt.clone());
    let failure = match run_step(steps, &attempt) {
        Ok(outcome) => {
            drop(ManuallyDrop::into_inner(kept));
            return Ok(outcome);
        }
        Err(failure) => failure,
    };
    if let (FailureKind::RankLost, Some(Peers::Linked(mesh))) = (failure.kind, attempt.peers.get())
    {
        mesh.abort(&failure);
    }
    // A damaged local copy must not be read again.
    if let Some(object) = failure.object {
        attempt.local.distrust(object);
    }
    Err(failure)
}

fn run_step(steps: &dyn StepRunner, attempt: &Arc<Attempt>) -> Result<Outcome, Failure> {
    let assignment = &attempt.job.assignment;
    let mut hashed = None;
    if assignment.fingerprinted {
        let hashed = hashed.insert(attempt.hash_inputs()?);
        if let Some(fingerprint) = attempt.checkpoint_fingerprint(hashed) {
            attempt.fingerprint.get_or_init(|| fingerprint);
        }
        if attempt.leads()
            && let Some(fingerprint) = &mut hashed.fingerprint
        {
            match look_up(steps, attempt, *fingerprint)? {
                Lookup::Hit(outcome) => return Ok(outcome),
                Lookup::Miss(vacant) => *fingerprint = vacant,
            }
        }
    }

    if let Some(peers) = attempt.meet_gang()? {
        attempt.peers.get_or_init(|| peers);
    }
    let invocation = with_long_json(&assignment.invocation, &*attempt.blobs)?;
    let queries = attempt.queries_in_files()?;
    let mut output = steps.run(&invocation, &(attempt.clone() as Arc<dyn Context>))?;
    output.bound = queries.into_iter().flat_map(|it| it.references).collect();
    output_limits::check(&output)?;
    let fingerprint = match &hashed {
        Some(hashed) => attempt.final_fingerprint(hashed)?,
        None => None,
    };
    let fingerprint = fingerprint.filter(|_| !invocation.runs_python || output.code.is_some());
    if let Some(Peers::Linked(mesh)) = attempt.peers.get() {
        mesh.finish()?;
    }
    // An object must be durable before the commit that names it.
    attempt.blobs.flush()?;
    Ok(Outcome::Succeeded {
        output: output.into(),
        fingerprint,
        cached: false,
    })
}
