//! One pass over the ready tasks, which changes nothing and says what should happen.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, BinaryHeap},
    rc::Rc,
};

use super::{
    fit::Terms,
    queues::{START, Standing, Turn},
};
use crate::{
    Engine, Executor, Gang, Run, Task, TaskAt, TaskRef,
    packing::{Board, Choice, Request, Tenant},
};
use millrace_pipeline::{
    ids::{ExecutorId, RunId},
    plan::StepIndex,
};

/// A task that has handed its place back this often keeps it, whatever its priority.
pub(super) const MAX_PREEMPTIONS: u32 = 20;

/// A task that gathers a sweep is placed by this many of its inputs.
const INPUTS_WEIGHED: usize = 64;

#[derive(Default)]
pub(super) struct Decisions {
    pub(super) starts: Vec<(TaskRef, Vec<ExecutorId>)>,
    pub(super) failures: BTreeMap<TaskRef, String>,
    pub(super) victims: Vec<TaskRef>,
    /// If not, arranging the starts may have made room for a task that had none. Then the victims are to be
    /// spared and another round played.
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
    tenants: Vec<TaskRef>,
    /// Of any running task. Only a higher one can preempt.
    lowest_priority: i32,
    /// The tasks that were given room, now or to come, and what they leave of each limit.
    served: BTreeSet<TaskRef>,
    served_of_run: BTreeMap<RunId, usize>,
    parallel_places: BTreeMap<(RunId, StepIndex), usize>,
    pool_places: BTreeMap<&'a str, usize>,
    any_lacked_room: bool,
    decisions: Decisions,
}

/// What came of a task's turn.
#[derive(Clone, Copy, PartialEq)]
enum Served {
    Yes,
    /// But the next task of its step may be.
    No,
    NorItsStep,
}

impl<'a> Round<'a> {
    pub(super) fn play(engine: &'a Engine) -> Decisions {
        let first_turn = |run: &Run| run.first_turn(0, run.index.running.len());
        let waiting = engine
            .runs
            .values()
            .filter(|run| !run.index.ready.is_empty());
        let mut turns: BinaryHeap<Reverse<Turn>> =
            waiting.filter_map(first_turn).map(Reverse).collect();
        let mut round = Self::new(engine);
        if turns
            .peek()
            .is_some_and(|Reverse(turn)| round.may_preempt(turn))
        {
            round.add_tenants();
        }
        while let Some(Reverse(turn)) = turns.pop()
            && (!round.board.is_full() || round.may_preempt(&turn))
        {
            turns.extend(round.take_turn(turn).map(Reverse));
        }
        round.finish()
    }

    fn new(engine: &'a Engine) -> Self {
        let executors: Vec<_> = engine
            .executors()
            .filter(|it| it.is_open() && !it.spec.dedicated)
            .collect();
        Self {
            engine,
            board: Board::new(
                executors
                    .iter()
                    .map(|executor| (executor.capacity(), executor.free())),
            ),
            lowest_priority: executors
                .iter()
                .filter_map(|it| it.lowest_priority())
                .min()
                .unwrap_or(i32::MAX),
            executors,
            choices: BTreeMap::new(),
            booked: Vec::new(),
            tenants: Vec::new(),
            served: BTreeSet::new(),
            served_of_run: BTreeMap::new(),
            parallel_places: BTreeMap::new(),
            pool_places: BTreeMap::new(),
            any_lacked_room: false,
            decisions: Decisions::default(),
        }
    }

    fn may_preempt(&self, turn: &Turn) -> bool {
        turn.priority.0 > self.lowest_priority
    }

    fn add_tenants(&mut self) {
        for run in self.engine.runs() {
            for &at in &run.index.running {
                let (task, needs) = (run.task(at), run.needs(at));
                let is_stopped = run.status.ending.is_some()
                    || task.gang.as_deref().is_some_and(Gang::is_broken);
                self.board.add_tenant(Tenant {
                    each: needs.amount(),
                    seats: run
                        .seats(at)
                        .filter_map(|(_, executor)| self.position(executor))
                        .collect(),
                    priority: if task.times_handed_back() < MAX_PREEMPTIONS {
                        needs.priority
                    } else {
                        i32::MAX
                    },
                    since: task.started_at.max(task.queued_at).unwrap_or_default(),
                    leaving: task.preempted || is_stopped,
                });
                self.tenants.push(TaskRef {
                    run: run.spec.id,
                    at,
                });
            }
        }
    }

    /// Returns the run's next turn.
    fn take_turn(&mut self, turn: Turn) -> Option<Turn> {
        let (run, at) = (&self.engine.runs[&turn.run], turn.at);
        let served = self.serve(run, &turn);
        let going = run.index.running.len() + self.served_of_run.get(&turn.run).unwrap_or(&0);
        let next = match served {
            Served::Yes | Served::No => TaskAt {
                item: at.item + 1,
                ..at
            },
            Served::NorItsStep => TaskAt {
                step: at.step + 1,
                item: 0,
            },
        };
        match turn.standing {
            Standing::Unserved { .. } if served == Served::Yes => {
                run.shared_turn(turn.level, START, going)
            }
            Standing::Unserved { .. } => run.unserved_turn(turn.level, next, going),
            Standing::Sharing { .. } => run.shared_turn(turn.level, next, going),
        }
    }

    fn serve(&mut self, run: &'a Run, turn: &Turn) -> Served {
        let task = TaskRef {
            run: turn.run,
            at: turn.at,
        };
        if self.served.contains(&task) || !run.task(task.at).launches.is_empty() {
            return Served::No;
        }
        if run.needs_image(task.at) || self.places(run, task.at.step).any(|places| *places == 0) {
            return Served::NorItsStep;
        }
        let needs = run.needs(task.at);
        // A step's tasks all need the same, unless this one's history sets it apart.
        let is_apart = needs.suspect
            || run.task(task.at).memory.is_some()
            || !run.task(task.at).shunned.is_empty();
        let refused = if is_apart {
            Served::No
        } else {
            Served::NorItsStep
        };
        let Some((terms, ranks)) = self.engine.fit(run, task.at) else {
            return if self.fail_if_local(run, task) {
                Served::No
            } else {
                refused
            };
        };
        let choices = self.choices(terms);
        let request = Request {
            each: needs.amount(),
            ranks: ranks as usize,
            choices,
            priority: needs.priority,
        };
        if self.board.book(&request) {
            self.booked.push(task);
        } else if !self.make_room(&request, turn) {
            return refused;
        }
        self.served.insert(task);
        *self.served_of_run.entry(task.run).or_default() += 1;
        self.places(run, task.at.step)
            .for_each(|places| *places -= 1);
        Served::Yes
    }

    /// Returns whether the room that the request lacks is now kept for it.
    fn make_room(&mut self, request: &Request, turn: &Turn) -> bool {
        self.any_lacked_room = true;
        if self.may_preempt(turn)
            && let Some(victims) = self.board.evict_for(request)
        {
            self.decisions
                .victims
                .extend(victims.into_iter().map(|victim| self.tenants[victim]));
            return true;
        }
        matches!(turn.standing, Standing::Unserved { .. }) && self.board.reserve(request)
    }

    /// No other executor will ever join a local run.
    fn fail_if_local(&mut self, run: &Run, task: TaskRef) -> bool {
        let is_doomed = run
            .status
            .owner
            .is_some_and(|owner| self.position(owner).is_some());
        if is_doomed {
            self.decisions
                .failures
                .insert(task, self.engine.shortfall(run, task.at));
        }
        is_doomed
    }

    /// What is left of the step's `max_parallel` and of its pool.
    fn places(&mut self, run: &'a Run, step: StepIndex) -> impl Iterator<Item = &mut usize> {
        let parallel = run.parallel_places(step);
        let parallel = parallel.map(|places| {
            self.parallel_places
                .entry((run.spec.id, step))
                .or_insert(places)
        });
        let pool = run.spec.plan.steps[step].pool.as_deref();
        let pool = pool.map(|pool| {
            self.pool_places
                .entry(pool)
                .or_insert_with(|| self.engine.pool_places(pool))
        });
        parallel.into_iter().chain(pool)
    }

    fn choices(&mut self, terms: Terms<'a>) -> Rc<[Choice]> {
        let admitted = self
            .executors
            .iter()
            .enumerate()
            .filter(|(_, executor)| terms.admits(executor));
        let choices = admitted.map(|(executor, it)| Choice {
            executor,
            missed: terms.missed_preferences(it),
        });
        self.choices
            .entry(terms)
            .or_insert_with(|| choices.collect())
            .clone()
    }

    fn position(&self, executor: ExecutorId) -> Option<usize> {
        position(&self.executors, executor)
    }

    fn finish(self) -> Decisions {
        let Self {
            engine,
            executors,
            mut board,
            booked,
            any_lacked_room,
            decisions,
            ..
        } = self;
        let moved = board.arrange(|booking| {
            let TaskRef { run, at } = booked[booking];
            let run = &engine.runs[&run];
            let holders = run
                .sources(at)
                .take(INPUTS_WEIGHED)
                .flat_map(|(_, source)| &run.task(source).ran_on);
            holders
                .filter_map(|&holder| position(&executors, holder))
                .collect()
        });
        let ids = |seats: &[usize]| seats.iter().map(|&seat| executors[seat].id).collect();
        let starts = booked.into_iter().zip(board.seats().map(ids)).collect();
        Decisions {
            starts,
            is_final: !(moved && any_lacked_room),
            ..decisions
        }
    }
}

fn position(executors: &[&Executor], id: ExecutorId) -> Option<usize> {
    executors
        .binary_search_by_key(&id, |executor| executor.id)
        .ok()
}

impl Task {
    /// Of a running task: its earlier attempts that neither failed nor were lost.
    fn times_handed_back(&self) -> u32 {
        self.attempts
            .saturating_sub(1 + self.failures + self.losses + self.bad_reads)
    }
}
