//! Answering executors with the difference between what they hold and what they should.
//!
//! Every sync lists all that the executor holds, so a lost request or reply costs only time.

use std::{collections::HashMap, time::Duration};

use millrace_api::Orders;
use millrace_engine::Wish;
use millrace_pipeline::ids::{AttemptId, ExecutorId};
use tokio::time::Instant;

use super::{message::SyncCall, mirror::Mirror};
use crate::error::{ApiError, Result};

/// How long a sync with nothing to report waits for news.
const LONG_POLL: Duration = Duration::from_secs(10);

/// A reply gives at most this many attempts; the next sync fetches more.
const MAX_STARTS: usize = 256;

/// Nor does it give another once their options and inputs add up to this.
const MAX_START_BYTES: usize = 4 << 20;

/// The syncs that are waiting, each with its deadline.
#[derive(Default)]
pub(super) struct Syncs(HashMap<ExecutorId, (SyncCall, Instant)>);

impl Syncs {
    pub(super) fn accept(&mut self, mut call: SyncCall, mirror: &Mirror) {
        call.sync.holding.sort_unstable();
        call.sync.stopping.sort_unstable();
        call.sync.yielding.sort_unstable();
        let orders = orders_for(&call, mirror);
        if orders.is_ok()
            && let Some((superseded, _)) = self.0.remove(&call.executor)
        {
            let _ = superseded.reply.send(Ok(no_orders(mirror)));
        }
        if call.sync.reports.is_empty() && is_empty(&orders) {
            let deadline = Instant::now() + LONG_POLL;
            self.0.insert(call.executor, (call, deadline));
        } else {
            let _ = call.reply.send(orders);
        }
    }

    /// Answers those for which the last turn had news.
    pub(super) fn wake(&mut self, mirror: &Mirror) {
        let waiting = &mut self.0;
        let woken = waiting.extract_if(|_, (call, _)| !is_empty(&orders_for(call, mirror)));
        for (_, (call, _)) in woken {
            let orders = orders_for(&call, mirror);
            let _ = call.reply.send(orders);
        }
    }

    pub(super) fn release_expired(&mut self, mirror: &Mirror) {
        let now = Instant::now();
        for (_, (call, _)) in self.0.extract_if(|_, (_, deadline)| *deadline <= now) {
            let _ = call.reply.send(Ok(no_orders(mirror)));
        }
    }

    pub(super) fn take_all(&mut self) -> impl Iterator<Item = SyncCall> {
        self.0.drain().map(|(_, (call, _))| call)
    }
}

/// The call's lists of attempts must be sorted.
fn orders_for(call: &SyncCall, mirror: &Mirror) -> Result<Orders> {
    let sync = &call.sync;
    let Some(executor) = mirror.engine.executor(call.executor) else {
        return Err(ApiError::lease_ended());
    };
    mirror.check_token(call.executor, call.token.as_deref())?;

    let mut orders = no_orders(mirror);
    let mut to_start = Vec::new();
    for attempt in executor.attempts() {
        let Some((run, at)) = mirror.engine.attempt(attempt) else {
            continue;
        };
        match run.wish(at, attempt) {
            Wish::Stop => orders.stop.push(attempt),
            Wish::Yield if lacks(&sync.yielding, attempt) => orders.preempt.push(attempt),
            Wish::Run if lacks(&sync.holding, attempt) => to_start.push((run, at, attempt)),
            Wish::Yield | Wish::Run => {}
        }
    }
    to_start.sort_by_key(|(run, at, _)| (run.spec.created_at, *at));
    let mut bytes = 0;
    for (run, at, attempt) in to_start.into_iter().take(MAX_STARTS) {
        orders.start.extend(run.assignment_for(at, attempt));
        bytes += run.invocation_size(at);
        if bytes > MAX_START_BYTES {
            break;
        }
    }
    let unwanted = sync.holding.iter().filter(|&&held| !executor.holds(held));
    orders.stop.extend(unwanted);
    orders
        .stop
        .retain(|&attempt| lacks(&sync.stopping, attempt));
    Ok(orders)
}

fn lacks(sorted: &[AttemptId], attempt: AttemptId) -> bool {
    sorted.binary_search(&attempt).is_err()
}

fn no_orders(mirror: &Mirror) -> Orders {
    Orders {
        version: mirror.version(),
        ..Orders::default()
    }
}

fn is_empty(orders: &Result<Orders>) -> bool {
    orders.as_ref().is_ok_and(|orders| {
        orders.start.is_empty() && orders.stop.is_empty() && orders.preempt.is_empty()
    })
}
