//! Telling other servers of a commit, and hearing of theirs, sooner than their next poll would.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use uuid::Uuid;

use crate::app::App;

/// Commits that come closer together than this share a hint.
const SHORTEST_GAP: Duration = Duration::from_millis(20);

/// A connection that died in silence never says so, so the listener is renewed after this long
/// without a hint.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

pub(super) async fn run(app: App) {
    let me = Uuid::new_v4().to_string();
    tokio::join!(send(&app, &me), listen(&app, &me));
}

async fn send(app: &App, me: &str) {
    loop {
        app.dispatcher.status.committed.notified().await;
        let _ = app.db.send_hint(me).await;
        sleep(SHORTEST_GAP).await;
    }
}

async fn listen(app: &App, me: &str) {
    loop {
        if let Ok(mut hints) = app.db.listen().await {
            while let Ok(Some(sender)) = timeout(LONGEST_SILENCE, hints.next()).await {
                if sender != me {
                    app.dispatcher.hint();
                }
            }
        }
        sleep(Duration::from_secs(1)).await;
    }
}
