//! Waiting for a server or a store that is away.

use std::{
    fmt::Display,
    time::{Duration, Instant},
};

pub(crate) const RETRY_DELAY: Duration = Duration::from_millis(250);
const WARNING_GAP: Duration = Duration::from_secs(30);

/// Paces the tries to join, and the warnings about them.
#[derive(Default)]
pub(crate) struct Joining {
    last_warning: Option<Instant>,
}

impl Joining {
    pub(crate) async fn pause(&mut self, cause: impl Display) {
        self.last_warning.take_if(|at| at.elapsed() > WARNING_GAP);
        if self.last_warning.is_none() {
            tracing::warn!("waiting to join: {cause}");
            self.last_warning = Some(Instant::now());
        }
        tokio::time::sleep(RETRY_DELAY).await;
    }
}
