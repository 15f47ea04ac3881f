//! What a server does unasked. There is no leader: every job is safe to run on all servers at once.

mod health;
mod hints;
mod launches;
mod reaper;
pub(crate) mod retention;
mod schedules;
mod webhooks;

use std::time::Duration;

use crate::{app::App, claims, error::Result};

const HALF_A_SECOND: Duration = Duration::from_millis(500);
const HOUR: Duration = Duration::from_secs(3600);

pub(crate) fn spawn(app: &App) {
    until_stopped(app, reaper::run(app.clone()));
    until_stopped(app, health::run(app.clone()));
    let Some(shared) = &app.shared else { return };

    until_stopped(app, hints::run(app.clone()));
    if let Some(launching) = &shared.launching {
        until_stopped(app, launches::run(app.clone(), launching.launcher.clone()));
    }
    if shared.owner.is_none() {
        every(app, HALF_A_SECOND, "fire schedules", schedules::tick);
    }
    if !shared.webhook_hosts.is_empty() {
        every(app, HALF_A_SECOND, "call webhooks", webhooks::tick);
    }
    match shared.retention {
        Some(keep) => every(app, HOUR, "remove old data", move |app| async move {
            let collected = retention::collect(&app, keep).await?;
            tracing::info!(?collected, "removed old data");
            Ok(())
        }),
        None => every(
            app,
            HOUR,
            "renew the claim on the store",
            |app| async move { claims::renew(&app).await },
        ),
    }
}

fn until_stopped(app: &App, job: impl Future<Output = ()> + Send + 'static) {
    let stopping = app.stopping.clone();
    app.tasks.spawn(stopping.run_until_cancelled_owned(job));
}

/// An outage is logged once, by `health`, rather than by every job at every tick.
fn every<T, F>(app: &App, period: Duration, job: &'static str, tick: T)
where
    T: Fn(App) -> F + Send + 'static,
    F: Future<Output = Result<()>> + Send,
{
    let own_app = app.clone();
    until_stopped(app, async move {
        // A server that is restarted more often than the period must still get round to it.
        tokio::time::sleep(period.min(Duration::from_secs(60))).await;
        loop {
            if let Err(error) = tick(own_app.clone()).await
                && !error.is_outage()
            {
                tracing::error!(%error, "could not {job}");
            }
            tokio::time::sleep(period).await;
        }
    });
}
