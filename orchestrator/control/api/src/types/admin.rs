use std::{fmt, str::FromStr};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Reads everything but tokens, and scores rows.
    Viewer,
    /// Also submits, cancels, retries, uploads, promotes and schedules.
    Operator,
    /// Takes work, and reaches nothing but its own.
    Executor,
    Admin,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Identity {
    pub name: String,
    pub role: Role,
    /// The server's version.
    pub version: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: String,
    pub role: Role,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CreatedToken {
    /// Shown this once: only its hash is stored.
    pub token: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub name: String,
    pub role: Role,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub revoked_at: Option<Timestamp>,
}

/// How long things are kept. What a registered model, a plugin or a live run needs is always kept.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub runs_seconds: u32,
    pub logs_seconds: u32,
    pub artifacts_seconds: u32,
    pub grace_seconds: u32,
    pub dry_run: bool,
}

/// How long things are to be kept, where that differs from the server's own settings.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Collect {
    /// Ended runs.
    pub runs_seconds: Option<u32>,
    /// The logs of ended runs.
    pub logs_seconds: Option<u32>,
    /// Tables and models of ended runs, and cache entries and checkpoints since their last use.
    pub artifacts_seconds: Option<u32>,
    /// An object that nothing names yet may be an upload whose run is about to be submitted, so it is kept this long.
    pub grace_seconds: Option<u32>,
    /// Count, but remove nothing.
    pub dry_run: bool,
}

/// What retention removed, or would remove.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Collected {
    pub runs: u64,
    pub log_lines: u64,
    pub cache_entries: u64,
    pub objects: u64,
    pub bytes: u64,
    /// What stays only because other databases use the store.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub claimed: Vec<Claimed>,
}

/// The objects that one other database's claim has kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Claimed {
    pub id: String,
    /// Whose claim it is, in words.
    pub holder: String,
    /// It covers what its database named then, and all that is newer.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    pub objects: u64,
    pub bytes: u64,
}

impl Default for Retention {
    fn default() -> Self {
        const DAY: u32 = 86_400;
        Self {
            runs_seconds: 90 * DAY,
            logs_seconds: 30 * DAY,
            artifacts_seconds: 30 * DAY,
            grace_seconds: 3600,
            dry_run: false,
        }
    }
}

impl Retention {
    /// The longest that can be asked for.
    pub const FOR_EVER: u32 = 50 * 365 * 86_400;

    #[must_use]
    pub fn except(self, asked: Collect) -> Self {
        Self {
            runs_seconds: asked.runs_seconds.unwrap_or(self.runs_seconds),
            logs_seconds: asked.logs_seconds.unwrap_or(self.logs_seconds),
            artifacts_seconds: asked.artifacts_seconds.unwrap_or(self.artifacts_seconds),
            grace_seconds: asked.grace_seconds.unwrap_or(self.grace_seconds),
            dry_run: asked.dry_run,
        }
    }
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Viewer, Self::Operator, Self::Executor, Self::Admin];

    pub fn name(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Executor => "executor",
            Self::Admin => "admin",
        }
    }

    /// Whether this role may do what `needed` may.
    pub fn covers(self, needed: Self) -> bool {
        self == needed || self == Self::Admin || (self, needed) == (Self::Operator, Self::Viewer)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Role {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|role| role.name() == text)
            .ok_or("a role is viewer, operator, executor or admin")
    }
}
