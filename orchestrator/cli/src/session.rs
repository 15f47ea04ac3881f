//! A command's way to the engine. It is always a client of a server: the one in `MILLRACE_SERVER`,
//! or else one that it starts in its own process. So local and remote use share one code path and
//! one engine, and only `check` and what uses a model file need no database.

use std::sync::Arc;

use anyhow::Result;
use millrace_api::{Endpoint, TraceParent};
use millrace_client::{Client, Objects};
use millrace_postgres::{Cluster, Owners};
use millrace_server::{Config, Server, Shared};
use millrace_worker::{QueryLimits, Sidecar};
use tokio::task::spawn_blocking;

use crate::{
    exit::Invalid,
    home::{Home, variable},
    queries::{WorkerQueries, private_limits},
    web::Web,
};

pub(crate) struct Session {
    pub client: Client,
    pub home: Home,
    /// `None` when the server is elsewhere.
    pub inside: Option<Inside>,
}

pub(crate) struct Inside {
    pub server: Server,
    pub owners: Owners,
    _cluster: Option<Cluster>,
}

impl Session {
    /// Runs `work` against whichever server the environment names.
    pub(crate) async fn with<T>(work: impl AsyncFnOnce(&Self) -> Result<T>) -> Result<T> {
        let session = match remote_client()? {
            Some(client) => Self {
                client,
                home: Home::locate()?,
                inside: None,
            },
            None => Self::private().await?,
        };
        session.run(work).await
    }

    /// Starts a server for this command alone.
    pub(crate) async fn private() -> Result<Self> {
        Self::start(None, private_limits(), false).await
    }

    /// Starts a server on the database. Without `shared`, nothing outside this command can reach
    /// it. With `allow_exec`, its predict route loads models that run code.
    pub(crate) async fn start(
        shared: Option<Shared>,
        queries: QueryLimits,
        allow_exec: bool,
    ) -> Result<Self> {
        let home = Home::create()?;
        let store = home.store()?;
        let given_url = variable("MILLRACE_DATABASE_URL");
        let owners = Owners::open(home.root(), given_url.as_deref())?;
        let (database_url, database_home, _cluster) = match given_url {
            Some(url) => (url, None, None),
            None => {
                let root = home.root().canonicalize()?;
                let home = home.clone();
                let joining = spawn_blocking(move || Cluster::join(home.root(), home.keeper()));
                let cluster = joining.await??;
                (cluster.url().to_owned(), Some(root), Some(cluster))
            }
        };
        let sidecar = Arc::new(Sidecar::new(home.model_worker(allow_exec), store.address()));
        let config = Config {
            database_url,
            database_home,
            store,
            cloud: home.cloud(),
            catalog: home.builtins(),
            scorer: sidecar.clone(),
            describer: sidecar,
            queries: Arc::new(WorkerQueries::new(&home, queries)?),
            ui: Arc::new(Web::new(&home)?),
            shared,
        };
        let server = Server::start(config).await?;
        let client = Client::new(server.endpoint(), None)?.within(traceparent());
        fail_abandoned_runs(&owners, &client).await?;
        let inside = Some(Inside {
            server,
            owners,
            _cluster,
        });
        Ok(Self {
            client,
            home,
            inside,
        })
    }

    /// Stops the server inside, however `work` ends.
    pub(crate) async fn run<T>(self, work: impl AsyncFnOnce(&Self) -> Result<T>) -> Result<T> {
        let result = work(&self).await;
        if let Some(inside) = self.inside {
            inside.server.stop().await;
        }
        result
    }

    pub(crate) fn objects(&self) -> Result<Objects> {
        Ok(match self.inside {
            Some(_) => Objects::Store(self.home.store()?, self.home.work()),
            None => Objects::Server(self.client.clone(), self.home.work()),
        })
    }
}

/// [`Session::with`], for a command that only makes requests.
pub(crate) async fn ask<T>(
    requests: impl AsyncFnOnce(&Client) -> Result<T, millrace_client::Error>,
) -> Result<T> {
    Session::with(async |session| Ok(requests(&session.client).await?)).await
}

/// A client of `MILLRACE_SERVER`, if that is set.
pub(crate) fn remote_client() -> Result<Option<Client>> {
    let Some(server) = variable("MILLRACE_SERVER") else {
        return Ok(None);
    };
    let endpoint = Endpoint::parse(&server)
        .map_err(|why| Invalid(format!("MILLRACE_SERVER is not valid: {why}")))?;
    let client = Client::new(endpoint, variable("MILLRACE_TOKEN").as_deref())?;
    Ok(Some(client.within(traceparent())))
}

/// The span of whatever started this command, such as a CI job.
fn traceparent() -> Option<TraceParent> {
    TraceParent::parse(&variable("TRACEPARENT")?)
}

/// A local run's command holds a lock, by which the next command knows at once that it has died.
async fn fail_abandoned_runs(owners: &Owners, client: &Client) -> Result<()> {
    for owner in owners.dead()? {
        let left = match owner.id().parse() {
            Ok(id) => client.leave(id).await,
            Err(_) => Ok(()),
        };
        // A refusal means that its lease had ended already.
        if !left.is_err_and(|error| error.is_transient()) {
            owner.forget();
        }
    }
    Ok(())
}
