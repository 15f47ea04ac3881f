//! Pushed plugins, and what WebAssembly files say of themselves.

use jiff::Timestamp;
use millrace_api::Plugin;
use millrace_contract::{Digest, PluginInfo};
use serde::Deserialize;

use crate::{Db, Error, Execute, json};

#[derive(Deserialize)]
struct StoredPlugin {
    digest: Digest,
    info: PluginInfo,
    created_at: Timestamp,
}

impl Db {
    pub async fn description(&self, digest: Digest) -> Result<Option<PluginInfo>, Error> {
        self.first(statement!("plugins/description", digest)).await
    }

    pub async fn save_description(&self, digest: Digest, info: &PluginInfo) -> Result<(), Error> {
        let statement = statement!("plugins/describe", digest, info = json(info));
        self.execute(statement).await
    }

    /// Does nothing if that version exists. The file's description must have been saved.
    pub async fn push_plugin(&self, info: &PluginInfo, digest: Digest) -> Result<(), Error> {
        let PluginInfo { name, version, .. } = info;
        let statement = statement!("plugins/push", name, version, digest);
        self.execute(statement).await
    }

    pub async fn plugin(&self, name: &str, version: &str) -> Result<Option<Plugin>, Error> {
        let found = self
            .first(statement!("plugins/list", name, version))
            .await?;
        Ok(found.map(StoredPlugin::into_api))
    }

    pub async fn plugins(&self) -> Result<Vec<Plugin>, Error> {
        let any = None::<&str>;
        let statement = statement!("plugins/list", name = any, version = any);
        let stored: Vec<StoredPlugin> = self.all(statement).await?;
        Ok(stored.into_iter().map(StoredPlugin::into_api).collect())
    }
}

impl StoredPlugin {
    fn into_api(self) -> Plugin {
        Plugin {
            name: self.info.name,
            version: self.info.version,
            digest: self.digest,
            kind: self.info.kind,
            created_at: self.created_at,
        }
    }
}
