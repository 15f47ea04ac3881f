//! Cache entries and checkpoints. Both belong to one store.

use std::{collections::HashMap, sync::Arc};

use millrace_api::CheckpointPointer;
use millrace_contract::{Digest, Output};
use millrace_pipeline::ids::{AttemptId, StoreId};

use crate::{Db, Error, Turn, hex};

const BYTES_AT_ONCE: i64 = 16 << 20;

type Entry = (Digest, Arc<Output>);

impl Turn {
    /// The entries under these keys, which count as used now. Those past a few megabytes come as `None`, to be asked
    /// for again.
    pub async fn use_cached(
        &mut self,
        store: StoreId,
        keys: &[Digest],
    ) -> Result<HashMap<Digest, Option<Arc<Output>>>, Error> {
        let statement = statement!(
            "cache/use_some",
            store.0,
            hex(keys.iter().copied()),
            BYTES_AT_ONCE
        );
        Ok(self.all(statement).await?.into_iter().collect())
    }
}

impl Db {
    pub async fn use_cached(
        &self,
        store: StoreId,
        key: Digest,
    ) -> Result<Option<Arc<Output>>, Error> {
        Ok(self
            .first::<Entry>(statement!("cache/look_up", store.0, hex([key])))
            .await?
            .map(|(_, output)| output))
    }

    /// The entries under these keys, without using them.
    pub async fn cached(
        &self,
        store: StoreId,
        keys: &[Digest],
    ) -> Result<HashMap<Digest, Arc<Output>>, Error> {
        Ok(self
            .all::<Entry>(statement!("cache/peek", store.0, hex(keys.iter().copied())))
            .await?
            .into_iter()
            .collect())
    }

    pub async fn checkpoint(
        &self,
        store: StoreId,
        key: Digest,
    ) -> Result<Option<CheckpointPointer>, Error> {
        self.first(statement!("cache/checkpoint", store.0, key.to_string()))
            .await
    }

    /// Does nothing if the attempt has ended, or a later round is there.
    pub async fn save_checkpoint(
        &self,
        store: StoreId,
        key: Digest,
        pointer: CheckpointPointer,
        attempt: AttemptId,
    ) -> Result<(), Error> {
        let (round, object) = (
            i64::try_from(pointer.round).unwrap_or(i64::MAX),
            pointer.object.to_string(),
        );
        self.execute(statement!(
            "cache/save_checkpoint",
            store.0,
            key.to_string(),
            round,
            object,
            attempt.0
        ))
        .await
    }

    /// For a checkpoint whose object is gone, and whose round would otherwise keep new ones out.
    pub async fn drop_checkpoint(
        &self,
        store: StoreId,
        key: Digest,
        object: Digest,
    ) -> Result<(), Error> {
        self.execute(statement!(
            "cache/drop_checkpoint",
            store.0,
            key.to_string(),
            object.to_string()
        ))
        .await
    }
}
