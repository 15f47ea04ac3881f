mod dates;
mod hostile;
mod placing;
mod plans;
mod problems;
mod queries;
mod searches;
mod values;

use std::{collections::BTreeMap, sync::Arc};

use expect_test::Expect;
use millrace_contract::{
    Caching, Catalog, Digest, Flow, Port, PortKind, Powers, Problem, Query, Shape, StepKind,
    StepPreview,
};
use serde_json::{Value, json};

use super::{Compiled, Diagnostic, Document, Environment};
use crate::{ids::RunId, plan::Plan};

/// Steps with the interfaces of the real ones. Every file that `read` names has the columns `age`
/// and `city`.
struct Steps(BTreeMap<String, StepKind>);

impl Steps {
    fn new() -> Self {
        let kind = |properties: Value, required: &[&str], ports: &[(&str, Flow)], produces| {
            let options = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
            let ports = ports
                .iter()
                .map(|(name, takes)| Port::new(name, *takes, PortKind::Required))
                .collect();
            StepKind::new("A step.", "1", options, ports, produces)
        };
        let text = json!({"type": "string"});
        let texts = json!({"type": "array", "items": text});
        let table = [("data", Flow::Table)];
        let read = kind(
            json!({"path": {"anyOf": [text, texts]}, "label": text}),
            &["path"],
            &[],
            Flow::Table,
        );
        let impute = kind(json!({"columns": texts}), &["columns"], &table, Flow::Table);
        let tuning = json!({
            "objective": {"anyOf": [{"oneOf": [{"const": "binary"}, {"const": "regression"}]}, {"type": "null"}]},
            "num_leaves": {"type": "integer", "minimum": 2},
            "learning_rate": {"type": "number"},
        });
        let exec = kind(json!({"command": texts}), &["command"], &[], Flow::Any);
        let steps = [
            (
                "read",
                StepKind {
                    caching: Caching::AfterFingerprint,
                    input_files: vec!["path".to_owned()],
                    ..read
                },
            ),
            (
                "split",
                StepKind {
                    powers: Powers {
                        splits: true,
                        ..Powers::default()
                    },
                    ..kind(
                        json!({"every": {"type": "integer"}, "seed": {"type": "integer"}}),
                        &[],
                        &table,
                        Flow::Table,
                    )
                },
            ),
            (
                "impute",
                StepKind {
                    fits: true,
                    ..impute
                },
            ),
            (
                "gbdt",
                StepKind {
                    fits: true,
                    spreads: true,
                    ..kind(tuning, &[], &table, Flow::Model)
                },
            ),
            (
                "evaluate",
                kind(
                    json!({}),
                    &[],
                    &[("model", Flow::Model), table[0]],
                    Flow::Model,
                ),
            ),
            (
                "exec",
                StepKind {
                    caching: Caching::OnRequest,
                    powers: Powers {
                        runs_command: true,
                        code_options: &["command"],
                        text_options: &["command", "env"],
                        ..Powers::default()
                    },
                    ..exec
                },
            ),
            (
                "sql",
                StepKind {
                    input_files: vec!["file".to_owned()],
                    powers: Powers {
                        any_ports: true,
                        query_options: &["query", "where"],
                        query_files: &["file"],
                        ..Powers::default()
                    },
                    ..kind(
                        json!({"query": text, "where": texts, "file": text}),
                        &[],
                        &table,
                        Flow::Table,
                    )
                },
            ),
            ("noop", noop()),
        ];
        Self(
            steps
                .into_iter()
                .map(|(name, kind)| (name.to_owned(), kind))
                .collect(),
        )
    }
}

impl Catalog for Steps {
    fn builtins(&self) -> &BTreeMap<String, StepKind> {
        &self.0
    }

    fn preview(&self, step: &StepPreview<'_>) -> (Option<Shape>, Vec<Problem>) {
        let named = step
            .options
            .get("columns")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .enumerate();
        let unknown = named.filter(|(_, name)| {
            step.inputs.contains_key("data") && *name != "age" && *name != "city"
        });
        let problem = |(index, name): (usize, &Value)| Problem {
            option: vec!["columns".to_owned(), index.to_string()],
            message: format!("there is no column {name}"),
            help: Some("did you mean `city`?".to_owned()),
            within: None,
        };
        let problems = unknown.map(problem).chain(misspelt_in_sql(step));
        (Some(Arc::new(())), problems.collect())
    }
}

/// Finds `cty` in a query, as the real step would after binding it.
fn misspelt_in_sql(step: &StepPreview<'_>) -> Option<Problem> {
    let query = Query::bind(step.options.get("query")?.as_str()?, step.options).unwrap();
    let start = query.written_at(query.text.find("cty")?);
    Some(Problem {
        option: vec!["query".to_owned()],
        within: Some(start..start + "cty".len()),
        ..Problem::new("there is no column `cty`")
    })
}

fn noop() -> StepKind {
    let ports = vec![Port::new("input", Flow::Any, PortKind::Optional)];
    StepKind::new(
        "Does nothing.",
        "1",
        json!({"type": "object"}),
        ports,
        Flow::Json,
    )
}

fn compile_with(source: &str, params: Value) -> Result<Compiled, Vec<Diagnostic>> {
    let environment = Environment {
        catalog: &Steps::new(),
        plugin: &|uses| match uses {
            "./mine.wasm" => Ok((Digest::of(b"mine"), noop())),
            _ => Err(format!("there is no plugin `{uses}`")),
        },
        files: &|_| Vec::new(),
        run_id: RunId(uuid::Uuid::from_u128(7)),
        scheduled_for: "2027-01-02T03:04:05.678Z".parse().unwrap(),
    };
    Document::parse(source).compile(params.as_object().unwrap(), &environment)
}

#[track_caller]
fn plan(source: &str) -> Plan {
    compile_with(source, json!({})).unwrap().plan
}

fn listed(diagnostics: &[Diagnostic]) -> String {
    let line = |Diagnostic {
                    line,
                    column,
                    message,
                    help,
                    ..
                }: &Diagnostic| {
        format!(
            "{line}:{column} {message}{}\n",
            help.as_ref()
                .map(|help| format!(" [{help}]"))
                .unwrap_or_default()
        )
    };
    diagnostics.iter().map(line).collect()
}

/// Columns count from the indentation of the source's first line.
#[track_caller]
fn check_problems(source: &str, expected: Expect) {
    let source = source.trim_start_matches('\n');
    let margin = " ".repeat(source.len() - source.trim_start().len());
    let source: Vec<_> = source
        .lines()
        .map(|line| line.strip_prefix(&margin).unwrap_or(line))
        .collect();
    expected.assert_eq(&listed(
        &compile_with(&source.join("\n"), json!({})).unwrap_err(),
    ));
}
