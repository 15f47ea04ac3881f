//! Moving stored objects to and from a server, streamed.

use std::{
    io::{self, Write},
    path::Path,
    time::Duration,
};

use futures_util::{TryStreamExt, stream};
use millrace_artifacts::{Remote, RemoteError, hash_file};
use millrace_contract::{Digest, Failure};
use reqwest::{Body, Method, Response};
use serde::Serialize;
use tokio::runtime::Handle;
use tokio_util::io::ReaderStream;

use super::{Client, Error};
use millrace_api::Fingerprint;

const CHUNK_BYTES: usize = 1 << 20;

/// A transfer may take any time, but not stand still for this long.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

impl Client {
    /// Puts a file in the server's store, unless its content is there already.
    pub async fn upload(&self, path: &Path) -> Result<Digest, Error> {
        let owned = path.to_owned();
        let hashed = tokio::task::spawn_blocking(move || hash_file(&owned)).await;
        let hashed = hashed.map_err(io::Error::other).flatten();
        let digest = hashed.map_err(|error| file_error(path, &error))?;
        self.upload_as(digest, path).await?;
        Ok(digest)
    }

    /// As [`Client::upload`], for a file whose digest is known.
    pub async fn upload_as(&self, digest: Digest, path: &Path) -> Result<(), Error> {
        let route = ["artifacts", &digest.to_string()];
        let probe = self.send(Method::HEAD, &route, |head| head.timeout(STALL_TIMEOUT));
        if probe.await.is_err() {
            self.put_file(&route, &(), path).await?;
        }
        Ok(())
    }

    pub(super) async fn put_file(
        &self,
        route: &[&str],
        query: &impl Serialize,
        path: &Path,
    ) -> Result<(), Error> {
        let metadata = std::fs::metadata(path).map_err(|error| file_error(path, &error))?;
        let sent = self.send(Method::PUT, route, |put| {
            let chunks = stream::once(tokio::fs::File::open(path.to_owned()))
                .map_ok(|file| ReaderStream::with_capacity(file, CHUNK_BYTES))
                .try_flatten();
            put.query(query)
                .header("Content-Type", "application/octet-stream")
                .header("Content-Length", metadata.len())
                .body(Body::wrap_stream(chunks))
        });
        sent.await.map(drop)
    }

    pub(super) async fn copy_body(
        &self,
        mut response: Response,
        to: &mut (dyn Write + Send),
    ) -> Result<(), Error> {
        while let Ok(chunk) = tokio::time::timeout(STALL_TIMEOUT, response.chunk()).await {
            let Some(chunk) = chunk.map_err(|error| self.unreachable(&error))? else {
                return Ok(());
            };
            to.write_all(&chunk)
                .map_err(|error| Error::Other(format!("could not save a download: {error}")))?;
        }
        Err(Error::Unreachable {
            server: response.url().origin().ascii_serialization(),
            cause: "the download stalled".to_owned(),
        })
    }
}

pub(super) fn file_error(path: &Path, error: &io::Error) -> Error {
    Error::Other(format!("{}: {error}", path.display()))
}

/// A server's store as the far side of a [`Mirror`](millrace_artifacts::Mirror). Its calls block,
/// so make them outside the runtime's own threads.
pub struct ServerObjects {
    client: Client,
    runtime: Handle,
    route: &'static [&'static str],
    query: Fingerprint,
}

impl ServerObjects {
    /// Any object, under a person's token.
    pub fn new(client: Client, runtime: Handle) -> Self {
        Self {
            client,
            runtime,
            route: &["artifacts"],
            query: Fingerprint::default(),
        }
    }

    /// One attempt's objects, through [`Client::for_attempt`]. The fingerprint says which
    /// checkpoint is its own.
    pub fn for_attempt(client: Client, runtime: Handle, fingerprint: Option<Digest>) -> Self {
        Self {
            client,
            runtime,
            route: &["work", "objects"],
            query: Fingerprint { fingerprint },
        }
    }

    fn failure(digest: Digest, error: Error) -> RemoteError {
        let failure = match error.status() {
            Some(404) => Failure::corrupt(digest, "is missing"),
            _ => Failure::error(error.to_string()),
        };
        RemoteError {
            failure,
            transient: error.is_transient(),
        }
    }
}

impl Remote for ServerObjects {
    fn fetch(&self, digest: Digest, to: &mut (dyn Write + Send)) -> Result<(), RemoteError> {
        let name = digest.to_string();
        let route = [self.route, &[name.as_str()]].concat();
        let download = self.runtime.block_on(async {
            let client = &self.client;
            let request = client.send(Method::GET, &route, |get| get.query(&self.query));
            client.copy_body(request.await?, to).await
        });
        download.map_err(|error| Self::failure(digest, error))
    }

    fn push(&self, digest: Digest, from: &Path) -> Result<(), RemoteError> {
        let name = digest.to_string();
        let route = [self.route, &[name.as_str()]].concat();
        self.runtime
            .block_on(self.client.put_file(&route, &(), from))
            .map_err(|error| Self::failure(digest, error))
    }
}
