use std::sync::Arc;

use millrace_contract::{Digest, Failure};
use millrace_model::plugins::load_stored;
use millrace_sandbox::{Access, Plugin, Session};

use super::embedded::Embedded;
use crate::job::Job;

/// A plugin that is ready to run in one attempt.
pub(super) struct Guest<'a> {
    pub job: &'a Job<'a>,
    pub plugin: Arc<Plugin>,
    pub digest: Digest,
    /// `None` for a user's plugin.
    pub embedded: Option<&'static Embedded>,
    pub session: Arc<Session>,
    pub access: Access,
    pub has_grants: bool,
}

impl<'a> Guest<'a> {
    pub(super) fn embedded(job: &'a Job<'a>, embedded: &'static Embedded) -> Result<Self, Failure> {
        Ok(Self {
            job,
            plugin: embedded.load(job.sandbox)?,
            digest: embedded.digest(),
            embedded: Some(embedded),
            session: Session::for_step(job.context),
            access: Access::default(),
            has_grants: false,
        })
    }

    pub(super) fn stored(job: &'a Job<'a>, digest: Digest) -> Result<Self, Failure> {
        let mut guest = Self::without_grants(job, digest)?;
        guest.access = Access::granted(&job.invocation.grants, &**job.context)?;
        guest.has_grants = !job.invocation.grants.is_empty();
        Ok(guest)
    }

    /// The plugin of a recipe's stage. The job's grants are for another plugin, so it gets none.
    pub(super) fn of_stage(job: &'a Job<'a>, digest: Digest) -> Result<Self, Failure> {
        match Embedded::with_digest(digest) {
            Some(embedded) => Self::embedded(job, embedded),
            None => Self::without_grants(job, digest),
        }
    }

    fn without_grants(job: &'a Job<'a>, digest: Digest) -> Result<Self, Failure> {
        Ok(Self {
            job,
            plugin: load_stored(job.sandbox, job.blobs(), digest)?,
            digest,
            embedded: None,
            session: Session::for_step(job.context),
            access: Access::default(),
            has_grants: false,
        })
    }

    /// The same plugin, with metrics and warnings of its own.
    pub(super) fn another(&self) -> Result<Self, Failure> {
        match self.embedded {
            Some(embedded) => Self::embedded(self.job, embedded),
            None => Self::stored(self.job, self.digest),
        }
    }

    pub(super) fn is_builtin(&self) -> bool {
        self.embedded.is_some()
    }
}
