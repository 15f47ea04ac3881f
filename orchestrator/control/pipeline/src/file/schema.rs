//! The JSON Schema of a pipeline file, for completion in editors. `compile` has the last word.

use std::collections::BTreeMap;

use millrace_contract::{Catalog, StepKind};
use serde_json::{Value, json};

use super::{header::FORMAT_VERSION, limits::MAX_WORKERS};
use crate::{
    search::{MAX_TRIALS, MAX_WAVE},
    server_steps::{Role, ServerStep},
};

pub fn json_schema(catalog: &dyn Catalog) -> Value {
    let mut kinds = catalog.builtins().clone();
    kinds.extend(ServerStep::NAMED.map(|step| (step.name.to_owned(), step.kind())));
    let mut definitions = json!({"param": {"type": "string", "pattern": "\\$"}});
    for (name, kind) in &kinds {
        definitions[format!("with.{name}")] = options(name, kind);
    }
    let schedule = closed(json!({
        "cron": {"description": "Five fields, as in a crontab.", "type": "string"},
        "timezone": {"type": "string", "default": "UTC"},
        "overlap": or_param(json!({"enum": ["skip", "queue", "allow"]})),
        "catchup": or_param(json!({"enum": ["none", "latest", "all"], "default": "latest"})),
    }));
    let params = "Parameters, each with the default that gives its type.";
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
            "params": {"description": params, "type": "object"},
            "schedule": {"anyOf": [schedule, {"type": "string"}]},
            "defaults": described(&closed(settings()), "Settings for every step."),
            "webhook": {"anyOf": [{"type": "string"}, closed(json!({"url": {"type": "string"}}))]},
            "steps": {"type": "object", "minProperties": 1, "additionalProperties": step(&kinds)},
        },
        "$defs": definitions,
    })
}

fn step(kinds: &BTreeMap<String, StepKind>) -> Value {
    let mut uses = Vec::new();
    let mut rules = Vec::new();
    for (name, kind) in kinds {
        uses.push(json!({"const": name, "description": kind.summary}));
        rules.push(rules_of(name, kind));
    }
    uses.push(json!({"type": "string", "pattern": "[/@$]|\\.wasm$"}));
    let texts = json!({"type": ["array", "string"], "items": {"type": "string"}});

    let mut keys = settings();
    keys["uses"] = described(
        &json!({"anyOf": uses}),
        "A built-in step, ./path/plugin.wasm, or name@version.",
    );
    keys["in"] = described(
        &json!({"type": ["string", "object", "array"]}),
        "The step that feeds this one, or a map from port to step. pick_best also takes a list.",
    );
    keys["after"] = described(&texts, "Steps that must have succeeded or been skipped.");
    keys["with"] = described(
        &json!({"type": ["object", "string", "null"]}),
        "The step's options.",
    );
    keys["if"] = described(
        &json!({"type": ["string", "boolean"]}),
        "A CEL condition over params and steps.",
    );
    keys["sweep"] = described(
        &json!({"type": "object", "additionalProperties": axis()}),
        "The values to try for each option. Without `search`, one task for each combination.",
    );
    keys["search"] = described(
        &or_param(search()),
        "Tries so many of the sweep's values, each chosen by the results of those before.",
    );
    let grants = closed(json!({"read": texts, "http": texts, "secrets": texts}));
    keys["allow"] = described(&grants, "What a plugin is granted.");
    let mut step = closed(keys);
    step["required"] = json!(["uses"]);
    step["allOf"] = rules.into();
    step
}

fn axis() -> Value {
    let number = or_param(json!({"type": "number"}));
    let ends = or_param(json!({"type": "array", "items": number, "minItems": 2, "maxItems": 2}));
    let mut axis = closed(json!({
        "range": described(&ends, "For a search: the lowest and the highest value."),
        "log": described(&ends, "As `range`, but each doubling gets the same share of trials."),
        "from": {"description": "The step whose JSON output has the list.", "type": "string"},
    }));
    axis["type"] = json!(["array", "object"]);
    axis["minProperties"] = 1.into();
    axis["maxProperties"] = 1.into();
    or_param(axis)
}

fn search() -> Value {
    let count = |least: usize, most: usize| {
        or_param(json!({"type": "integer", "minimum": least, "maximum": most}))
    };
    let metric = json!({"type": "string"});
    let flag = or_param(json!({"type": "boolean"}));
    let mut search = closed(json!({
        "trials": described(&count(1, MAX_TRIALS), "How many trials to run."),
        "maximize": described(&metric, "The metric for which higher is better."),
        "minimize": described(&metric, "The metric for which lower is better."),
        "seed": described(&count(0, u32::MAX as usize), "Another seed gives other trials."),
        "wave": described(&count(1, MAX_WAVE), "How many trials can run at once."),
        "stop_early": described(&flag, "False to train every trial to its end."),
    }));
    search["required"] = json!(["trials"]);
    search
}

fn settings() -> Value {
    let count = or_param(json!({"type": "integer", "minimum": 0}));
    let factor = or_param(json!({"type": "number", "minimum": 1}));
    let duration = json!({"type": ["string", "null"], "examples": ["90s", "10m", "2h"]});
    let size = json!({"type": ["string", "integer"], "examples": ["4GiB"]});
    let text = json!({"type": ["string", "null"]});
    let flag = or_param(json!({"type": "boolean"}));
    let priority = or_param(json!({"type": ["integer", "null"]}));
    let policy = closed(json!({
        "count": count, "delay": duration, "backoff": factor, "max_delay": duration,
        "memory_growth": factor,
    }));
    let ranks =
        or_param(json!({"type": ["integer", "null"], "minimum": 1, "maximum": MAX_WORKERS}));
    let label = json!({"type": ["string", "number", "boolean"]});
    let labels = or_param(json!({"type": ["object", "null"], "additionalProperties": label}));
    let taints = json!({"type": ["array", "string", "null"]});
    let mut placement = closed(json!({
        "require": described(&labels, "Labels that an executor must have."),
        "prefer": described(&labels, "Labels that it had better have."),
        "tolerate": described(&taints, "Taints that it may have."),
    }));
    placement["type"] = json!(["object", "null"]);
    json!({
        "retries": {"description": "Attempts beyond the first.", "anyOf": [count, policy]},
        "timeout": described(&duration, "The longest that an attempt may take."),
        "stall_timeout":
            described(&duration, "The longest that an attempt may go without progress."),
        "resources": {
            "type": "object",
            "properties": {"cpu": count, "gpu": count, "memory": size},
            "additionalProperties": count,
        },
        "cache": described(&flag, "False to run the step every time."),
        "max_parallel": described(&count, "The most tasks of a sweep at once."),
        "workers": described(&ranks, "Run as a gang of this many ranks."),
        "min_workers": described(&ranks, "The fewest ranks to go on with."),
        "placement": described(&or_param(placement), "Which executors may run the step."),
        "priority": described(&priority, "A higher priority may preempt a lower."),
        "pool": described(&text, "A named limit on running tasks, shared between runs."),
        "image": described(&text, "The container image, on Kubernetes."),
    })
}

fn rules_of(name: &str, kind: &StepKind) -> Value {
    let mut steps = ServerStep::NAMED.iter();
    let source = match steps.any(|step| step.name == name && step.role == Role::Chooses) {
        true => json!({"type": ["string", "array"]}),
        false => json!({"type": "string"}),
    };
    let mut ports = json!({});
    for port in &kind.ports {
        ports[&port.name] = source.clone();
    }
    let others = if kind.powers.any_ports {
        json!({"type": "string"})
    } else {
        json!(false)
    };
    json!({
        "if": {"required": ["uses"], "properties": {"uses": {"const": name}}},
        "then": {"properties": {
            "with": or_param(json!({"$ref": format!("#/$defs/with.{name}")})),
            "in": {"properties": ports, "additionalProperties": others},
        }},
    })
}

/// A step's own schema, loosened: any value may be a parameter, and a required option may be in
/// `sweep`.
fn options(name: &str, kind: &StepKind) -> Value {
    let mut schema = kind.options.as_object().cloned().unwrap_or_default();
    for keyword in ["$schema", "$id", "title", "required"] {
        schema.remove(keyword);
    }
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
                for value in properties.values_mut() {
                    loosen_value(value);
                }
            }
            ("items" | "additionalProperties", value @ Value::Object(_)) => loosen_value(value),
            ("$defs" | "definitions", Value::Object(schemas)) => {
                for schema in schemas.values_mut() {
                    loosen(schema, root);
                }
            }
            ("anyOf" | "oneOf" | "allOf", Value::Array(schemas)) => {
                for schema in schemas {
                    loosen(schema, root);
                }
            }
            _ => {}
        }
    }
}

fn or_param(schema: Value) -> Value {
    let either = json!({"anyOf": [schema, {"$ref": "#/$defs/param"}]});
    match schema["description"].as_str() {
        Some(description) => described(&either, description),
        None => either,
    }
}

fn described(schema: &Value, description: &str) -> Value {
    let mut schema = schema.clone();
    schema["description"] = Value::from(description);
    schema
}

fn closed(properties: Value) -> Value {
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}
