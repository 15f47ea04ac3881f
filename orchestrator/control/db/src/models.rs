//! The model registry.

use std::sync::Arc;

use jiff::Timestamp;
use millrace_api::{Lineage, Model, ModelVersion};
use millrace_contract::{Digest, Output};
use millrace_pipeline::server_steps::{ModelRef, Selector};
use serde::Deserialize;

use crate::{Db, Error, Execute, Statement, Turn, json};

/// The most versions of one model that are listed.
const MAX_VERSIONS: u32 = 10_000;

/// One version of a model.
#[derive(Deserialize)]
pub struct Registered {
    pub name: String,
    pub version: i32,
    /// The output of the step that made the model.
    pub output: Arc<Output>,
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
            digest,
            output = json(output),
            objects = Vec::from_iter(output.objects()),
            lineage = json(lineage),
        );
        self.one(statement).await
    }

    /// Moves the alias for a run of the given date, unless it stands for a later one. Returns the
    /// version that it then points at.
    pub async fn promote(
        &mut self,
        name: &str,
        version: i32,
        alias: &str,
        date: Timestamp,
    ) -> Result<i32, Error> {
        let statement = statement!("models/promote", name, version, alias, date);
        self.one(statement).await
    }

    /// A model's newest version and its aliases, if it has any version.
    pub async fn selectors(&mut self, name: &str) -> Result<Option<(i32, Vec<String>)>, Error> {
        self.first(statement!("models/selectors", name)).await
    }

    pub async fn model(&mut self, model: &ModelRef) -> Result<Option<Registered>, Error> {
        self.first(versions(&model.name, &model.selector, 1)).await
    }
}

impl Db {
    pub async fn models(&self) -> Result<Vec<Model>, Error> {
        self.all(statement!("models/list")).await
    }

    pub async fn model(&self, model: &ModelRef) -> Result<Option<Registered>, Error> {
        self.first(versions(&model.name, &model.selector, 1)).await
    }

    /// A version's number and digest.
    pub async fn resolve_model(&self, model: &ModelRef) -> Result<Option<(i32, Digest)>, Error> {
        let (version, alias) = version_or_alias(&model.selector);
        let statement = statement!("models/resolve", name = &model.name, version, alias);
        self.first(statement).await
    }

    /// Newest first.
    pub async fn model_versions(&self, name: &str) -> Result<Vec<ModelVersion>, Error> {
        let statement = versions(name, &Selector::Latest, MAX_VERSIONS);
        let found: Vec<Registered> = self.all(statement).await?;
        Ok(found.into_iter().filter_map(Registered::into_api).collect())
    }

    /// Does nothing if there is no such version.
    pub async fn promote(&self, name: &str, version: i32, alias: &str) -> Result<(), Error> {
        let date = None::<Timestamp>;
        let statement = statement!("models/promote", name, version, alias, date);
        self.execute(statement).await
    }

    /// Returns the version that the alias now points at, or `None` if it had no earlier one.
    pub async fn roll_back(&self, name: &str, alias: &str) -> Result<Option<i32>, Error> {
        let statement = statement!("models/roll_back", name, alias);
        self.general.once().await?.first(statement).await
    }
}

fn versions(name: &str, selector: &Selector, limit: u32) -> Statement {
    let (version, alias) = version_or_alias(selector);
    statement!("models/versions", name, version, alias, limit)
}

fn version_or_alias(selector: &Selector) -> (Option<i32>, Option<&str>) {
    match selector {
        Selector::Latest => (None, None),
        Selector::Version(version) => (Some(*version), None),
        Selector::Alias(alias) => (None, Some(alias)),
    }
}

impl Registered {
    pub fn into_api(self) -> Option<ModelVersion> {
        let output = Arc::unwrap_or_clone(self.output);
        let artifact = output.artifact?;
        Some(ModelVersion {
            name: self.name,
            version: self.version,
            digest: artifact.digest,
            parts: artifact.parts,
            aliases: self.aliases,
            metrics: output.metrics,
            measured: output.measured,
            comparison: output.comparison,
            created_at: self.created_at,
            lineage: self.lineage,
        })
    }
}
