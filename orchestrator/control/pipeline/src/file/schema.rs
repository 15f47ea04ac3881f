//! The JSON Schema of a pipeline file, for completion in editors. `compile` has the last word.

use millrace_contract::{Catalog, StepKind};
use serde_json::{Map, Value, json};

use super::{header::FORMAT_VERSION, limits::MAX_WORKERS};
use crate::server_steps::ServerStep;

pub fn json_schema(catalog: &dyn Catalog) -> Value {
    let mut kinds = catalog.builtins().clone();
    kinds.extend(ServerStep::NAMED.map(|step| (step.name.to_owned(), step.kind())));
    let mut definitions: Map<String, Value> = kinds
        .iter()
        .map(|(name, kind)| (format!("with.{name}"), options(name, kind)))
        .collect();
    definitions.insert(
        "param".to_owned(),
        json!({"type": "string", "pattern": "\\$"}),
    );

    let names = kinds
        .iter()
        .map(|(name, kind)| json!({"const": name, "description": kind.summary}));
    let uses: Vec<Value> = names
        .chain([json!({"type": "string", "pattern": "[/@$]|\\.wasm$"})])
        .collect();
    let texts = json!({"type": ["array", "string"], "items": {"type": "string"}});
    let mut step = settings();
    step.extend(object(json!({
        "uses": {"description": "A built-in step, ./path/plugin.wasm, or name@version.", "anyOf": uses},
        "in": {"description": "The step that feeds this one, or a map from port to step.", "type": ["string", "object"]},
        "after": described(&texts, "Steps that must have succeeded or been skipped."),
        "with": {"description": "The step's options.", "type": ["object", "string", "null"]},
        "if": {"description": "A CEL condition over params and steps.", "type": ["string", "boolean"]},
        "sweep": {
            "description": "A list of values for each option, or {from: STEP}. One task for each combination.",
            "type": "object",
            "additionalProperties": or_param(json!({"type": ["array", "object"], "required": ["from"]})),
        },
        "allow": described(&closed(json!({"read": texts, "http": texts, "secrets": texts})), "What a plugin is granted."),
    })));
    let mut step = closed(Value::Object(step));
    step["required"] = json!(["uses"]);
    step["allOf"] = kinds
        .iter()
        .map(|(name, kind)| rules_of(name, kind))
        .collect();

    let schedule = closed(json!({
        "cron": {"description": "Five fields, as in a crontab.", "type": "string"},
        "timezone": {"type": "string", "default": "UTC"},
        "overlap": or_param(json!({"enum": ["skip", "queue", "allow"]})),
        "catchup": or_param(json!({"enum": ["none", "latest", "all"], "default": "latest"})),
    }));
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "millrace pipeline",
        "type": "object",
        "required": ["steps"],
        "additionalProperties": false,
        "properties": {
            "$schema": {"type": "string"},
            "name": {"type": "string"},
            "version": {"description": "The version of the file format.", "const": FORMAT_VERSION},
            "params": {"description": "Parameters, each with the default that gives its type.", "type": "object"},
            "schedule": {"anyOf": [schedule, {"type": "string"}]},
            "defaults": described(&closed(Value::Object(settings())), "Settings for every step."),
            "webhook": {"anyOf": [{"type": "string"}, closed(json!({"url": {"type": "string"}}))]},
            "steps": {"type": "object", "minProperties": 1, "additionalProperties": step},
        },
        "$defs": definitions,
    })
}

fn settings() -> Map<String, Value> {
    let count = or_param(json!({"type": "integer", "minimum": 0}));
    let factor = or_param(json!({"type": "number", "minimum": 1}));
    let duration = json!({"type": ["string", "null"], "examples": ["90s", "10m", "2h"]});
    let policy = closed(json!({
        "count": count, "delay": duration, "backoff": factor, "max_delay": duration, "memory_growth": factor,
    }));
    let ranks =
        or_param(json!({"type": ["integer", "null"], "minimum": 1, "maximum": MAX_WORKERS}));
    let labels = or_param(json!({
        "type": ["object", "null"], "additionalProperties": {"type": ["string", "number", "boolean"]},
    }));
    let mut placement = closed(json!({
        "require": described(&labels, "Labels that an executor must have."),
        "prefer": described(&labels, "Labels that it had better have."),
        "tolerate": {"description": "Taints that it may have.", "type": ["array", "string", "null"]},
    }));
    placement["type"] = json!(["object", "null"]);
    object(json!({
        "retries": {"description": "Attempts beyond the first.", "anyOf": [count, policy]},
        "timeout": described(&duration, "The longest that an attempt may take."),
        "stall_timeout": described(&duration, "The longest that an attempt may go without progress."),
        "resources": {
            "type": "object",
            "properties": {"cpu": count, "gpu": count, "memory": {"type": ["string", "integer"], "examples": ["4GiB"]}},
            "additionalProperties": count,
        },
        "cache": described(&or_param(json!({"type": "boolean"})), "False to run the step every time."),
        "max_parallel": described(&count, "The most tasks of a sweep at once."),
        "workers": described(&ranks, "Run as a gang of this many ranks."),
        "min_workers": described(&ranks, "The fewest ranks to go on with."),
        "placement": described(&or_param(placement), "Which executors may run the step."),
        "priority": described(&or_param(json!({"type": ["integer", "null"]})), "A higher priority may preempt a lower."),
        "pool": {"description": "A named limit on running tasks, shared between runs.", "type": ["string", "null"]},
        "image": {"description": "The container image, on Kubernetes.", "type": ["string", "null"]},
    }))
}

fn rules_of(name: &str, kind: &StepKind) -> Value {
    let ports: Map<String, Value> = kind
        .ports
        .iter()
        .map(|port| (port.name.clone(), json!({"type": "string"})))
        .collect();
    json!({
        "if": {"required": ["uses"], "properties": {"uses": {"const": name}}},
        "then": {"properties": {
            "with": or_param(json!({"$ref": format!("#/$defs/with.{name}")})),
            "in": {"properties": ports, "additionalProperties": false},
        }},
    })
}

/// A step's own schema, loosened: any value may be a parameter, and a required option may be in `sweep`.
fn options(name: &str, kind: &StepKind) -> Value {
    let mut schema = object(kind.options.clone());
    schema
        .retain(|keyword, _| !matches!(keyword.as_str(), "$schema" | "$id" | "title" | "required"));
    let mut schema = Value::Object(schema);
    loosen(&mut schema, &format!("#/$defs/with.{name}"));
    schema
}

fn loosen(schema: &mut Value, root: &str) {
    let loosen_value = |value: &mut Value| {
        loosen(value, root);
        *value = or_param(value.take());
    };
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("$ref", Value::String(target)) => *target = target.replacen('#', root, 1),
            ("properties", Value::Object(properties)) => {
                properties.values_mut().for_each(loosen_value)
            }
            ("items" | "additionalProperties", value @ Value::Object(_)) => loosen_value(value),
            ("$defs" | "definitions", Value::Object(schemas)) => {
                schemas.values_mut().for_each(|s| loosen(s, root))
            }
            ("anyOf" | "oneOf" | "allOf", Value::Array(schemas)) => {
                schemas.iter_mut().for_each(|s| loosen(s, root))
            }
            _ => {}
        }
    }
}

fn or_param(schema: Value) -> Value {
    let description = schema
        .get("description")
        .and_then(Value::as_str)
        .map(str::to_owned);
    let either = json!({"anyOf": [schema, {"$ref": "#/$defs/param"}]});
    description.map_or_else(
        || either.clone(),
        |description| described(&either, &description),
    )
}

fn described(schema: &Value, description: &str) -> Value {
    let mut schema = schema.clone();
    schema["description"] = Value::from(description);
    schema
}

fn closed(properties: Value) -> Value {
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

fn object(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(map) => map,
        _ => Map::new(),
    }
}
