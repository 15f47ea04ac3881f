//! What a plugin's description makes of it as a step.

use millrace_contract::{Digest, Flow, Port, PortKind, Problem, StepKind, StepPreview};
use millrace_sdk::{Description, Kind, Layout};
use serde_json::{Map, Value, json};

use crate::{
    shape::{self, Known},
    step::{model_port, table_port},
};

/// Changes when the host would get another result out of the same plugin.
const HOST_VERSION: u32 = 1;

pub(super) fn of(Description { about, kind }: &Description, digest: Digest) -> StepKind {
    let (ports, produces) = match kind {
        Kind::Transform { .. } => (vec![table_port("data")], Flow::Table),
        Kind::Trainer { .. } => (vec![table_port("data")], Flow::Model),
        Kind::Metric => (vec![model_port("model"), table_port("data")], Flow::Model),
        Kind::Task => {
            let ports = [("in", PortKind::Optional), ("items", PortKind::List)];
            (
                ports
                    .map(|(name, kind)| Port::new(name, Flow::Any, kind))
                    .into(),
                Flow::Json,
            )
        }
    };
    let options = options_schema(&about.options, kind);
    StepKind {
        fits: matches!(
            kind,
            Kind::Transform { fits: true, .. } | Kind::Trainer { .. }
        ),
        spreads: matches!(kind, Kind::Transform { .. } | Kind::Metric),
        ..StepKind::new(
            &about.summary,
            &format!("{HOST_VERSION}:{digest}"),
            options,
            ports,
            produces,
        )
    }
}

fn options_schema(own: &str, kind: &Kind) -> Value {
    let mut schema: Map<String, Value> = serde_json::from_str(own).unwrap_or_default();
    // A misspelt option is an error unless the plugin says that it takes any.
    if schema.contains_key("properties")
        && !["allOf", "anyOf", "oneOf"]
            .iter()
            .any(|key| schema.contains_key(*key))
    {
        schema.entry("additionalProperties").or_insert(false.into());
    }
    if let Kind::Transform { accepts, .. } = kind {
        let types = super::convert::list_types(accepts);
        let columns = json!({
            "description": format!("The columns to encode, by name or `*` pattern. Their types may be: {types}."),
            "type": "array",
            "items": {"type": "string"},
            "minItems": 1,
        });
        if let Value::Object(properties) = schema.entry("properties").or_insert_with(|| json!({})) {
            properties.insert("columns".to_owned(), columns);
        }
        if let Value::Array(required) = schema.entry("required").or_insert_with(|| json!([])) {
            required.retain(|name| name != "columns");
            required.push("columns".into());
        }
    }
    schema.into()
}

/// `builtin` is the kind of a built-in plugin. Of any other, only the step's kind is at hand.
pub(super) fn preview(
    step: &StepPreview<'_>,
    builtin: Option<Kind>,
    problems: &mut Vec<Problem>,
) -> Option<Known> {
    match (step.kind.produces, builtin) {
        (Flow::Table, Some(Kind::Transform { layout, .. })) => {
            shape::transformed(step, layout != Layout::NewColumns, problems)
        }
        (Flow::Table, _) => {
            let mut known = shape::transformed(step, true, problems)?;
            if let Known::Table(table) = &mut known {
                // Its outputs may have any names.
                table.columns = None;
            }
            Some(known)
        }
        (Flow::Model, _) if step.kind.fits => shape::trained(step, problems),
        (Flow::Model, _) => {
            shape::require_raw(step, "data", problems);
            shape::model(step, "model").cloned().map(Known::Model)
        }
        (Flow::Json | Flow::Any, _) => None,
    }
}
