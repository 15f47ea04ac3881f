//! The [`Engine`]: all live runs and executors, and what a server may tell it in a turn.

mod fleet;
mod launch;
mod pools;
mod start;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    mem,
    sync::Arc,
};

use jiff::Timestamp;
use millrace_contract::Output;
use millrace_pipeline::{
    ids::{AttemptId, ExecutorId, RunId},
    run_limits::size_of,
};

pub use self::pools::Pool;
use crate::{
    Answer, Changes, Executor, JsonRequest, LaunchPolicy, LongJson, Question, Report, Run,
    RunState, TaskAt, TaskRef, budget::Budget,
};

/// It stays in memory between turns, so a result costs the same in a run of 10 tasks or 10,000, and
/// finished runs are never read.
#[derive(Default)]
pub struct Engine {
    pub(crate) runs: BTreeMap<RunId, Run>,
    pub(crate) executors: BTreeMap<ExecutorId, Executor>,
    attempts: HashMap<AttemptId, TaskRef>,
    /// The limits that have been set, by name.
    pub(crate) pools: BTreeMap<String, u32>,
    /// As of the last [`Engine::launch`], for saying why a task waits.
    launch_policy: Option<LaunchPolicy>,
    /// Runs with something to store or still to be advanced.
    touched: BTreeSet<RunId>,
    /// Executors that joined, changed or left.
    touched_executors: BTreeSet<ExecutorId>,
    touched_pools: BTreeMap<String, Option<u32>>,
    budget: Budget,
    json_requests: Vec<JsonRequest>,
}

impl Engine {
    /// An engine in the state that was stored. Tasks that run on no listed executor must not be
    /// among them.
    pub fn restore(
        runs: impl IntoIterator<Item = Run>,
        executors: impl IntoIterator<Item = Executor>,
    ) -> Self {
        let mut engine = Self::default();
        for executor in executors {
            engine.executors.insert(executor.id, executor.emptied());
        }
        for run in runs {
            let id = run.spec.id;
            for (at, attempt, executor) in run.running() {
                engine.attempts.insert(attempt, TaskRef { run: id, at });
                if let Some(executor) = engine.executors.get_mut(&executor) {
                    executor.take(attempt, run.needs(at));
                }
            }
            engine.runs.insert(id, run);
        }
        engine
    }

    /// Sets how much [`Engine::advance`] may do in a turn, in bytes to hash and to store.
    pub fn with_budget(self, bytes: usize) -> Self {
        let budget = Budget::new(bytes);
        Self { budget, ..self }
    }

    /// Gives up the runs, to be brought up to date and [restored](Engine::restore).
    pub fn into_runs(self) -> BTreeMap<RunId, Run> {
        self.runs
    }

    pub fn run(&self, id: RunId) -> Option<&Run> {
        self.runs.get(&id)
    }

    pub fn runs(&self) -> impl ExactSizeIterator<Item = &Run> {
        self.runs.values()
    }

    pub fn executor_count(&self) -> usize {
        self.executors.len()
    }

    pub fn executors(&self) -> impl Iterator<Item = &Executor> {
        self.executors.values()
    }

    pub fn executor(&self, id: ExecutorId) -> Option<&Executor> {
        self.executors.get(&id)
    }

    /// The run and task of an attempt that is still live.
    pub fn attempt(&self, id: AttemptId) -> Option<(&Run, TaskAt)> {
        let task = self.attempts.get(&id)?;
        Some((self.runs.get(&task.run)?, task.at))
    }

    /// Takes on a run from [`Run::new`], [`Run::fork`] or [`Run::retry`].
    pub fn admit(&mut self, run: Run) {
        self.make_room_for_gangs(&run);
        self.touched.insert(run.spec.id);
        self.runs.insert(run.spec.id, run);
    }

    /// Stops a run. It ends as `cancelled` once its executors have confirmed that its work is dead.
    pub fn cancel(&mut self, id: RunId, now: Timestamp) {
        if let Some(run) = self.touch(id) {
            run.wind_down(RunState::Cancelled, now);
        }
    }

    /// Accepts an attempt's result, unless `from` does not hold that attempt: because the result
    /// was accepted before, or because its lease has ended.
    pub fn finish(&mut self, from: ExecutorId, report: Report, now: Timestamp) -> bool {
        let Some(executor) = self.executors.get_mut(&from) else {
            return false;
        };
        if !executor.release(report.attempt) {
            return false;
        }
        let name = executor.spec.name.clone();
        let task = self.attempts.remove(&report.attempt);
        let task = task.expect("a held attempt is indexed");
        let run = self.runs.get_mut(&task.run).expect("it has an attempt");
        self.touched.insert(task.run);
        let largest_memory = |run: &Run| run.largest_memory(task.at, self.executors.values());
        run.finish(task.at, report, &name, largest_memory, now);
        true
    }

    /// Does what follows from what has happened and from the time, as far as the turn's budget
    /// goes. Answer each question and call again, until there are none. Then
    /// [`Engine::has_backlog`] says whether anything is left.
    pub fn advance(&mut self, now: Timestamp) -> Vec<(TaskRef, Question)> {
        let mut questions = Vec::new();
        loop {
            for id in self.runs_to_advance(now) {
                let run = self.runs.get_mut(&id).expect("it was just found");
                let was_reopening = run.status.reopening;
                let asked = run.advance(now, &mut self.budget).into_iter();
                questions.extend(asked.map(|(at, question)| (TaskRef { run: id, at }, question)));
                self.json_requests.append(&mut run.json_requests);
                // Storing a run that has not changed would have other servers do the same, for
                // ever.
                if was_reopening || !run.unsaved.is_empty() {
                    self.touched.insert(id);
                }
            }
            if !self.release_queued_runs() {
                return questions;
            }
        }
    }

    /// Whether another turn would find work that the last had no budget for.
    pub fn has_backlog(&self) -> bool {
        self.runs.values().any(|run| run.backlog() > 0)
    }

    /// Answers [`Question::Cached`] with a result. A turn takes only so much, and asks for the rest
    /// again.
    pub fn answer_from_cache(&mut self, task: TaskRef, output: Arc<Output>, now: Timestamp) {
        if self.budget.try_spend_on_hit(size_of(&output)) {
            self.answer(task, Ok(Some(output)), now);
        } else {
            self.postpone(task);
        }
    }

    /// Has a task ask its question again in a later turn.
    pub fn postpone(&mut self, task: TaskRef) {
        if let Some(run) = self.runs.get_mut(&task.run) {
            run.index.admitting.insert(task.at);
            self.budget.spend(usize::MAX);
        }
    }

    pub fn answer(&mut self, task: TaskRef, answer: Answer, now: Timestamp) {
        if let Some(run) = self.touch(task.run) {
            run.answer(task.at, answer, now);
        }
    }

    /// The long JSON that has been asked for since the last call. A restored engine asks again.
    pub fn take_json_requests(&mut self) -> Vec<JsonRequest> {
        mem::take(&mut self.json_requests)
    }

    /// Safe to repeat.
    pub fn supply_json(&mut self, request: &JsonRequest, json: LongJson) {
        if let Some(run) = self.runs.get_mut(&request.run) {
            run.supply_json(request.step, json);
        }
    }

    /// When [`Engine::advance`] next has something to do though nothing has happened.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.runs.values().filter_map(Run::next_retry).min()
    }

    /// What to store, which ends the turn. Runs that have ended leave the engine with it.
    pub fn take_changes(&mut self) -> Changes {
        self.budget.renew();
        let mut changes = Changes {
            pools: mem::take(&mut self.touched_pools),
            ..Changes::default()
        };
        for id in mem::take(&mut self.touched) {
            let Some(run) = self.runs.get_mut(&id) else {
                continue;
            };
            for executor in mem::take(&mut run.unsaved.dismissed) {
                self.executors.remove(&executor);
                self.touched_executors.insert(executor);
            }
            changes.runs.push(run.take_changes());
            if run.status.state.has_ended() {
                self.runs.remove(&id);
            }
        }
        for id in mem::take(&mut self.touched_executors) {
            match self.executors.get(&id) {
                Some(executor) => changes.executors.push(executor.emptied()),
                None => changes.revoked.push(id),
            }
        }
        changes
    }

    /// Those with the least to do come first, so that a large run never keeps a small one waiting.
    fn runs_to_advance(&self, now: Timestamp) -> Vec<RunId> {
        let is_due =
            |run: &&Run| run.backlog() > 0 || run.next_retry().is_some_and(|time| time <= now);
        let touched = self.touched.iter().filter_map(|id| self.runs.get(id));
        let runs = self.runs.values().filter(is_due).chain(touched);
        let ordered: BTreeSet<(usize, RunId)> =
            runs.map(|run| (run.backlog(), run.spec.id)).collect();
        ordered.into_iter().map(|(_, id)| id).collect()
    }

    /// A run that has not ended, to be changed and stored.
    pub(crate) fn touch(&mut self, id: RunId) -> Option<&mut Run> {
        let run = self.runs.get_mut(&id);
        let run = run.filter(|run| !run.status.state.has_ended())?;
        self.touched.insert(id);
        Some(run)
    }

    /// Starts the oldest held run of each queue that has none going. Returns whether it started
    /// any.
    fn release_queued_runs(&mut self) -> bool {
        let mut firsts: BTreeMap<&str, &Run> = BTreeMap::new();
        let order = |run: &Run| (run.status.held, run.spec.created_at, run.spec.scheduled_for);
        for run in self.runs.values() {
            if let Some(queue) = &run.spec.queue
                && !run.status.state.has_ended()
            {
                let first = firsts.entry(queue).or_insert(run);
                if order(run) < order(first) {
                    *first = run;
                }
            }
        }
        let held = firsts.values().filter(|run| run.status.held);
        let released: Vec<RunId> = held.map(|run| run.spec.id).collect();
        for &id in &released {
            if let Some(run) = self.touch(id) {
                run.status.held = false;
            }
        }
        !released.is_empty()
    }
}
