//! The model registry.

use std::sync::Arc;

use jiff::Timestamp;
use millrace_api::{Lineage, Model, ModelVersion};
use millrace_contract::{Digest, Output};
use millrace_pipeline::server_steps::{ModelRef, Selector};
use serde::Deserialize;

use crate::{Db, Error, Turn, connection::Statement, hex, json, turn::only};

/// The most versions of one model that are listed.
const MAX_VERSIONS: i64 = 10_000;

#[derive(Deserialize)]
struct StoredVersion {
    name: String,
    version: i32,
    output: Arc<Output>,
    lineage: Lineage,
    aliases: Vec<String>,
    created_at: Timestamp,
}

impl Turn {
    /// Adds a version, unless the newest is this very model. Returns its number.
    pub async fn register(
        &mut self,
        name: &str,
        digest: Digest,
        output: &Output,
        lineage: &Lineage,
    ) -> Result<i32, Error> {
        let statement = statement!(
            "models/register",
            name,
            digest.to_string(),
            json(output),
            hex(output.objects()),
            json(lineage)
        );
        only(self.all(statement).await?)
    }

    /// Moves the alias for a run of the given date, unless it stands for a later one. Returns its version.
    pub async fn promote(
        &mut self,
        name: &str,
        version: i32,
        alias: &str,
        date: Timestamp,
    ) -> Result<i32, Error> {
        only(
            self.all(statement!(
                "models/promote",
                name,
                version,
                alias,
                date.to_string()
            ))
            .await?,
        )
    }

    /// A model's newest version and its aliases, if it has any version.
    pub async fn model_selectors(
        &mut self,
        name: &str,
    ) -> Result<Option<(i32, Vec<String>)>, Error> {
        self.first(statement!("models/selectors", name)).await
    }

    /// A version's number, and the output that was registered.
    pub async fn model(&mut self, model: &ModelRef) -> Result<Option<(i32, Arc<Output>)>, Error> {
        Ok(self
            .first(versions(model, 1))
            .await?
            .map(StoredVersion::registered))
    }
}

impl Db {
    pub async fn models(&self) -> Result<Vec<Model>, Error> {
        self.all(statement!("models/list")).await
    }

    pub async fn model(&self, model: &ModelRef) -> Result<Option<ModelVersion>, Error> {
        let found = self.first::<StoredVersion>(versions(model, 1)).await?;
        Ok(found.and_then(StoredVersion::shown))
    }

    /// As [`Turn::model`].
    pub async fn model_output(
        &self,
        model: &ModelRef,
    ) -> Result<Option<(i32, Arc<Output>)>, Error> {
        Ok(self
            .first(versions(model, 1))
            .await?
            .map(StoredVersion::registered))
    }

    /// A version's number and digest.
    pub async fn resolve_model(&self, model: &ModelRef) -> Result<Option<(i32, Digest)>, Error> {
        self.first(selecting(statement!("models/resolve"), model))
            .await
    }

    /// Newest first.
    pub async fn model_versions(&self, name: &str) -> Result<Vec<ModelVersion>, Error> {
        let all = ModelRef {
            name: name.to_owned(),
            selector: Selector::Latest,
        };
        let found = self
            .all::<StoredVersion>(versions(&all, MAX_VERSIONS))
            .await?;
        Ok(found.into_iter().filter_map(StoredVersion::shown).collect())
    }

    /// Does nothing if there is no such version.
    pub async fn promote(&self, name: &str, version: i32, alias: &str) -> Result<(), Error> {
        self.execute(statement!(
            "models/promote",
            name,
            version,
            alias,
            None::<String>
        ))
        .await
    }

    /// Returns the version that the alias now points at, or `None` if it had no earlier one.
    pub async fn roll_back(&self, name: &str, alias: &str) -> Result<Option<i32>, Error> {
        self.first_once(statement!("models/roll_back", name, alias))
            .await
    }
}

fn versions(model: &ModelRef, limit: i64) -> Statement {
    selecting(statement!("models/versions"), model).bind(limit)
}

fn selecting(statement: Statement, model: &ModelRef) -> Statement {
    let (version, alias) = match &model.selector {
        Selector::Latest => (None, None),
        Selector::Version(version) => (Some(*version), None),
        Selector::Alias(alias) => (None, Some(alias)),
    };
    statement.bind(&model.name).bind(version).bind(alias)
}

impl StoredVersion {
    fn registered(self) -> (i32, Arc<Output>) {
        (self.version, self.output)
    }

    fn shown(self) -> Option<ModelVersion> {
        let Self {
            name,
            version,
            output,
            lineage,
            aliases,
            created_at,
        } = self;
        let Output {
            artifact,
            metrics,
            measured,
            ..
        } = Arc::unwrap_or_clone(output);
        let (digest, parts) = artifact.map(|artifact| (artifact.digest, artifact.parts))?;
        Some(ModelVersion {
            name,
            version,
            digest,
            parts,
            aliases,
            metrics,
            measured,
            created_at,
            lineage,
        })
    }
}
