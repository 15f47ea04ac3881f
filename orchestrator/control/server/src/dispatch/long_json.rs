//! Long JSON outputs lie in the store, where they weigh on no turn, page or restart.
//!
//! A worker reads its inputs' itself. A step whose `if` or `sweep` needs one waits while it is read
//! outside the engine's lock.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use millrace_artifacts::{RemoteError, Store};
use millrace_contract::{Blobs, Digest, Failure, FailureKind, Output};
use millrace_engine::{JsonRequest, LongJson, Outcome, Report, output_limits, too_much_json};
use millrace_pipeline::run_limits::{MAX_READ_BYTES, size_of};
use serde_json::Value;

/// JSON up to this size stays with its task.
const MAX_SHORT_BYTES: usize = 16 << 10;

pub(super) const RETRY_DELAY: Duration = Duration::from_secs(1);

pub(crate) fn has_long_json(report: &Report) -> bool {
    match &report.outcome {
        Outcome::Succeeded { output, .. } => size_of(&output.json) > MAX_SHORT_BYTES,
        _ => false,
    }
}

/// Moves a report's long JSON to the store. Blocks.
///
/// Workers cannot do this, since executors mask secrets in what workers give them.
pub(crate) fn store_long_json(store: &Store, report: &mut Report) {
    if !has_long_json(report) {
        return;
    }
    let Outcome::Succeeded { output, .. } = &mut report.outcome else {
        return;
    };
    if let Err(failure) = output_limits::check(output) {
        report.outcome = Outcome::Failed(failure);
        return;
    }
    let text = output.json.as_ref().unwrap_or(&Value::Null).to_string();
    let stored = store.receive(|object| {
        let written = object.write_all(text.as_bytes());
        written.map_err(|error| RemoteError::from(Failure::io("store a JSON output", &error)))
    });
    match stored {
        Ok(object) => {
            let output = Arc::make_mut(output);
            output.json = None;
            output.long_json = Some(object);
        }
        // The database can hold it just as well, within the run's limit.
        Err(RemoteError { failure, .. }) => {
            tracing::warn!("a long JSON output stays in the database: {failure}");
        }
    }
}

/// Blocks.
pub(crate) fn read_long_json(store: &Store, objects: &BTreeSet<Digest>) -> LongJson {
    let mut documents = HashMap::new();
    let mut bytes = 0;
    for &object in objects {
        // Anyone with an executor's token can name any object.
        if store.size(object)? > Some(Output::MAX_JSON_BYTES as u64) {
            return Err(Failure::corrupt(object, "is too long for a JSON output"));
        }
        let json: Value = serde_json::from_slice(&store.get(object)?)
            .map_err(|_| Failure::corrupt(object, "is not JSON"))?;
        bytes += size_of(&json);
        if bytes > MAX_READ_BYTES {
            return Err(too_much_json());
        }
        documents.insert(object, json);
    }
    Ok(Arc::new(documents))
}

pub(super) async fn read_for(request: &JsonRequest, store: &Store) -> LongJson {
    let store = store.clone();
    let objects = request.objects.clone();
    let read = tokio::task::spawn_blocking(move || read_long_json(&store, &objects)).await;
    match read.unwrap_or_else(|error| Err(Failure::crash(error.to_string()))) {
        // The store may come back. Given nothing, the engine asks again for as long as the run
        // wants it.
        Err(outage) if outage.kind == FailureKind::Error => {
            tracing::warn!(run = %request.run, "waiting to read a JSON output: {outage}");
            tokio::time::sleep(RETRY_DELAY).await;
            Ok(Arc::default())
        }
        Err(lost) if lost.kind == FailureKind::Corrupt => Err(Failure::bad_input(format!(
            "a JSON output that the step reads is gone ({lost}); retry from the step that made it"
        ))),
        read => read,
    }
}
