//! A search's trials: when they get their options, and what they have found.
//!
//! All its tasks exist from the start. A wave of them is proposed once all before it have ended,
//! so no trial depends on how many ran at once, or on which ended first.

use std::{collections::HashMap, ops::Range, sync::Arc};

use jiff::Timestamp;
use millrace_contract::{Failure, Metrics, Output, ToBeat};
use millrace_pipeline::{goal::Goal, plan::StepIndex, run_limits::size_of, search::Search};

use super::Run;
use crate::{
    Task, TaskAt, TaskState,
    budget::{Budget, ROW},
    search::{self, Space, Trial},
};

/// What it costs to propose one trial.
const PROPOSAL: usize = 512 * ROW;

/// One trial of a search, with its metric.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    pub item: usize,
    /// The mean over the seeds of its split, if they are swept.
    pub value: f64,
}

/// A step searches apart for each task of an earlier sweep. Only the seeds of a split share their
/// trials, which are then judged by their mean.
struct Study {
    step: StepIndex,
    /// For each seed, the item of its first trial.
    starts: Vec<usize>,
}

impl Study {
    fn tasks(&self, trial: usize) -> impl Iterator<Item = TaskAt> + '_ {
        let starts = self.starts.iter();
        starts.map(move |start| TaskAt::new(self.step, start + trial))
    }

    fn first_task(&self, trial: usize) -> TaskAt {
        TaskAt::new(self.step, self.starts[0] + trial)
    }
}

impl Run {
    /// The score of each of a search's trials that has one. Of several studies, it is the best.
    pub fn scores(&self, step: StepIndex) -> Vec<Option<Score>> {
        let Some(search) = &self.step(step).search else {
            return Vec::new();
        };
        let goal = &search.goal;
        let studies = self.studies(step, search);
        let best = |trial| {
            let scores = studies.iter().filter_map(|it| self.score(it, trial, goal));
            scores.min_by(|a, b| goal.loss(a.value).total_cmp(&goal.loss(b.value)))
        };
        (0..search.trials).map(best).collect()
    }

    /// Proposes the next wave of one of the step's studies, if any is ready for that.
    pub(super) fn propose(&mut self, step: StepIndex, now: Timestamp, budget: &mut Budget) {
        let spec = self.spec.clone();
        let planned = &spec.plan.steps[step];
        let (Some(search), None) = (&planned.search, self.status.ending) else {
            return;
        };
        let mut studies = self.studies(step, search).into_iter();
        let ready = studies.find_map(|study| Some((self.next_wave(&study, search)?, study)));
        let Some((wave, study)) = ready else { return };
        // Another study may be ready too.
        self.index.due.insert(step);

        let mut earlier = (0..wave.start).flat_map(|trial| study.tasks(trial));
        if wave.start > 0 && earlier.all(|at| self.task(at).result().is_none()) {
            budget.spend(2 * ROW * study.starts.len() * (search.trials - wave.start));
            return self.call_off(&study, wave.start..search.trials, now);
        }
        budget.spend(PROPOSAL * wave.len());
        let earlier = Vec::from_iter((0..wave.start).map(|trial| Trial {
            options: &self.task(study.first_task(trial)).swept,
            loss: (self.score(&study, trial, &search.goal)).map(|it| search.goal.loss(it.value)),
        }));
        let space = Space::of(&planned.sweep);
        let proposals = search::propose(&space, search.seed, &earlier, wave.clone());
        for &start in &study.starts {
            let to_beat = to_beat(search, &self.tasks(step)[start..start + wave.start]);
            for (trial, options) in (wave.start..search.trials).zip(&proposals) {
                let at = TaskAt::new(step, start + trial);
                self.status.bytes += size_of(options);
                let task = self.task_mut(at);
                task.swept = options.clone();
                task.to_beat = to_beat.clone().map(Box::new);
                self.move_on(at, TaskState::Admitting, now, budget);
            }
        }
    }

    /// Whether the task is a search's, and has no options yet.
    pub(super) fn lacks_proposal(&self, at: TaskAt) -> bool {
        self.step(at.step).search.is_some() && self.task(at).swept.is_empty()
    }

    /// Refuses a result that cannot steer its search. Any other has had a part in choosing.
    pub(super) fn check_trial(&self, at: TaskAt, output: &mut Arc<Output>) -> Result<(), Failure> {
        let Some(search) = &self.step(at.step).search else {
            return Ok(());
        };
        search.goal.require_metric(output)?;
        search.goal.require_held_out(output)?;
        if let Some(measured) = &mut Arc::make_mut(output).measured {
            measured.chose = true;
        }
        Ok(())
    }

    fn studies(&self, step: StepIndex, search: &Search) -> Vec<Study> {
        let mut studies = Vec::new();
        let mut positions = HashMap::new();
        for start in (0..self.tasks(step).len()).step_by(search.trials) {
            let origin = &self.tasks(step)[start].origin;
            let (setting, _) = self.labels_and_seeds(&origin[..origin.len() - 1]);
            let position = *positions.entry(setting).or_insert(studies.len());
            if position == studies.len() {
                let starts = Vec::new();
                studies.push(Study { step, starts });
            }
            studies[position].starts.push(start);
        }
        studies
    }

    /// It is whole even where the search ends within it, so that a longer search proposes the same.
    fn next_wave(&self, study: &Study, search: &Search) -> Option<Range<usize>> {
        let state = |at| self.task(at).state;
        let mut trials = 0..search.trials;
        let first =
            trials.find(|&trial| state(study.first_task(trial)) == TaskState::Unproposed)?;
        let mut earlier = (0..first).rev().flat_map(|trial| study.tasks(trial));
        let is_ready = earlier.all(|at| state(at).has_ended());
        is_ready.then(|| first..search.end_of_wave(first))
    }

    fn score(&self, study: &Study, trial: usize, goal: &Goal) -> Option<Score> {
        let values = study
            .tasks(trial)
            .map(|at| goal.value(self.task(at).result()?));
        Some(Score {
            item: study.first_task(trial).item,
            value: values.sum::<Option<f64>>()? / study.starts.len() as f64,
        })
    }

    /// The first wave is spread over the whole space. If all of it failed, the options are hardly
    /// the cause.
    fn call_off(&mut self, study: &Study, trials: Range<usize>, now: Timestamp) {
        let failure = Failure::bad_input(format!(
            "not tried, since the first {} trials all failed",
            trials.start
        ));
        for at in trials.flat_map(|trial| study.tasks(trial)) {
            self.fail_without_attempt(at, failure.clone(), TaskState::Failed, now);
        }
    }
}

/// What the best quarter of the `earlier` trials reached. A trial that could join them is then seen
/// through, so the search knows exactly how good each of its leaders is.
fn to_beat(search: &Search, earlier: &[Task]) -> Option<ToBeat> {
    if !search.stops_early {
        return None;
    }
    let goal = &search.goal;
    let results = earlier.iter().filter_map(Task::result);
    let measured = results.clone().filter_map(|it| it.measured.as_deref());
    let in_fold = |fold: usize| {
        let folds = measured.clone().filter_map(|it| it.folds.get(fold));
        upper_quartile(goal, folds.map(|fold| &fold.metrics))
    };
    Some(ToBeat {
        metric: goal.metric.clone(),
        maximize: goal.maximize,
        value: upper_quartile(goal, results.map(|output| &output.metrics))?,
        by_fold: (0..).map_while(in_fold).collect(),
    })
}

fn upper_quartile<'a>(goal: &Goal, trials: impl Iterator<Item = &'a Metrics>) -> Option<f64> {
    let mut values = Vec::from_iter(trials.filter_map(|metrics| *metrics.get(&goal.metric)?));
    values.sort_by(|&a, &b| goal.loss(a).total_cmp(&goal.loss(b)));
    values.get(values.len() / 4).copied()
}
