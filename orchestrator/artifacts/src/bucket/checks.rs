//! Finding objects that are missing or damaged.

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::PoisonError,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, TryStreamExt, stream};
use millrace_contract::{Digest, Failure};

use super::{Bucket, REQUESTS_AT_ONCE, mismatched, missing};
use crate::{Allowance, RemoteError};

/// Anything larger takes longer to fetch than to ask about.
const LARGEST_VERIFIED: u64 = 1 << 20;

/// After a check that S3 did not finish in time, there is none for this long.
const REST: Duration = Duration::from_secs(10);

impl Bucket {
    /// What S3 has not answered for within the allowance counts as sound: readers verify what they read, and an
    /// outage is no reason to compute anything again.
    pub(crate) async fn faults(
        &self,
        digests: &[Digest],
        allowance: &mut Allowance,
    ) -> HashMap<Digest, Failure> {
        let resting = || {
            self.checks_resume
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let began = Instant::now();
        if resting().is_some_and(|until| began < until) {
            return HashMap::new();
        }
        let (faults, small) = (RefCell::new(HashMap::new()), RefCell::new(Vec::new()));
        let look = async |digest| {
            match self.client.stat(&self.object(digest)).await? {
                None => drop(faults.borrow_mut().insert(digest, missing(digest))),
                Some(stat) if stat.bytes <= LARGEST_VERIFIED => {
                    small.borrow_mut().push((digest, stat.bytes))
                }
                Some(_) => {}
            }
            Ok::<(), RemoteError>(())
        };
        let verify = async |digest| {
            if !self.verify_or_remove(digest).await? {
                faults.borrow_mut().insert(digest, mismatched(digest));
            }
            Ok::<(), RemoteError>(())
        };
        let time = allowance.time;
        let check = async {
            stream::iter(digests)
                .map(Ok)
                .try_for_each_concurrent(REQUESTS_AT_ONCE, |&digest| look(digest))
                .await?;
            let affordable = small
                .take()
                .into_iter()
                .filter(|(_, bytes)| allowance.spend(*bytes));
            stream::iter(affordable)
                .map(Ok)
                .try_for_each_concurrent(REQUESTS_AT_ONCE, |(digest, _)| verify(digest))
                .await
        };
        if !matches!(tokio::time::timeout(time, check).await, Ok(Ok(()))) {
            *resting() = Some(Instant::now() + REST);
        }
        allowance.time = time.saturating_sub(began.elapsed());
        faults.into_inner()
    }

    /// Reads the bucket's own bytes, never a copy. Returns whether the object is there and sound.
    pub(crate) async fn verify_or_remove(&self, digest: Digest) -> Result<bool, RemoteError> {
        let url = self.object(digest);
        let Some((_, mut chunks)) = self.client.stream(&url).await? else {
            return Ok(false);
        };
        let mut hasher = blake3::Hasher::new();
        while let Some(chunk) = chunks.next().await {
            let broke_off = |error| RemoteError {
                failure: Failure::io(format_args!("read {url}"), &error),
                transient: true,
            };
            hasher.update(&chunk.map_err(broke_off)?);
        }
        let is_sound = Digest::from(hasher.finalize()) == digest;
        if !is_sound {
            self.client.remove(&[url]).await?;
        }
        Ok(is_sound)
    }
}
