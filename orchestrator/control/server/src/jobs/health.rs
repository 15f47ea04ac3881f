//! Saying in the log when the database stops taking writes, even while nobody asks anything of it.

use std::time::Duration;

use crate::app::App;

const PERIOD: Duration = Duration::from_secs(1);

pub(super) async fn run(app: App) {
    let mut was_up = true;
    loop {
        tokio::time::sleep(PERIOD).await;
        let checked = app.db.check().await;
        match (&checked, was_up) {
            (Err(error), true) => tracing::warn!("{error}"),
            (Ok(()), false) => tracing::info!("the database is back"),
            _ => {}
        }
        was_up = checked.is_ok();
    }
}
