//! `python`: a user's function as a step. It is not sandboxed.

mod call;
mod inspection;
mod leaks;
mod options;
mod result;

use millrace_contract::{
    Caching, Failure, Flow, Output, Port, PortKind, Powers, Problem, StepKind, StepPreview,
};
use millrace_interpreter::Frame;
use millrace_table::{Command, Function, Table};

pub(crate) use self::inspection::inspect;
use self::{
    call::{Call, Labels, Returned},
    options::Options,
};
use crate::{
    job::Job,
    lineage,
    shape::{self, Known},
    split_column,
    step::{Step, options_schema},
};

pub(super) struct Python;

impl Step for Python {
    fn kind(&self) -> StepKind {
        let summary = "Calls a Python function with its inputs as frames, outside the sandbox.";
        let ports = vec![Port::new("data", Flow::Table, PortKind::Optional)];
        StepKind {
            caching: Caching::AfterFingerprint,
            powers: Powers {
                runs_command: true,
                runs_python: true,
                any_ports: true,
                function_options: &["function"],
                ..Powers::default()
            },
            input_files: vec!["inputs".to_owned()],
            ..StepKind::new(summary, "1", options_schema::<Options>(), ports, Flow::Any)
        }
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        let options: Options = shape::options(step)?;
        problems.extend(options.file_and_name().err());
        None
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let options: Options = job.options()?;
        let call = Call::new(job, &options)?;
        let mut returned = call.make(Labels::True)?;
        let mut output = Output {
            code: returned.used.take(),
            ..Output::default()
        };
        for (name, value) in &returned.metrics {
            output.set_metric(name, value.unwrap_or(f64::NAN));
        }
        if let Some(frame) = returned.frame.take() {
            let table = table_of(&call, &returned, frame, &mut output.warnings)?;
            let columns = table.schema().fields.len();
            job.info(format!("made {} rows of {columns} columns", table.rows()));
            output.artifact = Some(table.artifact());
        }
        Ok(output)
    }
}

/// The function's frame, with its inputs' roles, split and history.
fn table_of(
    call: &Call<'_>,
    returned: &Returned,
    frame: Frame,
    warnings: &mut Vec<String>,
) -> Result<Table, Failure> {
    let mut made = result::store(call, frame)?;
    let inputs = lineage::main_first(call.tables());
    if let Some(main) = inputs.first() {
        made = split_column::restore(main, made)?;
        if inputs.len() == 1 && lineage::is_unchanged(main, &made)? {
            return Table::open(call.job.context.blobs(), main.artifact().digest);
        }
    }
    let (made, comparison) = lineage::compare(&inputs, made, &call.subject)?;
    let mut function = Function {
        name: call.options.function.clone(),
        added: lineage::added_features(&inputs, &made),
        saw_label: call.sees_label(),
        uses_label: call.options.uses_label,
        leaked: Vec::new(),
    };
    if function.saw_label && !function.uses_label {
        let suspects = [&function.added[..], &comparison.changed[..]].concat();
        function.leaked = leaks::find(call, &made, suspects, warnings)?;
    }
    let step = call.job.context.step_name().unwrap_or("python");
    let command = Command {
        function: Some(function),
        ..comparison.command(step, call.digest(returned))
    };
    warnings.extend(lineage::leak_of(&command));
    lineage::record(&inputs, made, command)
}
