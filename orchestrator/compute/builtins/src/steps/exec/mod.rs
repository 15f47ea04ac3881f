//! `exec`: any command as a step. It is not sandboxed.

mod checkpoint;
mod input;
mod options;
mod process;
mod results;

use std::{fs, path::PathBuf, process::Command};

use millrace_contract::{Caching, Failure, Flow, Output, Port, PortKind, Powers, StepKind};

use self::{checkpoint::CheckpointFolder, options::Options};
use crate::{
    environment,
    job::Job,
    step::{Step, options_schema},
};

pub(super) struct Exec;

impl Step for Exec {
    fn kind(&self) -> StepKind {
        let summary = "Runs a command, outside the sandbox.";
        let ports = vec![Port::new("data", Flow::Any, PortKind::Optional)];
        StepKind {
            caching: Caching::OnRequest,
            spreads: true,
            powers: Powers {
                runs_command: true,
                code_options: &["command"],
                text_options: &["command", "env"],
                ..Powers::default()
            },
            input_files: vec!["inputs".to_owned()],
            ..StepKind::new(summary, "1", options_schema::<Options>(), ports, Flow::Any)
        }
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        environment::require_leave(job)?;
        let options: Options = job.options()?;
        let [program, arguments @ ..] = &options.words()[..] else {
            return Err(Failure::bad_input("`command` is empty"));
        };
        let context = &**job.context;
        let scratch = context.scratch()?;
        let output = new_folder(scratch.join("output"))?;
        let checkpoint = new_folder(scratch.join("checkpoint"))?;

        let mut command = Command::new(program);
        for name in millrace_interpreter::installer_variables() {
            command.env_remove(name);
        }
        command
            .args(arguments)
            .current_dir(context.resolve(".")?)
            .envs(environment::about_the_attempt(context))
            .envs(options.env.iter().map(|(name, it)| (name, it.to_string())))
            .env("MILLRACE_OUTPUT", &output)
            .env("MILLRACE_CHECKPOINT", &checkpoint);
        let mut checkpoint = CheckpointFolder::restore(checkpoint, context)?;
        command.envs(environment::secrets(job)?);
        let input = input::add(job, &scratch, &mut command)?;

        if context.rendezvous().is_some_and(|gang| gang.rank > 0) {
            // Only rank 0's output and checkpoint count.
            process::run(command, context, || {})?;
            return Ok(Output::default());
        }
        process::run(command, context, || checkpoint.save_if_due())
            .and_then(|()| results::collect(job, &options, input.as_ref(), &output))
            .inspect_err(|_| checkpoint.save())
    }
}

fn new_folder(path: PathBuf) -> Result<PathBuf, Failure> {
    fs::create_dir_all(&path)
        .map_err(|error| Failure::io(format_args!("make {}", path.display()), &error))?;
    Ok(path)
}
