//! The routes for executors, and for workers, whose token is [`Client::for_attempt`].

use std::{collections::BTreeMap, net::SocketAddr, path::Path, time::Duration};

use millrace_contract::Digest;
use reqwest::Method;

use super::{Client, Error};
use crate::*;

impl Client {
    /// How the token of an attempt starts.
    pub const ATTEMPT_TOKEN_PREFIX: &str = "attempt_";

    pub async fn join(&self, join: &Join) -> Result<Lease, Error> {
        self.post(&["executors"], join).await
    }

    /// Fails with 410 once the lease has been revoked, as does [`Client::sync`].
    pub async fn heartbeat(&self, id: ExecutorId, timeout: Duration) -> Result<(), Error> {
        self.call(
            Method::POST,
            &["executors", &id.to_string(), "heartbeat"],
            |request| request.timeout(timeout),
        )
        .await
    }

    pub async fn sync(
        &self,
        id: ExecutorId,
        sync: &Sync,
        timeout: Duration,
    ) -> Result<Orders, Error> {
        let path = ["executors", &id.to_string(), "sync"];
        self.call(Method::POST, &path, |request| {
            request.timeout(timeout).json(sync)
        })
        .await
    }

    pub async fn ship_logs(
        &self,
        id: ExecutorId,
        batch: &LogBatch,
        timeout: Duration,
    ) -> Result<(), Error> {
        let path = ["executors", &id.to_string(), "logs"];
        self.call(Method::POST, &path, |request| {
            request.timeout(timeout).json(batch)
        })
        .await
    }

    /// Ends an executor's lease. If it belonged to a local command, that command's runs fail.
    pub async fn leave(&self, id: ExecutorId) -> Result<(), Error> {
        self.call(Method::DELETE, &["executors", &id.to_string()], |request| {
            request
        })
        .await
    }

    /// A client that reaches only what one attempt needs, and only while it is live.
    #[must_use]
    pub fn for_attempt(&self, attempt: AttemptId) -> Self {
        self.with_token(&format!("{}{attempt}", Self::ATTEMPT_TOKEN_PREFIX))
    }

    pub async fn look_up_cache(&self, fingerprint: Digest) -> Result<CacheLookup, Error> {
        self.get(
            &["work", "cache"],
            &Fingerprint {
                fingerprint: Some(fingerprint),
            },
        )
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
        let query = Fingerprint { fingerprint };
        self.call(Method::PUT, &["work", "checkpoint"], |request| {
            request.query(&query).json(&pointer)
        })
        .await
    }

    /// Says where this rank listens, and waits a little for the rest of its gang to do so.
    pub async fn announce(&self, address: SocketAddr) -> Result<RollCall, Error> {
        self.call(Method::PUT, &["work", "gang"], |request| {
            request.json(&RankAddress { address })
        })
        .await
    }

    /// The names of the files under the server's data root that a path or glob matches.
    pub async fn data_files(&self, path: &str) -> Result<Vec<String>, Error> {
        self.get(
            &["work", "files"],
            &DataPath {
                path: path.to_owned(),
                name: None,
            },
        )
        .await
    }

    /// Of all the names that the step's paths give there, those that lead to the file of another.
    pub async fn data_file_aliases(&self) -> Result<BTreeMap<String, String>, Error> {
        self.get(&["work", "aliases"], &()).await
    }

    pub async fn download_data_file(&self, path: &str, name: &str, to: &Path) -> Result<(), Error> {
        let query = DataPath {
            path: path.to_owned(),
            name: Some(name.to_owned()),
        };
        let response = self
            .send(Method::GET, &["work", "file"], |request| {
                request.query(&query)
            })
            .await?;
        let mut file =
            std::fs::File::create(to).map_err(|error| super::objects::file_error(to, &error))?;
        self.copy_body(response, &mut file).await
    }

    pub async fn upload_data_file(&self, path: &str, from: &Path) -> Result<(), Error> {
        self.put_file(
            &["work", "file"],
            &DataPath {
                path: path.to_owned(),
                name: None,
            },
            from,
        )
        .await
    }
}
