//! Pushed plugins, and what WebAssembly files say of themselves.

use jiff::Timestamp;
use millrace_api::Plugin;
use millrace_contract::{Digest, PluginInfo};
use serde::Deserialize;

use crate::{Db, Error, json};

#[derive(Deserialize)]
struct StoredPlugin {
    digest: Digest,
    info: PluginInfo,
    created_at: Timestamp,
}

impl Db {
    pub async fn description(&self, digest: Digest) -> Result<Option<PluginInfo>, Error> {
        self.first(statement!("plugins/description", digest.to_string()))
            .await
    }

    pub async fn save_description(&self, digest: Digest, info: &PluginInfo) -> Result<(), Error> {
        self.execute(statement!(
            "plugins/describe",
            digest.to_string(),
            json(info)
        ))
        .await
    }

    /// Does nothing if that version exists. The file's description must have been saved.
    pub async fn push_plugin(
        &self,
        name: &str,
        version: &str,
        digest: Digest,
    ) -> Result<(), Error> {
        self.execute(statement!(
            "plugins/push",
            name,
            version,
            digest.to_string()
        ))
        .await
    }

    /// All of them, or the one with this name and version.
    pub async fn plugins(&self, only: Option<(&str, &str)>) -> Result<Vec<Plugin>, Error> {
        let (name, version) = only.unzip();
        let shown = |StoredPlugin {
                         digest,
                         info,
                         created_at,
                     }| Plugin {
            name: info.name,
            version: info.version,
            digest,
            kind: info.kind,
            created_at,
        };
        Ok(self
            .all(statement!("plugins/list", name, version))
            .await?
            .into_iter()
            .map(shown)
            .collect())
    }
}
