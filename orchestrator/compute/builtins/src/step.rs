//! What a built-in step is, and what it is given to work with.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use millrace_contract::{
    ArtifactKind, Blobs, Context, Failure, Flow, Invocation, Level, Output, Port, PortKind,
    Problem, Progress, StepKind, StepPreview,
};
use millrace_table::{BLOCK_ROWS, Command, PARTITION_BLOCKS, Spread, Table};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{model::Model, plugin, shape::Known};

pub(crate) trait Step: Send + Sync {
    fn kind(&self) -> StepKind;

    /// Checks the step before a run, and says what is known of its output.
    fn preview(&self, _step: &StepPreview<'_>, _problems: &mut Vec<Problem>) -> Option<Known> {
        None
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure>;
}

/// One attempt at a step.
pub(crate) struct Job<'a> {
    pub invocation: &'a Invocation,
    pub context: &'a Arc<dyn Context>,
    pub plugins: &'a plugin::Runtime,
}

impl Job<'_> {
    pub(crate) fn blobs(&self) -> &Arc<dyn Blobs> {
        self.context.blobs()
    }

    pub(crate) fn options<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        self.invocation.parse_options()
    }

    pub(crate) fn table(&self, port: &str) -> Result<Table, Failure> {
        Table::open(
            self.blobs(),
            self.invocation.artifact(port, ArtifactKind::Table)?.digest,
        )
    }

    pub(crate) fn model(&self, port: &str) -> Result<Model, Failure> {
        Model::load(
            &**self.blobs(),
            self.invocation.artifact(port, ArtifactKind::Model)?.digest,
        )
    }

    /// The model at `port`, which knows whether `pick_best` has chosen it.
    pub(crate) fn model_as_chosen(&self, port: &str) -> Result<Model, Failure> {
        let mut model = self.model(port)?;
        if self
            .invocation
            .input(port)
            .is_some_and(|input| input.chose())
        {
            model.mark_picked();
        }
        Ok(model)
    }

    /// The table at `port`, unless an `exec` has made it one that no sound model could come from.
    pub(crate) fn training_table(&self, port: &str) -> Result<Table, Failure> {
        let table = self.table(port)?;
        for Command {
            step,
            after_fit,
            lost_split,
            ..
        } in table.commands()
        {
            if let Some(fitted) = after_fit {
                return Err(Failure::bad_input(format!(
                    "step `{step}` runs a command after `{fitted}`, so a model could not keep that encoder, and would \
                     score raw rows wrongly; put the `exec` before the encoders"
                )));
            }
            if *lost_split && table.split().is_none() {
                return Err(Failure::bad_input(format!(
                    "step `{step}` dropped the column `split`, so held-out rows would be trained on; have its \
                     command keep that column, or put the `exec` before `split`"
                )));
            }
        }
        Ok(table)
    }

    /// This rank's part in the passes over `table`.
    pub(crate) fn spread(&self, table: &Table) -> Spread {
        let spread = Spread::new(self.context.gang());
        let partitions = table.blocks().div_ceil(PARTITION_BLOCKS);
        if let Some(gang) = spread
            .gang()
            .filter(|gang| gang.rank() == 0 && gang.size() > partitions)
        {
            let (workers, rows) = (gang.size(), PARTITION_BLOCKS * BLOCK_ROWS);
            self.info(format!("there is work for only {partitions} of {workers} workers, as each takes {rows} rows at a time"));
        }
        spread
    }

    pub(crate) fn info(&self, message: impl AsRef<str>) {
        self.context.log(Level::Info, message.as_ref());
    }

    pub(crate) fn ticker<'t>(&'t self, phase: &'t str, total: usize) -> Ticker<'t> {
        Ticker {
            context: &**self.context,
            phase,
            done: AtomicU64::new(0),
            total: total as u64,
        }
    }
}

/// Reports the progress of one phase, from any thread.
pub(crate) struct Ticker<'a> {
    context: &'a dyn Context,
    phase: &'a str,
    done: AtomicU64,
    total: u64,
}

impl Ticker<'_> {
    pub(crate) fn tick(&self) {
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        self.context
            .progress(Progress::new(self.phase, done, self.total));
    }
}

/// The JSON Schema of a step's options, with nothing behind a reference.
pub(crate) fn options_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

pub(crate) fn table_port(name: &str) -> Port {
    Port::new(name, Flow::Table, PortKind::Required)
}

pub(crate) fn model_port(name: &str) -> Port {
    Port::new(name, Flow::Model, PortKind::Required)
}

/// The output of a step that makes a table.
pub(crate) fn table_output(table: &Table, warnings: Vec<String>) -> Output {
    Output {
        artifact: Some(table.artifact()),
        warnings,
        ..Output::default()
    }
}

/// A previewed step's options, unless they do not parse, which the run will then report.
pub(crate) fn previewed_options<T: DeserializeOwned>(step: &StepPreview<'_>) -> Option<T> {
    serde_json::from_value(Value::Object(step.options.clone())).ok()
}

pub(crate) fn problem(
    option: &[&str],
    message: impl Into<String>,
    help: Option<String>,
) -> Problem {
    Problem {
        option: option.iter().map(|&key| key.to_owned()).collect(),
        message: message.into(),
        help,
    }
}
