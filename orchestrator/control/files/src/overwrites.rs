//! Finds, before a run, the steps that would replace a file which it reads or which another task
//! writes.
//!
//! Paths that only the run will know are left to the engine and the worker.

use std::collections::HashMap;

use millrace_artifacts::{DataRoot, Footprints, Purpose, delta, is_cloud_url, location};
use millrace_contract::Failure;
use millrace_pipeline::{
    file::StepProblem,
    plan::{AxisValues, Files, Plan, Step, StepIndex},
};

use crate::inputs::purpose;

/// `root` is where the run's paths lead. Blocks.
pub fn check<'a>(plan: &'a Plan, files: &Files, root: Option<&DataRoot>) -> Vec<StepProblem<'a>> {
    let mut writes = Vec::new();
    for (index, step) in plan.steps.iter().enumerate() {
        writes.extend(step.listed_writes().map(|path| (index, path)));
    }
    if writes.is_empty() {
        return Vec::new();
    }
    // What is kept for the submitter replaces nothing here. The submitter's command checks its own
    // disk.
    let downloads = matches!(files, Files::Server { download: true, .. });
    let mut in_place = writes.clone();
    in_place.retain(|(_, path)| !downloads || is_cloud_url(path));

    let mut problems = replaced_inputs(plan, &in_place, files, root);
    problems.extend(repeated_steps(plan));
    let written_root = if downloads { None } else { root };
    problems.extend(shared_paths(plan, &writes, written_root));
    problems
}

/// Refuses a write to `path` if one of an attempt's `spared` paths takes it, or if it would damage
/// a Delta table. Blocks.
pub fn check_spared(path: &str, spared: &[String], root: Option<&DataRoot>) -> Result<(), Failure> {
    let mut footprints = Footprints::new(root);
    for read in spared {
        footprints.add(read, Purpose::Table, read);
    }
    match footprints.taking(path).first() {
        None if is_in_delta_table(path, root) => Err(Failure::bad_input(format!(
            "`{path}` is among the files of a Delta table, which only its log may change; write \
             to a path outside the table's folder"
        ))),
        None => Ok(()),
        Some(read) => Err(Failure::bad_input(format!(
            "the run reads `{path}` as `{read}`; write to a path that it does not read"
        ))),
    }
}

/// In a bucket, only the log is known by its name.
fn is_in_delta_table(path: &str, root: Option<&DataRoot>) -> bool {
    let target = location(root, path);
    if target.iter().any(|level| level == delta::LOG) {
        return true;
    }
    let is_here = root.is_some() && !is_cloud_url(path);
    let is_data = target.extension().is_some_and(|it| it == "parquet");
    let mut folders = target.ancestors();
    is_here && is_data && folders.any(|folder| folder.join(delta::LOG).is_dir())
}

/// A step that comes after the write means to read what was written.
fn replaced_inputs<'a>(
    plan: &'a Plan,
    writes: &[(StepIndex, &str)],
    files: &Files,
    root: Option<&DataRoot>,
) -> Vec<StepProblem<'a>> {
    let mut footprints = Footprints::new(root);
    for (index, step) in plan.steps.iter().enumerate() {
        let Some(work) = step.work() else { continue };
        for path in step.listed_reads() {
            if files.uploads(path).is_none() {
                footprints.add(path, purpose(work.runs_command), (index, path));
            }
        }
    }
    let mut problems = Vec::new();
    for &(writer, written) in writes {
        let mut readers = footprints.taking(written).into_iter();
        if let Some((reader, read)) = readers.find(|(reader, _)| !plan.follows(*reader, writer)) {
            let writer = &plan.steps[writer].name;
            let reader = &plan.steps[*reader].name;
            problems.push(StepProblem {
                step: writer,
                message: format!(
                    "step `{writer}` would write `{written}`, which step `{reader}` reads as \
                     `{read}`"
                ),
                help: "write to a path that the pipeline does not read",
            });
        }
    }
    problems
}

/// The steps that would write each of their paths once for every task of some sweep.
fn repeated_steps(plan: &Plan) -> Vec<StepProblem<'_>> {
    let mut has_many_tasks = Vec::new();
    let mut problems = Vec::new();
    for step in &plan.steps {
        let name = &step.name;
        let mut edges = step.inputs.iter();
        let is_fanned = edges.any(|it| it.kind.fans_out() && has_many_tasks[it.from]);
        has_many_tasks.push(is_fanned || varied_options(step).next().is_some());
        let (Some(work), Some(path)) = (step.work(), step.listed_writes().next()) else {
            continue;
        };
        if is_fanned || varied_options(step).any(|option| !work.output_files.contains(option)) {
            problems.push(StepProblem {
                step: name,
                message: format!(
                    "step `{name}` runs once for each task of a sweep, and each \
                    would write `{path}`"
                ),
                help: "choose one task with `pick_best`, give each its own steps, or save them \
                    with `millrace export --item`",
            });
        }
    }
    problems
}

fn varied_options(step: &Step) -> impl Iterator<Item = &String> {
    step.sweep
        .iter()
        .filter(|axis| match &axis.values {
            AxisValues::List(values) => values.len() > 1,
            AxisValues::Interval(_) => true,
            AxisValues::From(_) => false,
        })
        .map(|axis| &axis.option)
}

/// A step that comes after another means to replace its file.
fn shared_paths<'a>(
    plan: &'a Plan,
    writes: &[(StepIndex, &str)],
    root: Option<&DataRoot>,
) -> Vec<StepProblem<'a>> {
    let optional = plan.optional_steps();
    let mut last_writes = HashMap::new();
    let mut problems = Vec::new();
    for &(step, path) in writes {
        let Some((rival, rivals_path)) = last_writes.insert(location(root, path), (step, path))
        else {
            continue;
        };
        // Conditions may let only one of them run. The engine will see, but it knows paths only by
        // their spelling.
        let is_for_the_engine = step != rival
            && (optional.contains(&step) || optional.contains(&rival))
            && location(None, path) == location(None, rivals_path);
        if plan.follows(step, rival) || is_for_the_engine {
            continue;
        }
        let name = &plan.steps[step].name;
        let writers = match step == rival {
            true => format!("two tasks of step `{name}`"),
            false => format!("steps `{}` and `{name}`", plan.steps[rival].name),
        };
        problems.push(StepProblem {
            step: name,
            message: format!("{writers} would both write `{path}`"),
            help: "give each a path of its own",
        });
    }
    problems
}
