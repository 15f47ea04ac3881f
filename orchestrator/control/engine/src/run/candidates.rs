//! What a step that chooses is told of the trials that it gathers.

use std::collections::BTreeSet;

use millrace_pipeline::{
    plan::{EdgeKind, StepIndex},
    server_steps::Candidate,
};

use super::Run;
use crate::TaskAt;

impl Run {
    pub(super) fn candidates(&self, chooser: TaskAt) -> Vec<Candidate<'_>> {
        let edges = &self.step(chooser.step).inputs;
        let sources = self.sources(chooser);
        let gathered = sources.filter(|&(edge, _)| edges[edge].kind == EdgeKind::Gather);
        gathered.filter_map(|(_, at)| self.as_trial(at)).collect()
    }

    fn as_trial(&self, at: TaskAt) -> Option<Candidate<'_>> {
        let task = self.task(at);
        let (options, seeds) = self.labels_and_seeds(&task.origin);
        let source = self.graph.row_sources[at.step];
        let in_source = task.origin.iter().find(|origin| origin.step == source);
        Some(Candidate {
            step: &self.step(at.step).name,
            options,
            seeds,
            source: &self.step(source).name,
            source_options: self.labels_and_seeds(in_source.copied().as_slice()).0,
            output: task.output.as_deref()?,
        })
    }

    /// How many trials failed in the steps that `chooser` gathers, or in those that they run once
    /// for each task of.
    pub(super) fn lost_trials(&self, chooser: StepIndex) -> usize {
        let edges = self.step(chooser).inputs.iter();
        let gathered = edges.filter(|edge| edge.kind == EdgeKind::Gather);
        let mut feeding = BTreeSet::from_iter(gathered.map(|edge| edge.from));
        let mut lost = 0;
        while let Some(step) = feeding.pop_last() {
            let tasks = self.tasks(step).iter();
            lost += tasks.filter(|task| task.result().is_none()).count();
            for edge in &self.step(step).inputs {
                if edge.kind.fans_out() && self.is_fanned(edge.from) {
                    feeding.insert(edge.from);
                }
            }
        }
        lost
    }
}
