//! One pass over the ready tasks, which changes nothing and says what should happen.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, BinaryHeap},
    rc::Rc,
};

use millrace_pipeline::{
    ids::{ExecutorId, RunId},
    plan::StepIndex,
};

use super::{
    fit::Terms,
    packing::{Board, Choice, Request, Running},
    queue::{Candidate, START, Standing},
};
use crate::{Engine, Executor, Run, TaskAt, TaskRef};

/// A task that has handed its place back this often keeps it, whatever its priority.
pub(super) const MAX_PREEMPTIONS: u32 = 20;

/// A task that gathers a sweep is placed by this many of its inputs.
const INPUTS_WEIGHED: usize = 64;

#[derive(Default)]
pub(super) struct Decisions {
    pub(super) starts: Vec<(TaskRef, Vec<ExecutorId>)>,
    pub(super) failures: BTreeMap<TaskRef, String>,
    pub(super) victims: Vec<TaskRef>,
    /// If not, arranging the starts may have made room for a task that had none. Then the victims
    /// are to be spared and another round scheduled.
    pub(super) is_final: bool,
}

pub(super) struct Round<'a> {
    engine: &'a Engine,
    /// In the board's order, which is that of their ids.
    executors: Vec<&'a Executor>,
    board: Board,
    choices: BTreeMap<Terms<'a>, Rc<[Choice]>>,
    /// In the board's order.
    booked: Vec<TaskRef>,
    running: Vec<TaskRef>,
    /// Of any running task. Only a higher one can preempt.
    lowest_priority: i32,
    /// The tasks that were given room, now or to come, and what they leave of each limit.
    admitted: BTreeSet<TaskRef>,
    admitted_of_run: BTreeMap<RunId, usize>,
    parallel_places: BTreeMap<(RunId, StepIndex), usize>,
    pool_places: BTreeMap<&'a str, usize>,
    any_lacked_room: bool,
    decisions: Decisions,
}

#[derive(Clone, Copy, PartialEq)]
enum Admission {
    Admitted,
    /// The next task of its step may still get room.
    SkipTask,
    SkipStep,
}

impl<'a> Round<'a> {
    /// This runs in every turn. With no free cpu and nobody to preempt, it looks at no task beyond
    /// each run's first.
    pub(super) fn schedule(engine: &'a Engine) -> Decisions {
        let mut queue = BinaryHeap::new();
        for run in engine.runs().filter(|run| !run.index.ready.is_empty()) {
            queue.extend(run.first_candidate(0, run.running_tasks()).map(Reverse));
        }
        let mut round = Self::new(engine);
        if queue.peek().is_some_and(|next| round.may_preempt(&next.0)) {
            round.add_running_tasks();
        }
        while let Some(Reverse(next)) = queue.pop()
            && (!round.board.is_full() || round.may_preempt(&next))
        {
            queue.extend(round.consider(next).map(Reverse));
        }
        round.finish()
    }

    fn new(engine: &'a Engine) -> Self {
        let mut executors: Vec<_> = engine.executors().collect();
        executors.retain(|it| it.is_open() && !it.spec.dedicated);
        let priorities = executors.iter().filter_map(|it| it.lowest_priority());
        Self {
            engine,
            board: Board::new(executors.iter().map(|it| (it.capacity(), it.free()))),
            lowest_priority: priorities.min().unwrap_or(i32::MAX),
            executors,
            choices: BTreeMap::new(),
            booked: Vec::new(),
            running: Vec::new(),
            admitted: BTreeSet::new(),
            admitted_of_run: BTreeMap::new(),
            parallel_places: BTreeMap::new(),
            pool_places: BTreeMap::new(),
            any_lacked_room: false,
            decisions: Decisions::default(),
        }
    }

    fn may_preempt(&self, candidate: &Candidate) -> bool {
        candidate.priority.0 > self.lowest_priority
    }

    fn add_running_tasks(&mut self) {
        for (&id, run) in &self.engine.runs {
            for &at in &run.index.running {
                let task = run.task(at);
                let needs = run.needs(at);
                let seats = run
                    .seats(at)
                    .filter_map(|(_, executor)| position(&self.executors, executor));
                // Its earlier attempts that neither failed nor were lost.
                let setbacks = task.failures + task.losses + task.bad_reads;
                let may_yield = task.attempts.saturating_sub(1 + setbacks) < MAX_PREEMPTIONS;
                self.board.add_running(Running {
                    each: needs.amount(),
                    seats: seats.collect(),
                    priority: if may_yield { needs.priority } else { i32::MAX },
                    since: task.started_at.max(task.queued_at).unwrap_or_default(),
                    leaving: task.preempted || run.is_being_stopped(at),
                });
                self.running.push(TaskRef { run: id, at });
            }
        }
    }

    /// Returns the run's next candidate.
    fn consider(&mut self, candidate: Candidate) -> Option<Candidate> {
        let Candidate { at, level, .. } = candidate;
        let run = &self.engine.runs[&candidate.run];
        let admission = self.admit(run, &candidate);
        let active = run.running_tasks() + self.admitted_of_run.get(&candidate.run).unwrap_or(&0);
        let next = match admission {
            Admission::Admitted | Admission::SkipTask => TaskAt::new(at.step, at.item + 1),
            Admission::SkipStep => at.next_step(),
        };
        match (candidate.standing, admission) {
            (Standing::Starved { .. }, Admission::Admitted) => {
                run.next_sharing(level, START, active)
            }
            (Standing::Starved { .. }, _) => run.next_starved(level, next, active),
            (Standing::Sharing { .. }, _) => run.next_sharing(level, next, active),
        }
    }

    fn admit(&mut self, run: &'a Run, candidate: &Candidate) -> Admission {
        let Candidate { run: id, at, .. } = *candidate;
        let task = TaskRef { run: id, at };
        if self.admitted.contains(&task) || !run.task(at).launches.is_empty() {
            return Admission::SkipTask;
        }
        if run.needs_image(at) || self.places(run, at.step).any(|places| *places == 0) {
            return Admission::SkipStep;
        }
        let needs = run.needs(at);
        // A step's tasks all need the same, unless this one's history sets it apart.
        let is_apart =
            needs.suspect || run.task(at).memory.is_some() || !run.task(at).shunned.is_empty();
        let refused = if is_apart {
            Admission::SkipTask
        } else {
            Admission::SkipStep
        };
        let Some((terms, ranks)) = self.engine.fit(run, at) else {
            // No other executor will ever join a local run.
            let owner = run.status.owner;
            if owner.is_some_and(|owner| position(&self.executors, owner).is_some()) {
                let shortfall = self.engine.shortfall(run, at);
                self.decisions.failures.insert(task, shortfall);
                return Admission::SkipTask;
            }
            return refused;
        };
        let request = Request {
            each: needs.amount(),
            ranks: ranks as usize,
            choices: self.choices(terms),
            priority: needs.priority,
        };
        if self.board.book(&request) {
            self.booked.push(task);
        } else if !self.make_room(&request, candidate) {
            return refused;
        }
        self.admitted.insert(task);
        *self.admitted_of_run.entry(id).or_default() += 1;
        for places in self.places(run, at.step) {
            *places -= 1;
        }
        Admission::Admitted
    }

    /// Returns whether the room that the request lacks is now kept for it.
    fn make_room(&mut self, request: &Request, candidate: &Candidate) -> bool {
        self.any_lacked_room = true;
        if self.may_preempt(candidate)
            && let Some(victims) = self.board.evict_for(request)
        {
            let victims = victims.into_iter().map(|victim| self.running[victim]);
            self.decisions.victims.extend(victims);
            return true;
        }
        matches!(candidate.standing, Standing::Starved { .. }) && self.board.reserve(request)
    }

    /// What is left of the step's `max_parallel` and of its pool.
    fn places(&mut self, run: &'a Run, step: StepIndex) -> impl Iterator<Item = &mut usize> {
        let parallel = run.parallel_places(step).map(|places| {
            let entry = self.parallel_places.entry((run.spec.id, step));
            entry.or_insert(places)
        });
        let pool = run.step(step).pool.as_deref().map(|pool| {
            let entry = self.pool_places.entry(pool);
            entry.or_insert_with(|| self.engine.pool_places(pool))
        });
        parallel.into_iter().chain(pool)
    }

    fn choices(&mut self, terms: Terms<'a>) -> Rc<[Choice]> {
        let executors = self.executors.iter().enumerate();
        let usable = executors.filter(|(_, executor)| terms.admits(executor));
        let choices = usable.map(|(executor, it)| Choice {
            executor,
            missed: terms.missed_preferences(it),
        });
        let entry = self.choices.entry(terms);
        entry.or_insert_with(|| choices.collect()).clone()
    }

    fn finish(mut self) -> Decisions {
        let moved = self.board.arrange(|booking| {
            let TaskRef { run, at } = self.booked[booking];
            let run = &self.engine.runs[&run];
            let sources = run.sources(at).take(INPUTS_WEIGHED);
            let holders = sources.flat_map(|(_, source)| &run.task(source).ran_on);
            let holders = holders.filter_map(|&holder| position(&self.executors, holder));
            holders.collect()
        });
        for (task, seats) in self.booked.into_iter().zip(self.board.seats()) {
            let executors = seats.iter().map(|&seat| self.executors[seat].id);
            self.decisions.starts.push((task, executors.collect()));
        }
        self.decisions.is_final = !(moved && self.any_lacked_room);
        self.decisions
    }
}

fn position(executors: &[&Executor], id: ExecutorId) -> Option<usize> {
    executors.binary_search_by_key(&id, |it| it.id).ok()
}
