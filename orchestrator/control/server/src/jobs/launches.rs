//! Keeping the dedicated executors that exist in step with those that the engine wants.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures_util::FutureExt;
use millrace_engine::{Launch, LaunchState, Launcher};
use tokio::time::Instant;

use crate::{app::App, dispatch::Command};

/// How often the engine is asked whether it wants anything new.
const GLANCE: Duration = Duration::from_millis(250);
/// How often the launcher looks, while anything is wanted and while nothing is.
const BUSY_PERIOD: Duration = Duration::from_secs(1);
const IDLE_PERIOD: Duration = Duration::from_secs(10);

pub(super) async fn run(app: App, launcher: Arc<dyn Launcher>) {
    let (mut known, mut next_look, mut last_error) = (Vec::new(), Instant::now(), None);
    loop {
        tokio::time::sleep(GLANCE).await;
        let Some(launches) = wanted(&app).await else {
            continue;
        };
        let executors: Vec<_> = launches.iter().map(|launch| launch.executor).collect();
        if executors == known && Instant::now() < next_look {
            continue;
        }
        let error = reconcile(&app, &*launcher).await.err();
        if let Some(error) = error.as_ref().filter(|_| error != last_error) {
            tracing::error!(%error, "could not reach Kubernetes");
        }
        // One more look follows the last executor, to see it gone.
        let is_idle = executors.is_empty() && known.is_empty();
        next_look = Instant::now() + if is_idle { IDLE_PERIOD } else { BUSY_PERIOD };
        (known, last_error) = (executors, error);
    }
}

async fn reconcile(app: &App, launcher: &dyn Launcher) -> Result<(), String> {
    let asked = Mutex::new(Vec::new());
    let ask = || {
        async {
            let launches = wanted(app).await?;
            asked
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .clone_from(&launches);
            Some(launches)
        }
        .boxed()
    };
    let seen = launcher.reconcile(&ask).await;
    let (mut states, mut asked) = (
        BTreeMap::new(),
        asked.into_inner().unwrap_or_else(PoisonError::into_inner),
    );
    match &seen {
        Ok(seen) => states.clone_from(seen),
        Err(error) => {
            asked = wanted(app).await.unwrap_or_default();
            let reason = format!("cannot be started or seen: {error}");
            states.extend(asked.iter().map(|it| {
                (
                    it.executor,
                    LaunchState::Pending {
                        reason: reason.clone(),
                    },
                )
            }));
        }
    }

    // Storing what is already known would cost a commit every second.
    let news = asked.into_iter().filter_map(
        |Launch {
             executor, pending, ..
         }| match states.remove(&executor)? {
            LaunchState::Running if pending.is_none() => None,
            LaunchState::Pending { reason } if Some(&reason) == pending.as_ref() => None,
            state => Some((executor, state)),
        },
    );
    let news: Vec<_> = news.collect();
    if !news.is_empty() {
        // After an outage, the next look finds the same news.
        let _ = app.dispatcher.execute(Command::LaunchesChanged(news)).await;
    }
    seen.map(drop)
}

async fn wanted(app: &App) -> Option<Vec<Launch>> {
    app.dispatcher
        .inspect(|engine| engine.launches())
        .await
        .ok()
}
