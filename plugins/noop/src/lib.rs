use millrace_sdk::{Inputs, Result, Task, Value};
use serde_json::Map;

pub struct Noop;

impl Task for Noop {
    type Options = Map<String, Value>;
    type Output = Self::Options;

    fn run(options: Self::Options, _: Inputs) -> Result<Self::Output> {
        Ok(options)
    }
}

millrace_sdk::export!(task: Noop, name: "noop");
