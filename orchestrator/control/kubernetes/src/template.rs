//! The operator's pod template. Only the fields that millrace adds to are typed. The rest pass
//! through, so that those of a newer Kubernetes work, and the API server's strict validation finds
//! the misspelt ones.

use std::{collections::BTreeMap, fs::File, io::Read, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Error;

/// The container that runs millrace. Any others are the operator's.
pub(crate) const EXECUTOR: &str = "executor";
const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Template {
    pub metadata: Metadata,
    pub spec: Spec,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Metadata {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    pub containers: Vec<Container>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<Value>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Affinity {
    pub node_affinity: NodeAffinity,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct NodeAffinity {
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Vec<Value>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Container {
    pub name: String,
    pub args: Vec<String>,
    pub env: Vec<Value>,
    pub resources: Requirements,
    pub volume_mounts: Vec<Value>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Requirements {
    pub requests: Map<String, Value>,
    pub limits: Map<String, Value>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Template {
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let refuse = |problem| Error::Template {
            path: path.to_owned(),
            problem,
        };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| refuse(format!("could not be read: {error}")))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(refuse("is over the limit of 1 MiB".to_owned()));
        }
        let text = String::from_utf8(bytes).map_err(|_| refuse("is not UTF-8 text".to_owned()))?;
        Self::parse(&text).map_err(refuse)
    }

    /// An error follows the template's name.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let template: Self = serde_saphyr::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("is not a pod's `metadata` and `spec`: {error}"))?;
        let containers = &template.spec.containers;
        if !containers.is_empty() && !containers.iter().any(Container::is_executor) {
            return Err(format!(
                "has containers, but none named `{EXECUTOR}`, which is where millrace runs"
            ));
        }
        Ok(template)
    }
}

impl Container {
    fn is_executor(&self) -> bool {
        self.name == EXECUTOR
    }

    pub(crate) fn has_variable(&self, name: &str) -> bool {
        self.env.iter().any(|given| given["name"] == name)
    }

    /// Replaces any of the same name.
    pub(crate) fn set_variable(&mut self, variable: Value) {
        self.env.retain(|given| given["name"] != variable["name"]);
        self.env.push(variable);
    }
}

impl Spec {
    pub(crate) fn take_executor(&mut self) -> Container {
        match self.containers.iter().position(Container::is_executor) {
            Some(position) => self.containers.remove(position),
            None => Container {
                name: EXECUTOR.to_owned(),
                ..Container::default()
            },
        }
    }
}
