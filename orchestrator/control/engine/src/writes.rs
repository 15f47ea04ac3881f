//! Keeps a task from replacing another's file, or the run's own input, where the plan alone could not tell: a
//! sweep may take its paths from another step, and a condition may leave one writer of two.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Component, Path, PathBuf},
};

use super::{Run, sweep::Expansion};
use millrace_pipeline::plan::{AxisValues, Files, Plan, Step, StepIndex, paths_in};

/// The steps of a plan that touch users' files.
#[derive(Clone, Default)]
pub(crate) struct FileUsers {
    readers: Vec<StepIndex>,
    /// Their paths come from another step.
    open_readers: Vec<StepIndex>,
    writers: Vec<StepIndex>,
    /// Their paths come from another step, or a condition may skip them.
    open_writers: BTreeSet<StepIndex>,
}

impl FileUsers {
    pub(crate) fn of(plan: &Plan) -> Self {
        let optional = plan.optional_steps();
        let mut users = Self::default();
        for (index, step) in plan.steps.iter().enumerate() {
            let Some(work) = step.work() else { continue };
            users
                .readers
                .extend((!work.input_files.is_empty()).then_some(index));
            users
                .open_readers
                .extend(has_open_paths(step, &work.input_files).then_some(index));
            if !work.output_files.is_empty() {
                users.writers.push(index);
                let is_open = optional.contains(&index) || has_open_paths(step, &work.output_files);
                users.open_writers.extend(is_open.then_some(index));
            }
        }
        users
    }
}

impl Run {
    /// Refuses the tasks that `step` is about to get, if one would write another task's path.
    pub(crate) fn check_writes(
        &self,
        step: StepIndex,
        expansion: &Expansion,
    ) -> Result<(), String> {
        let plan = &self.spec.plan;
        let Some(work) = plan.steps[step].work().filter(|_| expansion.count() > 0) else {
            return Ok(());
        };
        let fixed = paths_in(&plan.steps[step].options, &work.output_files);
        let swept = work
            .output_files
            .iter()
            .flat_map(|option| expansion.values(option));
        let paths: Vec<&str> = fixed
            .chain(swept.filter_map(|path| path.as_str()))
            .collect();
        let Some(first) = paths.first() else {
            return Ok(());
        };

        let mut places = HashSet::new();
        let repeated = paths
            .iter()
            .find(|path| !places.insert(self.place_of(path)));
        if let Some(path) = repeated.or((expansion.count() > paths.len()).then_some(first)) {
            return Err(format!(
                "several of its tasks would write `{path}`; give each a path of its own"
            ));
        }
        let FileUsers {
            writers,
            open_writers,
            ..
        } = &self.graph.file_users;
        let rivals = if open_writers.contains(&step) {
            writers.clone()
        } else {
            open_writers.iter().copied().collect()
        };
        for rival in rivals {
            let Some(work) = plan.steps[rival].work() else {
                continue;
            };
            let shared = self
                .paths_of_tasks(rival, &work.output_files)
                .find(|it| places.contains(&self.place_of(it)));
            if let Some(path) = shared.filter(|_| !plan.follows(step, rival)) {
                let rival = &plan.steps[rival].name;
                return Err(format!(
                    "step `{rival}` writes `{path}` too; give each a path of its own"
                ));
            }
        }
        Ok(())
    }

    /// The paths and globs that the run reads, and that `step` may yet turn out to write into.
    pub(crate) fn spared_by(&self, step: StepIndex) -> Vec<String> {
        let plan = &self.spec.plan;
        let Some(work) = plan.steps[step]
            .work()
            .filter(|work| !work.output_files.is_empty())
        else {
            return Vec::new();
        };
        let users = &self.graph.file_users;
        let is_open = has_open_paths(&plan.steps[step], &work.output_files);
        let readers = if is_open {
            &users.readers
        } else {
            &users.open_readers
        };
        let mut spared = BTreeSet::new();
        for &reader in readers
            .iter()
            .filter(|&&reader| !plan.follows(reader, step))
        {
            let Some(work) = plan.steps[reader].work() else {
                continue;
            };
            spared.extend(
                plan.steps[reader]
                    .listed_reads()
                    .chain(self.paths_of_tasks(reader, &work.input_files)),
            );
        }
        spared
            .into_iter()
            .filter(|path| self.spec.files.uploads(path).is_none())
            .map(str::to_owned)
            .collect()
    }

    /// What the tasks that a step has so far name in `options`.
    fn paths_of_tasks<'a>(
        &'a self,
        step: StepIndex,
        options: &'a [String],
    ) -> impl Iterator<Item = &'a str> {
        let tasks = self.tasks(step);
        let fixed = tasks.first().map(|_| &self.spec.plan.steps[step].options);
        fixed
            .into_iter()
            .chain(tasks.iter().map(|task| &task.swept))
            .flat_map(|it| paths_in(it, options))
    }

    /// The same for all the spellings of a path, as far as that can be told without a disk.
    fn place_of(&self, path: &str) -> PathBuf {
        let mut place = match &*self.spec.files {
            Files::Local { base } => PathBuf::from(base),
            Files::Server { .. } => PathBuf::new(),
        };
        for part in Path::new(path).components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if place.file_name().is_some() => drop(place.pop()),
                part => place.push(part),
            }
        }
        place
    }
}

fn has_open_paths(step: &Step, options: &[String]) -> bool {
    step.sweep
        .iter()
        .any(|axis| matches!(axis.values, AxisValues::From(_)) && options.contains(&axis.option))
}
