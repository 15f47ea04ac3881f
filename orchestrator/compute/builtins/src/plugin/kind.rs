//! What a plugin's description makes of it as a step.

use millrace_contract::{Digest, Failure, Flow, Port, PortKind, Problem, StepKind, StepPreview};
use millrace_model::plugins::guest_field;
use millrace_sdk::{DataType, Description, Field, Kind, Layout};
use millrace_table::Schema;
use serde_json::{Map, Value, json};

use crate::{
    shape::{self, Known},
    step::{model_port, table_port},
};

/// Changes when the host would get another result out of the same plugin.
const HOST_VERSION: u32 = 1;

pub(crate) fn step_kind(Description { about, kind }: &Description, digest: Digest) -> StepKind {
    let (ports, produces) = match kind {
        Kind::Transform { .. } => (vec![table_port("data")], Flow::Table),
        Kind::Trainer { .. } => (vec![table_port("data")], Flow::Model),
        Kind::Metric => (vec![model_port("model"), table_port("data")], Flow::Model),
        Kind::Task => {
            let one = Port::new("in", Flow::Any, PortKind::Optional);
            let many = Port::new("items", Flow::Any, PortKind::List);
            (vec![one, many], Flow::Json)
        }
    };
    let version = format!("{HOST_VERSION}:{digest}");
    let options = options_schema(&about.options, kind);
    StepKind {
        fits: matches!(
            kind,
            Kind::Transform { fits: true, .. } | Kind::Trainer { .. }
        ),
        spreads: matches!(kind, Kind::Transform { .. } | Kind::Metric),
        ..StepKind::new(&about.summary, &version, options, ports, produces)
    }
}

/// `builtin` is the kind of a built-in plugin. Of any other, only the step's kind is at hand.
pub(crate) fn preview(
    step: &StepPreview<'_>,
    builtin: Option<Kind>,
    problems: &mut Vec<Problem>,
) -> Option<Known> {
    match (step.kind.produces, builtin) {
        (Flow::Table, Some(Kind::Transform { layout, .. })) => {
            shape::transformed(step, layout != Layout::NewColumns, problems).map(Known::Table)
        }
        (Flow::Table, _) => {
            let mut table = shape::transformed(step, true, problems)?;
            // Its outputs may have any names.
            table.columns = None;
            Some(Known::Table(table))
        }
        (Flow::Model, _) if step.kind.fits => shape::trained(step, problems),
        (Flow::Model, _) => {
            problems.extend(shape::missing_feature(step));
            shape::model(step, "model").cloned().map(Known::Model)
        }
        (Flow::Json | Flow::Any, _) => None,
    }
}

/// The fields of the given columns, if the plugin takes their types.
pub(crate) fn accepted_fields(
    schema: &Schema,
    columns: &[usize],
    accepts: &[DataType],
) -> Result<Vec<Field>, Failure> {
    let mut fields = Vec::new();
    for &column in columns {
        let field = guest_field(&schema.fields[column]);
        if !accepts.contains(&field.data_type) {
            return Err(Failure::bad_input(format!(
                "column `{}` has type {}, but this step takes only {}; the `types` option of \
                 `read` can set a type",
                field.name,
                field.data_type,
                list_types(accepts)
            )));
        }
        fields.push(field);
    }
    Ok(fields)
}

fn options_schema(own: &str, kind: &Kind) -> Value {
    let mut schema: Map<String, Value> = serde_json::from_str(own).unwrap_or_default();
    let is_composite = ["allOf", "anyOf", "oneOf"].map(|key| schema.contains_key(key));
    // A misspelt option is an error unless the plugin says that it takes any.
    if schema.contains_key("properties") && !is_composite.contains(&true) {
        schema.entry("additionalProperties").or_insert(false.into());
    }
    if let Kind::Transform { accepts, .. } = kind {
        add_columns_option(&mut schema, accepts);
    }
    schema.into()
}

fn add_columns_option(schema: &mut Map<String, Value>, accepts: &[DataType]) {
    let types = list_types(accepts);
    let description =
        format!("The columns to encode, by name or `*` pattern. Their types may be: {types}.");
    let columns = json!({
        "description": description,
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

fn list_types(types: &[DataType]) -> String {
    Vec::from_iter(types.iter().map(ToString::to_string)).join(", ")
}
