//! A command's way to the engine. It is always a client of a server: the one in `MILLRACE_SERVER`, or else
//! one that it starts inside its own process.

use std::sync::Arc;

use anyhow::{Context, Result};
use millrace_api::{Endpoint, TraceParent};
use millrace_artifacts::{Folder, Mirror};
use millrace_client::{Client, ServerObjects};
use millrace_contract::Blobs;
use millrace_postgres::{Cluster, Owners};
use millrace_server::{Config, Server, Shared};
use millrace_worker::Sidecar;
use tokio::{runtime::Handle, task::spawn_blocking};

use crate::home::{Home, variable};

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
            None => Self::start(None).await?,
        };
        session.run(work).await
    }

    /// Starts a server on the database. Without `shared`, nothing outside this command can reach it.
    pub(crate) async fn start(shared: Option<Shared>) -> Result<Self> {
        let home = Home::create()?;
        let store = home.store()?;
        let given_url = variable("MILLRACE_DATABASE_URL");
        let owners = Owners::open(home.root(), given_url.as_deref())?;
        let (database_url, cluster) = match given_url {
            Some(url) => (url, None),
            None => {
                let home = home.clone();
                let cluster =
                    spawn_blocking(move || Cluster::join(home.root(), home.keeper())).await??;
                (cluster.url().to_owned(), Some(cluster))
            }
        };
        let sidecar = Arc::new(Sidecar::new(home.worker(), store.address()));
        let catalog = home.builtins();
        let ui = Arc::new(crate::web::Web::new(&home)?);
        let config = Config {
            database_url,
            database_home: cluster
                .is_some()
                .then(|| home.root().canonicalize())
                .transpose()?,
            store,
            s3: home.s3(),
            catalog,
            scorer: sidecar.clone(),
            describer: sidecar,
            ui,
            shared,
        };
        let server = Server::start(config).await?;
        let client = Client::new(server.endpoint(), None)?.within(traceparent());
        fail_abandoned_runs(&owners, &client).await?;
        Ok(Self {
            client,
            home,
            inside: Some(Inside {
                server,
                owners,
                _cluster: cluster,
            }),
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

    /// Runs `work`, which may block, with the server's stored objects.
    pub(crate) async fn with_objects<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<dyn Blobs>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        millrace_postgres::create_private_folder(&self.home.work())?;
        let copies = tempfile::tempdir_in(self.home.work())
            .context("could not make a folder for downloads")?;
        let blobs: Arc<dyn Blobs> = if self.inside.is_some() {
            Arc::new(self.home.store()?.for_task(copies.path(), None))
        } else {
            let remote = ServerObjects::new(self.client.clone(), Handle::current());
            Arc::new(Mirror::new(Folder::open(copies.path())?, remote))
        };
        spawn_blocking(move || work(&blobs)).await?
    }
}

/// A client of `MILLRACE_SERVER`, if that is set.
pub(crate) fn remote_client() -> Result<Option<Client>> {
    let Some(server) = variable("MILLRACE_SERVER") else {
        return Ok(None);
    };
    let endpoint = Endpoint::parse(&server)
        .map_err(|why| crate::exit::Invalid(format!("MILLRACE_SERVER is not valid: {why}")))?;
    Ok(Some(
        Client::new(endpoint, variable("MILLRACE_TOKEN").as_deref())?.within(traceparent()),
    ))
}

/// The span of whatever started this command, such as a CI job.
fn traceparent() -> Option<TraceParent> {
    TraceParent::parse(&variable("TRACEPARENT")?)
}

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
