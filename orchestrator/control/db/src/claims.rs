//! What a database tells a store of itself.

use std::collections::HashSet;

use millrace_contract::Digest;
use serde::Deserialize;

use crate::{Db, Error, turn::only};

#[derive(Deserialize)]
pub struct DatabaseIdentity {
    pub name: String,
    /// Differs between any two databases, even if one was restored from the other's dump.
    pub origin: String,
}

impl Db {
    pub async fn identity(&self) -> Result<DatabaseIdentity, Error> {
        only(self.all(statement!("retention/identity")).await?)
    }

    /// The objects of the tables that its runs have read.
    pub async fn table_objects(&self) -> Result<HashSet<Digest>, Error> {
        Ok(self
            .all::<Digest>(statement!("retention/tables").slow())
            .await?
            .into_iter()
            .collect())
    }
}
