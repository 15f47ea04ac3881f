//! Looks at the file of a step's function without running it.

use std::path::Path;

use millrace_contract::{Failure, Problem, StepPreview, split_function};
use millrace_interpreter::{Pythons, Setup};
use serde_json::json;

use crate::shape::problem;

const SOURCE: &str = include_str!("inspection.py");

/// What is wrong with the functions that a step names. Their files must be at hand.
pub(crate) fn inspect(pythons: &Pythons, step: &StepPreview<'_>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for &option in step.kind.powers.function_options {
        let function = step.options.get(option).and_then(|it| it.as_str());
        let Some((file, name)) = function.and_then(split_function) else {
            continue;
        };
        let fault = match &(step.files)(file)[..] {
            // Without a Python here, only the executor can tell.
            [(_, path)] => fault_in(pythons, path, file, name).ok().flatten(),
            _ => Some(format!(
                "there is no file `{file}` in the pipeline's folder"
            )),
        };
        problems.extend(fault.map(|message| problem(&[option], message, None)));
    }
    problems
}

fn fault_in(
    pythons: &Pythons,
    path: &Path,
    file: &str,
    name: &str,
) -> Result<Option<String>, Failure> {
    let arguments = json!({"path": path.to_string_lossy(), "file": file, "name": name});
    let mut session = pythons.start(Setup::new("the check", SOURCE))?;
    let answer = session.call("fault_in", &arguments, Vec::new())?;
    Ok(answer.json.as_str().map(str::to_owned))
}
