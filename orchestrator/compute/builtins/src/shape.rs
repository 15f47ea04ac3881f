//! What is known of a table or model before the run that makes it.

use millrace_contract::{Problem, StepPreview};
use millrace_table::{Schema, find_name, suggest_column};
use serde_json::Value;

use crate::{
    columns::{self, Unmatched},
    step::problem,
};

#[derive(Clone)]
pub(crate) enum Known {
    Table(TableShape),
    Model(ModelShape),
}

#[derive(Clone, Default)]
pub(crate) struct TableShape {
    /// `None` when the file is not at hand.
    pub columns: Option<Columns>,
    pub split: bool,
}

#[derive(Clone)]
pub(crate) struct Columns {
    /// Only names and roles count: types are not settled until the whole file has been read.
    pub schema: Schema,
    /// The columns that a transform may have turned into others, whose names start with theirs.
    pub expanded: Vec<String>,
}

#[derive(Clone, Default)]
pub(crate) struct ModelShape {
    /// The raw columns and their roles.
    pub input: Option<Schema>,
}

impl Columns {
    /// Whether a transform may have made a column that `pattern` names.
    fn may_hold(&self, pattern: &str) -> bool {
        let fixed = pattern.split('*').next().unwrap_or_default();
        let related =
            |stem: &String| fixed.starts_with(stem) || fixed != pattern && stem.starts_with(fixed);
        self.expanded.iter().any(related)
    }

    /// Reports `name`, at `option`, if it is sure to be missing.
    pub(crate) fn require(&self, name: &str, option: &[&str], problems: &mut Vec<Problem>) {
        if find_name(name, self.schema.names()).is_none() && !self.may_hold(name) {
            let Unmatched { message, help } = columns::unmatched(&self.schema, name);
            problems.push(problem(option, message, Some(help)));
        }
    }
}

pub(crate) fn table<'a>(step: &'a StepPreview<'_>, port: &str) -> Option<&'a TableShape> {
    match step.inputs.get(port)?.downcast_ref()? {
        Known::Table(table) => Some(table),
        Known::Model(_) => None,
    }
}

pub(crate) fn model<'a>(step: &'a StepPreview<'_>, port: &str) -> Option<&'a ModelShape> {
    match step.inputs.get(port)?.downcast_ref()? {
        Known::Model(model) => Some(model),
        Known::Table(_) => None,
    }
}

/// Checks that the table at `port` holds raw rows for the model at `model`.
pub(crate) fn require_raw(step: &StepPreview<'_>, port: &str, problems: &mut Vec<Problem>) {
    let Some(table) = table(step, port) else {
        return;
    };
    if let (Some(columns), Some(input)) = (
        &table.columns,
        model(step, "model").and_then(|model| model.input.as_ref()),
    ) {
        let mut needed = input
            .features()
            .into_iter()
            .map(|column| &input.fields[column].name);
        if let Some(name) = needed.find(|name| find_name(name, columns.schema.names()).is_none()) {
            let help = suggest_column(name, columns.schema.names());
            problems.push(problem(
                &[],
                format!("the table has no column `{name}`, which the model needs"),
                Some(help),
            ));
        }
    }
}

/// Checks a transform's `columns`. Unless it `keeps_names`, its outputs start with its inputs' names.
pub(crate) fn transformed(
    step: &StepPreview<'_>,
    keeps_names: bool,
    problems: &mut Vec<Problem>,
) -> Option<Known> {
    let mut shape = table(step, "data").cloned().unwrap_or_default();
    if let Some(known) = &mut shape.columns {
        let mut taken = Vec::new();
        let patterns = step.options.get("columns").and_then(Value::as_array);
        for (index, pattern) in patterns.into_iter().flatten().enumerate() {
            let pattern = pattern.as_str()?;
            match columns::matching(&known.schema, pattern) {
                Ok(columns) => taken.extend(columns),
                Err(_) if known.may_hold(pattern) => {}
                Err(Unmatched { message, help }) => {
                    problems.push(problem(
                        &["columns", &index.to_string()],
                        message,
                        Some(help),
                    ));
                }
            }
        }
        if !keeps_names {
            let taken = if patterns.is_some() {
                taken
            } else {
                known.schema.features()
            };
            known.expanded.extend(
                taken
                    .into_iter()
                    .map(|column| known.schema.fields[column].name.clone()),
            );
        }
    }
    Some(Known::Table(shape))
}

/// Checks a trainer's input.
pub(crate) fn trained(step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
    let input = table(step, "data")
        .and_then(|table| table.columns.as_ref())
        .map(|known| known.schema.clone());
    if input
        .as_ref()
        .is_some_and(|schema| schema.roles.label.is_none())
    {
        let help = "name it with the `label` option of `read`".to_owned();
        problems.push(problem(
            &[],
            "this step needs a label, but its table has none",
            Some(help),
        ));
    }
    Some(Known::Model(ModelShape { input }))
}
