//! NOTIFY between servers. It only saves waiting for the next poll, so nothing relies on it.

use sqlx::postgres::{PgListener, PgPoolOptions};

use crate::{Db, Error, Execute, connection::within, statement::DEADLINE};

pub struct Hints(PgListener);

impl Db {
    /// Sent outside the transaction that it tells of: inside, NOTIFY makes commits queue.
    pub async fn send_hint(&self, payload: &str) -> Result<(), Error> {
        self.execute(statement!("connection/notify", payload)).await
    }

    pub async fn listen(&self) -> Result<Hints, Error> {
        let listening = async {
            let options = self.engine.hosts.primary().options().await?;
            let pool = PgPoolOptions::new()
                .max_connections(1)
                .acquire_timeout(DEADLINE)
                .connect_lazy_with(options);
            let mut listener = PgListener::connect_with(&pool).await?;
            listener.eager_reconnect(false);
            listener.listen("millrace").await?;
            Ok(Hints(listener))
        };
        within(DEADLINE, listening).await
    }
}

impl Hints {
    /// The next hint's payload, or `None` once the connection is lost.
    pub async fn next(&mut self) -> Option<String> {
        let notification = self.0.try_recv().await.ok()??;
        Some(notification.payload().to_owned())
    }
}
