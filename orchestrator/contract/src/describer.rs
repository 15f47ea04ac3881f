use serde::{Deserialize, Serialize};

use crate::{Failure, StepKind};

/// Asks a plugin what it is. This runs the guest, so a server does it in a worker.
pub trait Describer: Send + Sync {
    fn describe(&self, wasm: &[u8]) -> Result<PluginInfo, Failure>;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PluginInfo {
    pub name: String,
    pub version: String,
    pub kind: StepKind,
}
