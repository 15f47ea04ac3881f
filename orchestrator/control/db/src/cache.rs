//! Cache entries and checkpoints. Both belong to one store.

use std::{collections::HashMap, sync::Arc};

use millrace_api::CheckpointPointer;
use millrace_contract::{Digest, Output};
use millrace_pipeline::ids::{AttemptId, StoreId};

use crate::{Db, Error, Execute, Turn};

const BYTES_AT_ONCE: i64 = 16 << 20;

/// An entry's output, if there is one under the key.
type Lookup = Result<Option<Arc<Output>>, Error>;

impl Turn {
    /// The entries under these keys, which count as used now. Those past a few megabytes come as
    /// `None`, to be asked for again.
    pub async fn use_cached(
        &mut self,
        store: StoreId,
        keys: &[Digest],
    ) -> Result<HashMap<Digest, Option<Arc<Output>>>, Error> {
        let statement = statement!("cache/use_some", store, keys, max_bytes = BYTES_AT_ONCE);
        self.all(statement).await
    }
}

impl Db {
    /// The entry counts as used now.
    pub async fn use_cached(&self, store: StoreId, key: Digest) -> Lookup {
        self.first(statement!("cache/look_up", store, key)).await
    }

    /// The entry does not count as used.
    pub async fn peek_cached(&self, store: StoreId, key: Digest) -> Lookup {
        self.first(statement!("cache/peek", store, key)).await
    }

    pub async fn checkpoint(
        &self,
        store: StoreId,
        key: Digest,
    ) -> Result<Option<CheckpointPointer>, Error> {
        self.first(statement!("cache/checkpoint", store, key)).await
    }

    /// Does nothing if the attempt has ended, or a later round is there.
    pub async fn save_checkpoint(
        &self,
        store: StoreId,
        key: Digest,
        CheckpointPointer { round, object }: CheckpointPointer,
        attempt: AttemptId,
    ) -> Result<(), Error> {
        let statement = statement!("cache/save_checkpoint", store, key, round, object, attempt);
        self.execute(statement).await
    }

    /// For a checkpoint whose object is gone, and whose round would otherwise keep new ones out.
    pub async fn drop_checkpoint(
        &self,
        store: StoreId,
        key: Digest,
        object: Digest,
    ) -> Result<(), Error> {
        let statement = statement!("cache/drop_checkpoint", store, key, object);
        self.execute(statement).await
    }
}
