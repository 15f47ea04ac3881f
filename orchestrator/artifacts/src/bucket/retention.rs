//! Removing old objects while others write and use them.
//!
//! A sweep posts a notice, looks at each object's age again, removes it, and withdraws the notice. A writer writes
//! the object, or its mark under `used/`; waits out the notices that then stand; and checks that the object is there.
//! So a sweep either sees the new time, or has ended before that check.

use std::{
    collections::HashMap,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use millrace_contract::{Digest, Failure};

use super::{Bucket, REQUESTS_AT_ONCE};
use crate::{RemoteError, S3Url, StoredObject, s3::Stat};

/// Writers wait while these are swept, so there are few.
const SWEPT_AT_ONCE: usize = 256;

/// How far S3 may round a time down.
const TIME_SLACK: Duration = Duration::from_secs(1);

impl Bucket {
    /// Marks the objects as in use, and returns one that is missing, if any is.
    pub(crate) async fn touch(&self, digests: &[Digest]) -> Result<Option<Digest>, RemoteError> {
        // A mark goes only with its object, so none is made for what is not there.
        if let Some(missing) = self.first_missing(digests).await? {
            return Ok(Some(missing));
        }
        each(digests, async |digest| {
            self.client.put(&self.mark(digest), Bytes::new()).await
        })
        .await?;
        self.await_notices().await?;
        self.first_missing(digests).await
    }

    async fn first_missing(&self, digests: &[Digest]) -> Result<Option<Digest>, RemoteError> {
        let found = each(digests, async |digest| {
            self.client.stat(&self.object(digest)).await
        })
        .await?;
        Ok(digests
            .iter()
            .zip(found)
            .find(|(_, stat)| stat.is_none())
            .map(|(digest, _)| *digest))
    }

    /// By the clock that stamps the objects, and early by as much as their stamps may be.
    pub(crate) async fn now(&self) -> Result<SystemTime, RemoteError> {
        let clock = self.url.join("clock");
        self.client.put(&clock, Bytes::new()).await?;
        let gone = || Failure::error(format!("{clock} was written but cannot be found"));
        Ok(self.client.stat(&clock).await?.ok_or_else(gone)?.modified - TIME_SLACK)
    }

    pub(crate) async fn list(&self) -> Result<Vec<StoredObject>, RemoteError> {
        let by_digest = async |name| {
            let folder = self.url.join(name);
            let parse = |stat: Stat| {
                Some((
                    stat.url.within(&folder).replace('/', "").parse().ok()?,
                    stat,
                ))
            };
            Ok::<HashMap<Digest, Stat>, RemoteError>(
                self.client
                    .list(&folder)
                    .await?
                    .into_iter()
                    .filter_map(parse)
                    .collect(),
            )
        };
        let (objects, marks) = (by_digest("objects").await?, by_digest("used").await?);
        let describe = |(digest, object): (Digest, Stat)| {
            let modified = marks
                .get(&digest)
                .map_or(object.modified, |mark| mark.modified.max(object.modified));
            StoredObject {
                digest,
                bytes: object.bytes,
                modified,
            }
        };
        Ok(objects.into_iter().map(describe).collect())
    }

    /// Returns those that it removed.
    pub(crate) async fn remove_older(
        &self,
        digests: &[Digest],
        cutoff: SystemTime,
    ) -> Result<Vec<Digest>, RemoteError> {
        let if_old = async |digest| {
            let object = self.client.stat(&self.object(digest)).await?;
            let mark = self.client.stat(&self.mark(digest)).await?;
            let is_old = object.is_some()
                && object
                    .iter()
                    .chain(&mark)
                    .all(|stat| stat.modified < cutoff);
            Ok(is_old.then_some(digest))
        };
        let mut removed = Vec::new();
        for batch in digests.chunks(SWEPT_AT_ONCE) {
            let sweep = async |_: &S3Url| {
                let old: Vec<Digest> = each(batch, &if_old).await?.into_iter().flatten().collect();
                let urls: Vec<S3Url> = old
                    .iter()
                    .flat_map(|&digest| [self.object(digest), self.mark(digest)])
                    .collect();
                self.client.remove(&urls).await.map(|()| old)
            };
            removed.extend(self.under_notice(sweep).await?);
        }
        Ok(removed)
    }

    fn mark(&self, digest: Digest) -> S3Url {
        self.url.join(&format!("used/{digest}"))
    }
}

async fn each<T>(
    digests: &[Digest],
    request: impl AsyncFn(Digest) -> Result<T, RemoteError>,
) -> Result<Vec<T>, RemoteError> {
    stream::iter(digests)
        .map(|&digest| request(digest))
        .buffered(REQUESTS_AT_ONCE)
        .try_collect()
        .await
}
