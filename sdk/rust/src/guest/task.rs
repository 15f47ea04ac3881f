use self::exports::millrace::plugin::task::Guest;
use super::{Component, wit};
use crate::{Error, Exported, Inputs, Task, state::parse_options};

world!("task-plugin", "export_task");
pub use export_task as export;

impl<T: Task + Exported> Guest for Component<T> {
    fn describe() -> wit::About {
        T::description().about.into()
    }

    fn run(options: String, inputs: String) -> Result<String, wit::Failure> {
        let output = T::run(parse_options(&options)?, Inputs::from_json(inputs))?;
        let not_json = |error| Error::invalid(format!("the output is not JSON: {error}"));
        Ok(serde_json::to_string(&output).map_err(not_json)?)
    }
}
