//! What a server does unasked. There is no leader: every job is safe to run on all servers at once.

mod health;
mod hints;
mod launches;
mod reaper;
pub(crate) mod retention;
pub(crate) mod schedules;
pub(crate) mod webhooks;

use std::time::Duration;

use tokio_util::task::TaskTracker;

use crate::{Launching, app::App, claims, error::ApiError};

const HOUR: Duration = Duration::from_secs(3600);

pub(crate) fn spawn(app: &App, tasks: &TaskTracker) {
    let stopping = &app.stopping;
    tasks.spawn(
        stopping
            .clone()
            .run_until_cancelled_owned(reaper::run(app.clone())),
    );
    tasks.spawn(
        stopping
            .clone()
            .run_until_cancelled_owned(health::run(app.clone())),
    );
    let Some(shared) = &app.shared else { return };

    tasks.spawn(
        stopping
            .clone()
            .run_until_cancelled_owned(hints::run(app.clone())),
    );
    if let Some(Launching { launcher, .. }) = shared.launching.clone() {
        tasks.spawn(
            stopping
                .clone()
                .run_until_cancelled_owned(launches::run(app.clone(), launcher)),
        );
    }
    if shared.owner.is_none() {
        every(
            Duration::from_millis(500),
            "fire schedules",
            app,
            tasks,
            schedules::tick,
        );
    }
    if !shared.webhook_hosts.is_empty() {
        every(
            Duration::from_millis(500),
            "call webhooks",
            app,
            tasks,
            webhooks::tick,
        );
    }
    if let Some(keep) = shared.retention {
        every(HOUR, "remove old data", app, tasks, move |app| async move {
            retention::collect(&app, keep)
                .await
                .map(|collected| tracing::info!(?collected, "removed old data"))
        });
    } else {
        every(
            HOUR,
            "renew the claim on the store",
            app,
            tasks,
            |app| async move { claims::renew(&app).await },
        );
    }
}

/// An outage is logged once, by `health`, rather than by every job at every tick.
fn every<F>(
    period: Duration,
    job: &'static str,
    app: &App,
    tasks: &TaskTracker,
    tick: impl Fn(App) -> F + Send + 'static,
) where
    F: Future<Output = Result<(), ApiError>> + Send,
{
    let app = app.clone();
    tasks.spawn(app.stopping.clone().run_until_cancelled_owned(async move {
        // A server that is restarted more often than the period must still get round to it.
        tokio::time::sleep(period.min(Duration::from_secs(60))).await;
        loop {
            if let Err(error) = tick(app.clone()).await
                && !error.is_outage()
            {
                tracing::error!(%error, "could not {job}");
            }
            tokio::time::sleep(period).await;
        }
    }));
}
