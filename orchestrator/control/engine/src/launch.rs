//! Executors that are started for one task, when no standing one could take it.
//!
//! The engine decides which should exist and stores that with the task. A [`Launcher`] makes it so, and may do
//! that any number of times. Each attempt gets new executors.

use std::{cmp::Reverse, collections::BTreeMap, pin::Pin};

use jiff::Timestamp;
use millrace_contract::Failure;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Engine, Run, Task, TaskAt, TaskRef, TaskState};
use millrace_pipeline::{
    ids::{AttemptId, ExecutorId, RunId, StoreId},
    plan::{Placement, Resources},
};

pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Starts and stops dedicated executors, as Kubernetes Jobs do.
pub trait Launcher: Send + Sync {
    /// Makes what exists match what is wanted, and says how each wanted executor is doing.
    ///
    /// Look at what exists first and call `wanted` after: then nothing that another server has just started is taken
    /// for an orphan. If that gives `None`, change nothing.
    fn reconcile<'a>(
        &'a self,
        wanted: &'a (dyn Fn() -> BoxFuture<'a, Option<Vec<Launch>>> + Send + Sync),
    ) -> BoxFuture<'a, Result<BTreeMap<ExecutorId, LaunchState>, String>>;
}

/// One executor that should exist.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub executor: ExecutorId,
    /// Good for joining as that executor and for nothing else, until the attempt ends.
    pub token: String,
    pub run: RunId,
    pub step: String,
    pub resources: Resources,
    pub placement: Placement,
    pub image: Option<String>,
    /// The step runs a command, so the executor needs `--allow-exec`.
    pub exec: bool,
    /// The executor has taken its lease.
    pub joined: bool,
    /// Why it has not started, as the launcher last said.
    pub pending: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LaunchState {
    /// `reason` follows "its pod": "cannot be scheduled: 0/3 nodes are available".
    Pending {
        reason: String,
    },
    Running,
    Ended(Failure),
}

/// How a server that has a [`Launcher`] uses it.
#[derive(Clone, Copy, Debug)]
pub struct LaunchPolicy {
    /// Only runs whose objects are in the server's own store can be served by its executors.
    pub store: StoreId,
    /// The most dedicated executors at once.
    pub limit: usize,
}

/// A task's claim on one dedicated executor. It is stored as JSON, so a field may be added only with a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launched {
    pub executor: ExecutorId,
    secret: Uuid,
    /// Why it has not started, as the launcher last said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pending: Option<String>,
}

impl LaunchPolicy {
    fn serves(&self, run: &Run) -> bool {
        run.status.owner.is_none() && run.spec.store == self.store
    }
}

impl Launched {
    /// How a dedicated executor's token starts.
    pub const TOKEN_PREFIX: &str = "job_";

    pub fn token(&self) -> String {
        format!("{}{}", Self::TOKEN_PREFIX, self.secret.simple())
    }
}

impl Task {
    /// Why a ready task waits, if executors are being started for it.
    pub fn launch_reason(&self) -> Option<String> {
        let pending = self
            .launches
            .iter()
            .find_map(|launched| launched.pending.as_deref());
        let pod = if self.launches.len() > 1 {
            "one of its pods"
        } else {
            "its pod"
        };
        (!self.launches.is_empty()).then(|| format!("{pod} {}", pending.unwrap_or("is starting")))
    }
}

impl Engine {
    /// Starts the tasks whose executors have all joined, and with a `policy`, asks for executors for the tasks that
    /// need them. Call it before [`Engine::place`].
    pub fn launch(
        &mut self,
        policy: Option<LaunchPolicy>,
        now: Timestamp,
        mut random: impl FnMut() -> Uuid,
    ) {
        self.launch_policy = policy;
        let mut launched = 0;
        for task in self.launched_tasks().collect::<Vec<_>>() {
            let run = &self.runs[&task.run];
            let executors: Vec<_> = run
                .task(task.at)
                .launches
                .iter()
                .map(|one| one.executor)
                .collect();
            launched += executors.len();
            if run.task(task.at).state != TaskState::Ready {
                continue;
            }
            let has_joined = |id| {
                self.executors
                    .get(id)
                    .is_some_and(|it| it.spec.dedicated && !it.draining)
            };
            if executors.iter().all(has_joined) {
                self.start(task, &executors, || AttemptId(random()), now);
            } else if !self.needs_launch(run, task.at) {
                self.touch(task.run)
                    .expect("it has a ready task")
                    .dismiss(task.at);
            }
        }
        let Some(policy) = policy else { return };

        let mut steps: Vec<_> = (self.runs.values().filter(|run| policy.serves(run)))
            .flat_map(|run| run.first_ready_of_each_step().map(move |at| (run, at)))
            .filter(|(run, at)| self.needs_launch(run, *at))
            .map(|(run, at)| {
                let priority = run.spec.plan.steps[at.step].priority;
                (
                    Reverse(priority),
                    run.index.launched.len(),
                    run.spec.created_at,
                    run.spec.id,
                    at,
                )
            })
            .collect();
        steps.sort_unstable();
        for (.., run, first) in steps {
            if !self.launch_step(run, first, policy.limit, &mut launched, &mut random) {
                return;
            }
        }
    }

    /// Every dedicated executor that should exist.
    pub fn launches(&self) -> Vec<Launch> {
        let of_task = |TaskRef { run, at }| {
            let run = &self.runs[&run];
            let (step, needs) = (&run.spec.plan.steps[at.step], run.needs(at));
            run.task(at).launches.iter().map(move |launched| Launch {
                executor: launched.executor,
                token: launched.token(),
                run: run.spec.id,
                step: step.name.clone(),
                resources: needs.resources.clone(),
                placement: step.placement.clone(),
                image: step.image.clone(),
                exec: step.work().is_some_and(|work| work.runs_command),
                joined: self.executors.contains_key(&launched.executor),
                pending: launched.pending.clone(),
            })
        };
        self.launched_tasks().flat_map(of_task).collect()
    }

    /// Takes in what a launcher saw. News of an executor that is no longer wanted changes nothing.
    pub fn launch_changed(&mut self, executor: ExecutorId, state: LaunchState, now: Timestamp) {
        let pending = match state {
            LaunchState::Ended(failure) => return self.lose(executor, failure, now),
            LaunchState::Pending { reason } => Some(reason),
            LaunchState::Running => None,
        };
        if let Some(task) = self.launched_for(executor)
            && let Some(run) = self.touch(task.run)
        {
            let launches = run.task_mut(task.at).launches.iter_mut();
            launches
                .filter(|one| one.executor == executor)
                .for_each(|one| one.pending.clone_from(&pending));
        }
    }

    /// Kubernetes schedules pods one by one, so two gangs that gathered at once could each hold half of what it needs.
    pub(crate) fn waits_to_launch(&self, run: &Run, at: TaskAt) -> bool {
        let is_gathering = |other: TaskRef| {
            let task = self.runs[&other.run].task(other.at);
            task.state == TaskState::Ready && task.launches.len() > 1
        };
        run.workers(at).wanted > 1
            && self.launched_tasks().any(is_gathering)
            && self.needs_launch(run, at)
    }

    /// Why this server has launched nothing for a task that needs it, when nothing else holds the task back.
    pub(crate) fn launch_shortage(&self, run: &Run, at: TaskAt) -> Option<String> {
        let limit = self
            .launch_policy
            .filter(|policy| policy.serves(run))?
            .limit;
        let fewest = run.workers(at).fewest as usize;
        Some(if fewest > limit {
            format!("needs {fewest} Kubernetes Jobs at once, but --kubernetes-max-jobs is {limit}")
        } else {
            format!(
                "waiting for other Kubernetes Jobs to end, since --kubernetes-max-jobs is {limit}"
            )
        })
    }

    pub(crate) fn launched_for(&self, executor: ExecutorId) -> Option<TaskRef> {
        let launches = |task: &TaskRef| &self.runs[&task.run].task(task.at).launches;
        self.launched_tasks()
            .find(|task| launches(task).iter().any(|one| one.executor == executor))
    }

    fn launched_tasks(&self) -> impl Iterator<Item = TaskRef> + '_ {
        let runs = self.runs.iter();
        runs.flat_map(|(&run, state)| {
            state
                .index
                .launched
                .iter()
                .map(move |&at| TaskRef { run, at })
        })
    }

    fn needs_launch(&self, run: &Run, at: TaskAt) -> bool {
        run.spec.plan.steps[at.step].image.is_some() || !self.could_ever_place(run, at)
    }

    /// Returns false once the limit is reached: what comes later must wait too, or a gang would never get its turn.
    fn launch_step(
        &mut self,
        id: RunId,
        first: TaskAt,
        limit: usize,
        launched: &mut usize,
        random: &mut impl FnMut() -> Uuid,
    ) -> bool {
        let workers = self.runs[&id].workers(first);
        let (count, mut from) = (limit.min(workers.wanted as usize), first);
        if count < workers.fewest as usize {
            return true;
        }
        loop {
            let run = &self.runs[&id];
            let mut ready = run
                .index
                .ready
                .range(from..)
                .take_while(|at| at.step == first.step);
            let Some(&at) = ready.find(|at| !run.index.launched.contains(at)) else {
                break;
            };
            // A task whose memory has grown may need an executor of its own when the rest of its step does not.
            if !self.needs_launch(run, at)
                || self.is_throttled(run, at)
                || self.waits_to_launch(run, at)
            {
                break;
            }
            if *launched + count > limit {
                return false;
            }
            let new = |_| Launched {
                executor: ExecutorId(random()),
                secret: random(),
                pending: None,
            };
            let launches: Vec<_> = (0..count).map(new).collect();
            let run = self.touch(id).expect("it has a ready task");
            run.unsaved.launched.extend(launches.iter().cloned());
            run.task_mut(at).launches = launches;
            run.index.launched.insert(at);
            (*launched, from) = (*launched + count, at);
        }
        true
    }
}

impl Run {
    /// Gives up a task's dedicated executors. The engine ends their leases with its next changes.
    pub(crate) fn dismiss(&mut self, at: TaskAt) {
        if self.index.launched.remove(&at) {
            let launches = std::mem::take(&mut self.task_mut(at).launches);
            self.unsaved
                .dismissed
                .extend(launches.iter().map(|launched| launched.executor));
        }
    }
}
