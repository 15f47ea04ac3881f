//! Giving a step its inputs' long JSON, which the server has moved to the store.

use std::sync::Arc;

use millrace_contract::{Blobs, Failure, Input, Invocation, Output};

/// The invocation with its inputs as the steps before it put them out.
pub(crate) fn with_long_json(
    invocation: &Invocation,
    blobs: &dyn Blobs,
) -> Result<Invocation, Failure> {
    let mut invocation = invocation.clone();
    for input in invocation.inputs.values_mut() {
        match input {
            Input::One(output) => read_back(output, blobs)?,
            Input::Many(items) => {
                for item in items {
                    read_back(&mut item.output, blobs)?;
                }
            }
        }
    }
    Ok(invocation)
}

fn read_back(output: &mut Arc<Output>, blobs: &dyn Blobs) -> Result<(), Failure> {
    let Some(object) = output.long_json else {
        return Ok(());
    };
    let json = serde_json::from_slice(&blobs.get(object)?)
        .map_err(|_| Failure::corrupt(object, "is not JSON"))?;
    let output = Arc::make_mut(output);
    output.json = Some(json);
    output.long_json = None;
    Ok(())
}
