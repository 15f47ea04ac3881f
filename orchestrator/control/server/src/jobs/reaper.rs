//! Revoking the leases of executors that have gone quiet.

use std::time::Duration;

use tokio::time::Instant;

use crate::{app::App, dispatch::Command};

/// While this server or the database was away, no heartbeat could be stored. So silence counts
/// against an executor only once both have been up, without a break, for a whole term of its lease.
pub(super) async fn run(app: App) {
    let period = (app.lease / 4).min(Duration::from_secs(1));
    let mut watching_since = Instant::now();
    let mut last_look = Instant::now();
    let mut booted_at = None;
    loop {
        tokio::time::sleep(period).await;
        let watched = watching_since.elapsed();
        let look = app.db.watch_leases(watched).await;
        let was_paused = last_look.elapsed() > period + app.lease / 2;
        last_look = Instant::now();

        let Ok(look) = look else {
            booted_at = None;
            continue;
        };
        if booted_at.replace(look.booted_at) != Some(look.booted_at) || was_paused {
            watching_since = last_look;
        } else if look.lapsed {
            // A local command has no way to tell whether the servers that other executors use are
            // up.
            let reap = Command::Reap {
                watched,
                only_private: app.shared.is_none(),
            };
            if app.dispatcher.execute(reap).await.is_err() {
                booted_at = None;
            }
            last_look = Instant::now();
        }
    }
}
