//! Starting and stopping a server.

use std::time::Duration;

use millrace_api::Endpoint;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Config, StartError, app::App, caller, claims, jobs, listen, routes};

/// How long requests in flight get to finish when the server stops.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

pub struct Server {
    endpoint: Endpoint,
    url: Option<String>,
    admin_token: Option<String>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Server {
    pub async fn start(config: Config) -> Result<Self, StartError> {
        let app = App::start(config).await?;
        // Should anything below fail, this stops what has been started.
        let guard = app.stopping.clone().drop_guard();

        let endpoint = listen::private(&app)?;
        let mut url = None;
        let mut admin_token = None;
        if let Some(shared) = &app.shared {
            let enrolled = claims::enrol(&app).await;
            enrolled.map_err(|error| StartError::Claim(error.to_string()))?;
            url = Some(listen::public(
                routes::router(app.clone()),
                shared.listen,
                shared.tls.as_ref(),
                &app.stopping,
                &app.tasks,
            )?);
            if shared.require_tokens && shared.owner.is_none() {
                let secret = caller::new_secret();
                let is_first = app.db.add_first_token(&caller::hash(&secret)).await?;
                admin_token = is_first.then_some(secret);
            }
        }
        jobs::spawn(&app);
        Ok(Self {
            endpoint,
            url,
            admin_token,
            stopping: guard.disarm(),
            tasks: app.tasks.clone(),
        })
    }

    /// A socket for this process and its workers. It needs no token, and no other user can connect.
    pub fn endpoint(&self) -> Endpoint {
        self.endpoint.clone()
    }

    pub fn url(&self) -> Option<String> {
        self.url.clone()
    }

    /// The token that was made because the database had none.
    pub fn admin_token(&self) -> Option<&str> {
        self.admin_token.as_deref()
    }

    pub async fn stop(self) {
        self.stopping.cancel();
        self.tasks.close();
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, self.tasks.wait()).await;
    }
}
