//! Ids are random UUIDs, not counters: after an asynchronous failover Postgres can reissue a
//! counter.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, utoipa::ToSchema)]
        pub struct $name(pub Uuid);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

id!(RunId);
id!(
    /// One executor process, and so one lease.
    ExecutorId
);
id!(
    /// One attempt at a task. It is also the worker's credential, so only its executor is ever told
    /// it.
    AttemptId
);
id!(
    /// An artifact store, wherever it is mounted.
    StoreId
);
