//! The routes for executors, and for workers, whose token is [`Client::for_attempt`].

use std::{collections::BTreeMap, fs::File, net::SocketAddr, path::Path, time::Duration};

use millrace_api::*;
use millrace_contract::Digest;
use reqwest::{Method, RequestBuilder};

use super::{Client, Error, objects::file_error};

impl Client {
    pub async fn join(&self, join: &Join) -> Result<Lease, Error> {
        self.post(&["executors"], join).await
    }

    /// Fails with 410 once the lease has been revoked, as does [`Client::sync`].
    pub async fn heartbeat(&self, id: ExecutorId, timeout: Duration) -> Result<(), Error> {
        let path = ["executors", &id.to_string(), "heartbeat"];
        self.call(Method::POST, &path, |post| post.timeout(timeout))
            .await
    }

    pub async fn sync(
        &self,
        id: ExecutorId,
        sync: &Sync,
        timeout: Duration,
    ) -> Result<Orders, Error> {
        let path = ["executors", &id.to_string(), "sync"];
        self.call(Method::POST, &path, |post| post.timeout(timeout).json(sync))
            .await
    }

    pub async fn ship_logs(
        &self,
        id: ExecutorId,
        logs: &LogBatch,
        timeout: Duration,
    ) -> Result<(), Error> {
        let path = ["executors", &id.to_string(), "logs"];
        self.call(Method::POST, &path, |post| post.timeout(timeout).json(logs))
            .await
    }

    /// The executor's attempts whose stacks someone is waiting for.
    pub async fn stacks_wanted(&self, id: ExecutorId) -> Result<Vec<AttemptId>, Error> {
        let path = ["executors", &id.to_string(), "stack-requests"];
        self.get(&path, &()).await
    }

    /// Ends an executor's lease. If it belonged to a local command, that command's runs fail.
    pub async fn leave(&self, id: ExecutorId) -> Result<(), Error> {
        self.delete(&["executors", &id.to_string()]).await
    }

    /// A client that reaches only what one attempt needs, and only while it is live.
    #[must_use]
    pub fn for_attempt(&self, attempt: AttemptId) -> Self {
        self.with_token(&format!("{ATTEMPT_TOKEN_PREFIX}{attempt}"))
    }

    pub async fn look_up_cache(&self, fingerprint: Digest) -> Result<CacheLookup, Error> {
        let fingerprint = Some(fingerprint);
        self.get(&["work", "cache"], &Fingerprint { fingerprint })
            .await
    }

    pub async fn checkpoint(&self, fingerprint: Option<Digest>) -> Result<CheckpointLookup, Error> {
        self.get(&["work", "checkpoint"], &Fingerprint { fingerprint })
            .await
    }

    pub async fn save_checkpoint(
        &self,
        fingerprint: Option<Digest>,
        pointer: CheckpointPointer,
    ) -> Result<(), Error> {
        let fill = |put: RequestBuilder| put.query(&Fingerprint { fingerprint }).json(&pointer);
        self.call(Method::PUT, &["work", "checkpoint"], fill).await
    }

    /// Says where this rank listens, and waits a little for the rest of its gang to do so.
    pub async fn announce(&self, address: SocketAddr) -> Result<RollCall, Error> {
        self.put(&["work", "gang"], &RankAddress { address }).await
    }

    /// The names of the files under the server's data root that a path or glob matches.
    pub async fn data_files(&self, path: &str) -> Result<Vec<String>, Error> {
        self.get(&["work", "files"], &data_path(path, None)).await
    }

    /// Of all the names that the step's paths give there, those that lead to the file of another.
    pub async fn data_file_aliases(&self) -> Result<BTreeMap<String, String>, Error> {
        self.get(&["work", "aliases"], &()).await
    }

    pub async fn download_data_file(&self, path: &str, name: &str, to: &Path) -> Result<(), Error> {
        let query = data_path(path, Some(name));
        let request = self.send(Method::GET, &["work", "file"], |get| get.query(&query));
        let response = request.await?;
        let mut file = File::create(to).map_err(|error| file_error(to, &error))?;
        self.copy_body(response, &mut file).await
    }

    pub async fn upload_data_file(&self, path: &str, from: &Path) -> Result<(), Error> {
        let query = data_path(path, None);
        self.put_file(&["work", "file"], &query, from).await
    }
}

fn data_path(path: &str, name: Option<&str>) -> DataPath {
    DataPath {
        path: path.to_owned(),
        name: name.map(str::to_owned),
    }
}
