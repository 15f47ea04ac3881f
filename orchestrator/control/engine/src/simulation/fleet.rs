//! What happens to executors, and to the pods that are started for single tasks.

use millrace_pipeline::{ids::ExecutorId, plan::Resources};

use super::{History, POOL, STORE, TAINT, plans};
use crate::{Executor, ExecutorSpec, Launch, LaunchPolicy, LaunchState};

use millrace_contract::{Failure, FailureKind};

pub(super) const LAUNCHES: LaunchPolicy = LaunchPolicy {
    store: STORE,
    limit: 4,
};

impl History {
    pub(super) fn join(&mut self, cpu: u32, is_tainted: bool) {
        let spec = ExecutorSpec {
            capacity: Resources {
                cpu: Some(cpu),
                memory: Some(u64::from(cpu) << 30),
                ..Resources::default()
            },
            labels: plans::zone(&mut self.dice),
            taints: is_tainted.then(|| TAINT.to_owned()).into_iter().collect(),
            ..ExecutorSpec::default()
        };
        self.engine.join(Executor::new(
            ExecutorId(self.dice.id()),
            spec,
            STORE,
            false,
        ));
    }

    pub(super) fn an_operator_steps_in(&mut self, executor: ExecutorId) {
        match self.dice.below(6) {
            0 => self.engine.evacuate(executor, self.now),
            1..=2 => self.engine.cordon(executor, self.dice.one_in(3)),
            3..=4 => self.engine.relabel(executor, plans::zone(&mut self.dice)),
            _ => self.engine.set_pool(
                POOL,
                self.dice.pick([None, Some(0), Some(2), Some(3)]).flatten(),
            ),
        }
    }

    pub(super) fn a_pod_changes(&mut self) {
        let Some(launch) = self.dice.pick(self.engine.launches()) else {
            return;
        };
        if self.dice.one_in(5) {
            let evicted = LaunchState::Ended(Failure::new(FailureKind::ExecutorLost, "evicted"));
            self.engine
                .launch_changed(launch.executor, evicted, self.now);
        } else {
            self.start_pod(&launch);
        }
    }

    pub(super) fn start_pod(&mut self, launch: &Launch) {
        let spec = ExecutorSpec {
            capacity: launch.resources.clone(),
            dedicated: true,
            ..ExecutorSpec::default()
        };
        self.engine
            .join(Executor::new(launch.executor, spec, STORE, false));
    }
}
