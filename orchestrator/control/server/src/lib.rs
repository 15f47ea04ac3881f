//! The REST API, the dispatcher that drives the engine, and the background jobs.
//!
//! A local command runs this same server inside its own process. Servers keep nothing that is not in Postgres
//! or the store, so any number may share them.

mod app;
mod auth;
mod browser;
mod claims;
mod compile;
mod connections;
mod dispatch;
mod error;
mod extract;
mod forecast;
mod jobs;
mod listen;
mod news;
mod routes;
mod telemetry;
mod transfer;
mod ui;
mod views;

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use millrace_api::{Endpoint, Retention};
use millrace_artifacts::{DataRoot, S3Access, S3Url, Store};
use millrace_contract::{Catalog, Describer, Scorer};
use millrace_db::Db;
use millrace_engine::{LaunchPolicy, Launcher};
use millrace_pipeline::ids::StoreId;
pub use routes::openapi;
use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
pub use ui::{Owner, Ui};

use crate::{
    app::{App, Services},
    dispatch::Dispatcher,
    news::News,
};

pub const DEFAULT_LEASE: Duration = Duration::from_secs(15);

/// A local command that dies is noticed at once by its lock file, so its lease can afford to outlast a pause.
const LOCAL_LEASE: Duration = Duration::from_secs(120);

/// How long requests in flight get to finish when the server stops.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

pub struct Config {
    pub database_url: String,
    /// The home that the database is private to, if it is.
    pub database_home: Option<PathBuf>,
    pub store: Store,
    pub s3: S3Access,
    pub catalog: Arc<dyn Catalog>,
    pub scorer: Arc<dyn Scorer>,
    pub describer: Arc<dyn Describer>,
    pub ui: Arc<dyn Ui>,
    /// `None` inside a local command, which opens no port and fires no schedule.
    pub shared: Option<Shared>,
}

/// The settings of `millrace server`.
#[derive(Clone)]
pub struct Shared {
    pub listen: SocketAddr,
    pub tls: Option<Tls>,
    pub lease: Duration,
    pub data_root: Option<PathBuf>,
    pub allow_s3: Vec<S3Url>,
    pub require_tokens: bool,
    /// `host` or `host:port`.
    pub webhook_hosts: Vec<String>,
    pub webhook_secret: Option<String>,
    pub retention: Option<Retention>,
    pub launching: Option<Launching>,
    /// Set by `millrace ui`, which fires no schedule and makes no admin token.
    pub owner: Option<Owner>,
}

/// How to get executors for tasks that no standing one could take.
#[derive(Clone)]
pub struct Launching {
    pub launcher: Arc<dyn Launcher>,
    /// The most at once.
    pub limit: usize,
}

/// PEM files.
#[derive(Clone)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Database(#[from] millrace_db::Error),
    #[error("{0}")]
    Settings(String),
    #[error("{0}")]
    Listen(String),
    #[error("could not claim the artifact store for this database: {0}")]
    Claim(String),
}

pub struct Server {
    endpoint: Endpoint,
    url: Option<String>,
    admin_token: Option<String>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Server {
    pub async fn start(config: Config) -> Result<Self, StartError> {
        let Config {
            database_url,
            database_home,
            store,
            s3,
            catalog,
            scorer,
            describer,
            ui,
            shared,
        } = config;
        let data_root = shared.as_ref().map(Shared::check).transpose()?.flatten();
        let db = Db::open(&database_url).await?;
        let (stopping, tasks, news) = (
            CancellationToken::new(),
            TaskTracker::new(),
            News::default(),
        );
        let launching = shared.as_ref().and_then(|shared| shared.launching.as_ref());
        let launches = launching.map(|it| LaunchPolicy {
            store: StoreId(store.id()),
            limit: it.limit,
        });
        let dispatcher = Dispatcher::spawn(
            db.clone(),
            store.clone(),
            news.clone(),
            launches,
            &tasks,
            stopping.clone(),
        );
        let app = App::new(Services {
            lease: shared.as_ref().map_or(LOCAL_LEASE, |shared| shared.lease),
            compilers: Semaphore::new(std::thread::available_parallelism().map_or(2, usize::from)),
            claimant: claims::Claimant::new(database_home),
            recent_tokens: auth::RecentTokens::default(),
            stopping: stopping.clone(),
            db,
            store,
            s3,
            catalog,
            scorer,
            describer,
            ui,
            dispatcher,
            news,
            data_root,
            shared,
        });
        // Should anything below fail, this stops what has been started.
        let guard = stopping.clone().drop_guard();

        let endpoint = listen::private(&app, &tasks)?;
        let (mut url, mut admin_token) = (None, None);
        if let Some(shared) = &app.shared {
            claims::enrol(&app)
                .await
                .map_err(|error| StartError::Claim(error.to_string()))?;
            url = Some(listen::public(&app, shared, &tasks).await?);
            if shared.require_tokens && shared.owner.is_none() {
                admin_token = auth::first_token(&app.db).await?;
            }
        }
        jobs::spawn(&app, &tasks);
        Ok(Self {
            endpoint,
            url,
            admin_token,
            stopping: guard.disarm(),
            tasks,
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

impl Shared {
    /// Refuses settings that cannot work, and opens the data root.
    fn check(&self) -> Result<Option<DataRoot>, StartError> {
        let refuse = |message: &str| Err(StartError::Settings(message.to_owned()));
        if !self.require_tokens && !self.listen.ip().is_loopback() {
            return refuse("--no-auth works only on a loopback address");
        }
        if !(Duration::from_millis(500)..=Duration::from_secs(3600)).contains(&self.lease) {
            return refuse("--lease must be between 500ms and 1h");
        }
        if !self.webhook_hosts.is_empty() && self.webhook_secret.is_none() {
            return refuse("webhooks are signed, so allowing them needs MILLRACE_WEBHOOK_SECRET");
        }
        let open = |root: &PathBuf| {
            DataRoot::confined(root).map_err(|error| {
                StartError::Settings(format!("data root {}: {error}", root.display()))
            })
        };
        self.data_root.as_ref().map(open).transpose()
    }
}
