//! Answering executors with the difference between what they hold and what they should.

use std::{collections::HashMap, time::Duration};

use millrace_api::{Orders, Sync};
use millrace_engine::Wish;
use millrace_pipeline::ids::{AttemptId, ExecutorId};
use tokio::time::Instant;

use super::{Reply, turn::Driver};
use crate::error::ApiError;

/// How long a sync with nothing to report waits for news.
const LONG_POLL: Duration = Duration::from_secs(10);

/// A reply gives at most this many attempts; the next sync fetches more.
const MAX_STARTS: usize = 256;

/// Nor does it give another once their options and inputs add up to this.
const MAX_START_BYTES: usize = 4 << 20;

/// Its lists of attempts are sorted.
pub(super) struct Call {
    pub(super) executor: ExecutorId,
    pub(super) token: Option<String>,
    pub(super) sync: Sync,
    pub(super) reply: Reply<Orders>,
}

/// The syncs that are waiting, each with its deadline.
#[derive(Default)]
pub(super) struct Syncs(HashMap<ExecutorId, (Call, Instant)>);

impl Syncs {
    pub(super) fn accept(&mut self, call: Call, driver: &Driver) {
        let orders = call.orders(driver);
        if orders.is_ok()
            && let Some((superseded, _)) = self.0.remove(&call.executor)
        {
            superseded.answer_with_nothing(driver);
        }
        if call.sync.reports.is_empty() && is_empty(&orders) {
            self.0
                .insert(call.executor, (call, Instant::now() + LONG_POLL));
        } else {
            let _ = call.reply.send(orders);
        }
    }

    /// Answers those for which the last turn had news.
    pub(super) fn wake(&mut self, driver: &Driver) {
        for (_, (call, _)) in self
            .0
            .extract_if(|_, (call, _)| !is_empty(&call.orders(driver)))
        {
            let orders = call.orders(driver);
            let _ = call.reply.send(orders);
        }
    }

    pub(super) fn release_expired(&mut self, driver: &Driver) {
        let now = Instant::now();
        for (_, (call, _)) in self.0.extract_if(|_, (_, deadline)| *deadline <= now) {
            call.answer_with_nothing(driver);
        }
    }

    pub(super) fn fail_all(&mut self, error: &ApiError) {
        for (_, (call, _)) in self.0.drain() {
            let _ = call.reply.send(Err(error.clone()));
        }
    }
}

impl Call {
    fn orders(&self, driver: &Driver) -> Result<Orders, ApiError> {
        let engine = driver.engine();
        let executor = engine
            .executor(self.executor)
            .ok_or_else(ApiError::lease_ended)?;
        driver.check_token(self.executor, self.token.as_deref())?;
        let holds = |attempt: &AttemptId| self.sync.holding.binary_search(attempt).is_ok();

        let mut orders = Orders {
            version: driver.version(),
            ..Orders::default()
        };
        let mut unheard = Vec::new();
        for attempt in executor.attempts() {
            let Some((run, at)) = engine.attempt(attempt) else {
                continue;
            };
            match run.wish(at, attempt) {
                Wish::Stop => orders.stop.push(attempt),
                Wish::Yield if self.sync.yielding.binary_search(&attempt).is_err() => {
                    orders.preempt.push(attempt)
                }
                Wish::Run if !holds(&attempt) => unheard.push((run, at, attempt)),
                Wish::Yield | Wish::Run => {}
            }
        }
        unheard.sort_by_key(|(run, at, _)| (run.spec.created_at, *at));
        let mut bytes = 0;
        for (run, at, attempt) in unheard.into_iter().take(MAX_STARTS) {
            orders.start.extend(run.assignment_for(at, attempt));
            bytes += run.invocation_size(at);
            if bytes > MAX_START_BYTES {
                break;
            }
        }
        orders.stop.extend(
            self.sync
                .holding
                .iter()
                .filter(|attempt| !executor.holds(**attempt)),
        );
        orders
            .stop
            .retain(|attempt| self.sync.stopping.binary_search(attempt).is_err());
        Ok(orders)
    }

    fn answer_with_nothing(self, driver: &Driver) {
        let _ = self.reply.send(Ok(Orders {
            version: driver.version(),
            ..Orders::default()
        }));
    }
}

fn is_empty(orders: &Result<Orders, ApiError>) -> bool {
    orders.as_ref().is_ok_and(|orders| {
        orders.start.is_empty() && orders.stop.is_empty() && orders.preempt.is_empty()
    })
}
