//! The Rust client, for Python. Requests and replies cross as JSON.

use std::{path::PathBuf, sync::Arc};

use millrace::Home;
use millrace_api::{Endpoint, ExecutorId, TraceParent};
use millrace_artifacts::{Folder, Store};
use millrace_builtins::{Builtins, table_batches};
use millrace_client::{Client, Objects};
use millrace_contract::{Blobs, Digest, Failure};
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    error::{Error, Result},
    frames::to_pyarrow,
    model::Model,
    threads::wait,
};

/// It must not be used after a fork.
#[pyclass(frozen, skip_from_py_object, module = "millrace._native")]
#[derive(Clone)]
pub(crate) struct Connection {
    pub client: Client,
    /// For local runs.
    pub executor: Option<ExecutorId>,
    /// The server's store, if this process can open it.
    pub store: Option<Folder>,
    /// Where copies of the server's objects may lie for a while.
    pub work: PathBuf,
    pub catalog: Arc<Builtins>,
}

/// What `millrace stand-by` prints.
#[derive(Deserialize)]
struct Greeting {
    endpoint: Endpoint,
    executor: ExecutorId,
    store: Option<PathBuf>,
}

#[pymethods]
impl Connection {
    #[staticmethod]
    fn remote(server: &str, token: Option<&str>, traceparent: &str) -> Result<Self> {
        let endpoint = Endpoint::parse(server)
            .map_err(|why| Error::BadInput(format!("MILLRACE_SERVER is not valid: {why}")))?;
        Self::to(Client::new(endpoint, token)?, traceparent)
    }

    #[staticmethod]
    fn private(greeting: &str, traceparent: &str) -> Result<Self> {
        let greeting: Greeting = serde_json::from_str(greeting)?;
        let mut connection = Self::to(Client::new(greeting.endpoint, None)?, traceparent)?;
        connection.executor = Some(greeting.executor);
        connection.store = greeting.store.as_deref().map(Folder::open).transpose()?;
        Ok(connection)
    }

    fn request(
        &self,
        python: Python<'_>,
        method: &str,
        path: Vec<String>,
        query: Vec<(String, String)>,
        body: Option<String>,
    ) -> Result<String> {
        let body = body.map(RawValue::from_string).transpose()?;
        let path = Vec::from_iter(path.iter().map(String::as_str));
        wait(python, async |_| {
            let call = self
                .client
                .call_route(method, &path, &query, body.as_deref());
            Ok(call.await?.get().to_owned())
        })
    }

    /// Returns any warnings.
    fn save_query(
        &self,
        python: Python<'_>,
        run: &str,
        query: &str,
        to: PathBuf,
    ) -> Result<Vec<String>> {
        wait(python, async |_| {
            Ok(self.client.save_query(run, query, &to).await?)
        })
    }

    fn table<'py>(&self, python: Python<'py>, digest: &str) -> Result<Bound<'py, PyAny>> {
        let (schema, batches) = self.fetch(python, digest, table_batches)?;
        to_pyarrow(python, schema, batches)
    }

    fn model(&self, python: Python<'_>, digest: &str) -> Result<Model> {
        self.fetch(python, digest, |blobs, digest| {
            Model::copy_from(&**blobs, digest)
        })
    }

    fn object(&self, python: Python<'_>, digest: &str) -> Result<Vec<u8>> {
        self.fetch(python, digest, |blobs, digest| blobs.get(digest))
    }
}

impl Connection {
    pub(crate) fn objects(&self) -> Objects {
        match &self.store {
            Some(folder) => Objects::Store(Store::Folder(folder.clone()), self.work.clone()),
            None => Objects::Server(self.client.clone(), self.work.clone()),
        }
    }

    fn to(client: Client, traceparent: &str) -> Result<Self> {
        let home = Home::locate().map_err(Error::other)?;
        Ok(Self {
            client: client.within(TraceParent::parse(traceparent)),
            executor: None,
            store: None,
            work: home.work(),
            catalog: home.builtins(),
        })
    }

    fn fetch<T: Send + 'static>(
        &self,
        python: Python<'_>,
        digest: &str,
        read: fn(&Arc<dyn Blobs>, Digest) -> std::result::Result<T, Failure>,
    ) -> Result<T> {
        let digest = digest.parse().map_err(Error::other)?;
        wait(python, async |threads| {
            let on_pool =
                move |blobs: &Arc<dyn Blobs>| threads.pool.install(|| read(blobs, digest));
            Ok(self.objects().with(on_pool).await?)
        })
    }
}
