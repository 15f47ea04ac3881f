//! Deciding which tasks get dedicated executors, and starting them there.

use std::cmp::Reverse;

use jiff::Timestamp;
use millrace_pipeline::ids::{AttemptId, ExecutorId, RunId};
use uuid::Uuid;

use super::Engine;
use crate::{Launch, LaunchPolicy, LaunchState, Launched, Run, Task, TaskAt, TaskRef, TaskState};

impl Engine {
    /// Starts the tasks whose executors have all joined, and with a `policy`, asks for executors
    /// for the tasks that need them. Call it before [`Engine::place`].
    pub fn launch(
        &mut self,
        policy: Option<LaunchPolicy>,
        now: Timestamp,
        mut random: impl FnMut() -> Uuid,
    ) {
        self.launch_policy = policy;
        let mut launched = 0;
        for task in self.launched_tasks().collect::<Vec<_>>() {
            launched += self.task(task).launches.len();
            if self.task(task).state == TaskState::Ready {
                self.start_or_dismiss(task, now, &mut random);
            }
        }
        let Some(policy) = policy else { return };

        let mut steps = Vec::new();
        for run in self.runs().filter(|run| serves(policy, run)) {
            for at in run.first_ready_of_each_step() {
                if self.needs_launch(run, at) {
                    let priority = Reverse(run.step(at.step).priority);
                    let order = (priority, run.index.launched.len(), run.spec.created_at);
                    steps.push((order, run.spec.id, at));
                }
            }
        }
        steps.sort_unstable();
        for (_, run, first) in steps {
            if !self.launch_step(run, first, policy.limit, &mut launched, &mut random) {
                return;
            }
        }
    }

    /// Starts a task whose executors have all joined, or gives them up if it needs them no more.
    fn start_or_dismiss(
        &mut self,
        task: TaskRef,
        now: Timestamp,
        random: &mut impl FnMut() -> Uuid,
    ) {
        let launches = self.task(task).launches.iter();
        let executors: Vec<_> = launches.map(|launched| launched.executor).collect();
        let mut joined = executors.iter().map(|&id| self.executor(id));
        if joined.all(|it| it.is_some_and(|it| it.spec.dedicated && !it.draining)) {
            self.start(task, &executors, || AttemptId(random()), now);
        } else if !self.needs_launch(&self.runs[&task.run], task.at) {
            let run = self.touch(task.run).expect("it has a ready task");
            run.dismiss(task.at);
        }
    }

    /// Every dedicated executor that should exist.
    pub fn launches(&self) -> Vec<Launch> {
        let mut launches = Vec::new();
        for TaskRef { run, at } in self.launched_tasks() {
            let run = &self.runs[&run];
            let step = run.step(at.step);
            launches.extend(run.task(at).launches.iter().map(|launched| Launch {
                executor: launched.executor,
                token: launched.token(),
                run: run.spec.id,
                step: step.name.clone(),
                resources: run.needs(at).resources,
                placement: step.placement.clone(),
                image: step.image.clone(),
                exec: run.needs_exec(at),
                joined: self.executors.contains_key(&launched.executor),
                pending: launched.pending.clone(),
            }));
        }
        launches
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
            for launched in &mut run.task_mut(task.at).launches {
                if launched.executor == executor {
                    launched.pending.clone_from(&pending);
                }
            }
        }
    }

    /// Kubernetes schedules pods one by one, so two gangs that gathered at once could each hold
    /// half of what it needs.
    pub(crate) fn waits_to_launch(&self, run: &Run, at: TaskAt) -> bool {
        let is_gathering = |other: TaskRef| {
            let task = self.task(other);
            task.state == TaskState::Ready && task.launches.len() > 1
        };
        run.workers(at).wanted > 1
            && self.launched_tasks().any(is_gathering)
            && self.needs_launch(run, at)
    }

    /// Why this server has launched nothing for a task that needs it, when nothing else holds the
    /// task back.
    pub(crate) fn launch_shortage(&self, run: &Run, at: TaskAt) -> Option<String> {
        let LaunchPolicy { limit, .. } = self.launch_policy.filter(|&it| serves(it, run))?;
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
        self.launched_tasks().find(|&task| {
            let launches = &self.task(task).launches;
            launches.iter().any(|it| it.executor == executor)
        })
    }

    fn launched_tasks(&self) -> impl Iterator<Item = TaskRef> + '_ {
        self.runs.iter().flat_map(|(&id, run)| {
            let launched = run.index.launched.iter();
            launched.map(move |&at| TaskRef { run: id, at })
        })
    }

    fn task(&self, task: TaskRef) -> &Task {
        self.runs[&task.run].task(task.at)
    }

    fn needs_launch(&self, run: &Run, at: TaskAt) -> bool {
        run.step(at.step).image.is_some() || !self.could_ever_place(run, at)
    }

    /// Returns false once the limit is reached: what comes later must wait too, or a gang would
    /// never get room.
    fn launch_step(
        &mut self,
        id: RunId,
        first: TaskAt,
        limit: usize,
        launched: &mut usize,
        random: &mut impl FnMut() -> Uuid,
    ) -> bool {
        let workers = self.runs[&id].workers(first);
        let count = limit.min(workers.wanted as usize);
        if count < workers.fewest as usize {
            return true;
        }
        let mut from = first;
        loop {
            let run = &self.runs[&id];
            let mut ready = run.index.ready.range(from..first.next_step());
            let Some(&at) = ready.find(|at| !run.index.launched.contains(at)) else {
                break;
            };
            // A task whose memory has grown may need an executor of its own when the rest of its
            // step does not.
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
            *launched += count;
            from = at;
        }
        true
    }
}

fn serves(policy: LaunchPolicy, run: &Run) -> bool {
    run.status.owner.is_none() && run.spec.store == policy.store
}
