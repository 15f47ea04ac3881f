//! The limits on a step's JSON output.

use millrace_contract::{Failure, Output};
use serde_json::Value;

/// An output is stored and sent inside other documents, and serde reads none that is over 128
/// levels deep. One that could be stored but not read back would stop every server.
const MAX_DEPTH: usize = 100;

pub fn check(output: &Output) -> Result<(), Failure> {
    let Some(json) = &output.json else {
        return Ok(());
    };
    if depth(json) > MAX_DEPTH {
        let message = format!("the step's JSON output is nested more than {MAX_DEPTH} levels deep");
        return Err(Failure::bad_input(message));
    }
    if json.to_string().len() > Output::MAX_JSON_BYTES {
        let limit = Output::MAX_JSON_BYTES >> 20;
        let message = format!("the step's JSON output is over {limit} MiB");
        return Err(Failure::bad_input(message));
    }
    Ok(())
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => 0,
    }
}
