//! Keeping the dedicated executors that exist in step with those that the engine wants.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
use millrace_engine::{Engine, Launch, LaunchState, Launcher};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{app::App, dispatch::Command};

/// How often the engine is asked whether it wants anything new.
const POLL: Duration = Duration::from_millis(250);
/// How often the launcher looks, while anything is wanted and while nothing is.
const BUSY_PERIOD: Duration = Duration::from_secs(1);
const IDLE_PERIOD: Duration = Duration::from_secs(10);

pub(super) async fn run(app: App, launcher: Arc<dyn Launcher>) {
    let mut known = Vec::new();
    let mut next_look = Instant::now();
    let mut last_error = None;
    loop {
        tokio::time::sleep(POLL).await;
        let Some(launches) = wanted(&app).await else {
            continue;
        };
        let executors: Vec<_> = launches.iter().map(|launch| launch.executor).collect();
        if executors == known && Instant::now() < next_look {
            continue;
        }
        let error = reconcile(&app, &*launcher).await.err();
        if error != last_error
            && let Some(error) = &error
        {
            tracing::error!(%error, "could not reach Kubernetes");
        }
        // One more look follows the last executor, to see it gone.
        let is_idle = executors.is_empty() && known.is_empty();
        next_look = Instant::now() + if is_idle { IDLE_PERIOD } else { BUSY_PERIOD };
        known = executors;
        last_error = error;
    }
}

async fn reconcile(app: &App, launcher: &dyn Launcher) -> Result<(), String> {
    // The launcher chooses when to ask what is wanted. Its report is about the answer that it got.
    let answer = Mutex::new(Vec::new());
    let ask = || {
        let asking = async {
            let launches = wanted(app).await?;
            *answer.lock() = launches.clone();
            Some(launches)
        };
        asking.boxed()
    };
    let seen = launcher.reconcile(&ask).await;
    let launches = match seen {
        Ok(_) => answer.into_inner(),
        Err(_) => wanted(app).await.unwrap_or_default(),
    };

    let mut news = Vec::new();
    for launch in launches {
        let state = match &seen {
            Ok(states) => states.get(&launch.executor).cloned(),
            Err(error) => Some(LaunchState::Pending {
                reason: format!("cannot be started or seen: {error}"),
            }),
        };
        // Storing what is already known would cost a commit every second.
        match state {
            None => {}
            Some(LaunchState::Running) if launch.pending.is_none() => {}
            Some(LaunchState::Pending { reason }) if launch.pending.as_ref() == Some(&reason) => {}
            Some(state) => news.push((launch.executor, state)),
        }
    }
    if !news.is_empty() {
        // After an outage, the next look finds the same news.
        let _ = app.dispatcher.execute(Command::LaunchesChanged(news)).await;
    }
    seen.map(drop)
}

async fn wanted(app: &App) -> Option<Vec<Launch>> {
    app.dispatcher.inspect(Engine::launches).await.ok()
}
