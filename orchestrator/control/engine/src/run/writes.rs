//! Keeps a task from replacing another's file, or the run's own input, where the plan alone could
//! not tell: a sweep may take its paths from another step, and a condition may leave one writer of
//! two.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Component, Path, PathBuf},
};

use millrace_pipeline::plan::{Files, StepIndex, paths_in};

use super::Run;
use crate::Expansion;

const ADVICE: &str = "give each a path of its own";

impl Run {
    /// Refuses the tasks that `step` is about to get, if one would write another task's path.
    pub(super) fn check_writes(&self, step: StepIndex, tasks: &Expansion) -> Result<(), String> {
        let options = self.step(step).output_files();
        let mut paths = Vec::from_iter(paths_in(&self.step(step).options, options));
        for option in options {
            paths.extend(tasks.values(option).iter().filter_map(|it| it.as_str()));
        }
        if paths.is_empty() || tasks.count() == 0 {
            return Ok(());
        }

        let mut places = HashSet::new();
        let mut repeated = paths.iter().find(|it| !places.insert(self.normalise(it)));
        if tasks.count() > paths.len() {
            repeated = repeated.or(paths.first());
        }
        if let Some(path) = repeated {
            return Err(format!(
                "several of its tasks would write `{path}`; {ADVICE}"
            ));
        }
        let users = &self.graph.file_users;
        let rivals = if users.open_writers.contains(&step) {
            &users.writers
        } else {
            &users.open_writers
        };
        for &rival in rivals {
            let mut theirs = self.paths_of_tasks(rival, self.step(rival).output_files());
            if let Some(path) = theirs.find(|it| places.contains(&self.normalise(it)))
                && !self.spec.plan.follows(step, rival)
            {
                let rival = &self.step(rival).name;
                return Err(format!("step `{rival}` writes `{path}` too; {ADVICE}"));
            }
        }
        Ok(())
    }

    /// The paths and globs that the run reads, and that `step` may yet turn out to write into.
    pub(super) fn spared_by(&self, step: StepIndex) -> Vec<String> {
        let options = self.step(step).output_files();
        if options.is_empty() {
            return Vec::new();
        }
        let readers = if self.step(step).sweeps_from_a_step(options) {
            &self.graph.file_users.readers
        } else {
            &self.graph.file_users.open_readers
        };
        let mut spared = BTreeSet::new();
        for &reader in readers {
            if !self.spec.plan.follows(reader, step) {
                spared.extend(self.step(reader).listed_reads());
                spared.extend(self.paths_of_tasks(reader, self.step(reader).input_files()));
            }
        }
        spared.retain(|path| self.spec.files.uploads(path).is_none());
        spared.into_iter().map(str::to_owned).collect()
    }

    /// What the tasks that a step has so far name in `options`.
    fn paths_of_tasks<'a>(
        &'a self,
        step: StepIndex,
        options: &'a [String],
    ) -> impl Iterator<Item = &'a str> {
        let tasks = self.tasks(step);
        let fixed = (!tasks.is_empty()).then_some(&self.step(step).options);
        let all = fixed
            .into_iter()
            .chain(tasks.iter().map(|task| &task.swept));
        all.flat_map(|given| paths_in(given, options))
    }

    /// The same for all the spellings of a path, as far as that can be told without a disk.
    fn normalise(&self, path: &str) -> PathBuf {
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
