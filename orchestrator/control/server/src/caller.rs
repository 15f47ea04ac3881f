//! Who a token stands for, and the secrets that tokens are.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use millrace_api::{Identity, Role};
use millrace_pipeline::ids::ExecutorId;
use parking_lot::Mutex;
use sha2::{Digest as _, Sha256};
use uuid::Uuid;

use crate::error::{ApiError, Result};

/// Executors call many times a second, so their tokens are looked up only this often. Revoking any
/// other token takes effect at once.
const EXECUTOR_TOKEN_TTL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub(crate) name: String,
    pub(crate) role: Role,
    /// For the owner of `millrace ui`, the executor that adopts the local runs they retry.
    pub(crate) executor: Option<ExecutorId>,
    /// For the token of a dedicated executor, the only one that it may join as.
    pub(crate) launched_as: Option<ExecutorId>,
}

impl Caller {
    pub(crate) fn new(name: String, role: Role) -> Self {
        Self {
            name,
            role,
            executor: None,
            launched_as: None,
        }
    }

    pub(crate) fn local(executor: Option<ExecutorId>) -> Self {
        let admin = Self::new("local".to_owned(), Role::Admin);
        Self { executor, ..admin }
    }

    /// No token that a person makes can have a space in its name.
    pub(crate) fn dedicated(id: ExecutorId) -> Self {
        let mut caller = Self::new(format!("job {id}"), Role::Executor);
        caller.launched_as = Some(id);
        caller
    }

    /// The token that an executor must have joined with for this caller to act for it. An admin
    /// acts for any.
    pub(crate) fn own_token(&self) -> Option<&str> {
        (self.role != Role::Admin).then_some(&self.name)
    }

    pub(crate) fn require(self, needed: Role) -> Result<Self> {
        if self.role.covers(needed) {
            return Ok(self);
        }
        let Self { name, role, .. } = self;
        let detail = format!("this needs the {needed} role, and token `{name}` has {role}");
        Err(ApiError::forbidden(detail))
    }

    pub(crate) fn into_identity(self) -> Identity {
        Identity {
            name: self.name,
            role: self.role,
            version: env!("CARGO_PKG_VERSION").to_owned(),
        }
    }
}

/// The executors that have called lately, by the hashes of their tokens.
#[derive(Default)]
pub(crate) struct RecentTokens(Mutex<HashMap<String, (Caller, Instant)>>);

impl RecentTokens {
    pub(crate) fn get(&self, hash: &str) -> Option<Caller> {
        let recent = self.0.lock();
        let (caller, seen) = recent.get(hash)?;
        (seen.elapsed() < EXECUTOR_TOKEN_TTL).then(|| caller.clone())
    }

    pub(crate) fn insert(&self, hash: String, caller: Caller) {
        let mut recent = self.0.lock();
        // Dedicated executors come and go, each with a token of its own.
        recent.retain(|_, (_, seen)| seen.elapsed() < EXECUTOR_TOKEN_TTL);
        recent.insert(hash, (caller, Instant::now()));
    }
}

pub(crate) fn new_secret() -> String {
    format!("mr_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

/// A secret has 244 random bits, so a fast hash is enough.
pub(crate) fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}
