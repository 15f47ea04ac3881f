use std::path::PathBuf;

use anyhow::Result;
use millrace_contract::{Digest, Flow, PluginInfo, StepKind};
use serde::Serialize;
use serde_json::Value;

use crate::{
    output::{Format, table::Table, text},
    session::Session,
};

/// Show a plugin's kind, ports and options
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  millrace plugin inspect demo.wasm
  millrace plugin inspect target_encode")]
pub(super) struct Args {
    /// A .wasm file, a built-in step, or a pushed plugin's NAME@VERSION
    plugin: PathBuf,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Inspected {
    #[serde(flatten)]
    info: PluginInfo,
    /// Absent for a built-in step.
    digest: Option<Digest>,
}

pub(super) async fn run(Args { plugin, format }: Args) -> Result<()> {
    let name = plugin.to_string_lossy().into_owned();
    let builtin = millrace_contract::Catalog::builtins(&*crate::home::Home::locate()?.builtins())
        .get(&name)
        .cloned();
    let inspected = match builtin {
        Some(kind) if !plugin.is_file() => Inspected {
            info: PluginInfo {
                name,
                version: env!("CARGO_PKG_VERSION").to_owned(),
                kind,
            },
            digest: None,
        },
        _ if name.contains('@') && !name.ends_with(".wasm") => {
            let pushed =
                Session::with(async |session| Ok(session.client.plugin(&name).await?)).await?;
            let info = PluginInfo {
                name: pushed.name,
                version: pushed.version,
                kind: pushed.kind,
            };
            Inspected {
                info,
                digest: Some(pushed.digest),
            }
        }
        _ => {
            let wasm = super::read(&plugin)?;
            let digest = Some(Digest::of(&wasm));
            Inspected {
                info: tokio::task::spawn_blocking(move || super::describe(&wasm)).await??,
                digest,
            }
        }
    };
    format.print(&inspected, render)
}

fn render(
    Inspected {
        info: PluginInfo {
            name,
            version,
            kind,
        },
        digest,
    }: &Inspected,
) -> String {
    let title = if name.is_empty() {
        "a plain command".to_owned()
    } else {
        format!("{name}@{version}")
    };
    let ports: Vec<&str> = kind.ports.iter().map(|port| port.name.as_str()).collect();
    let mut lines = vec![
        format!("{title}: {}", kind.summary),
        format!("ports: {}", ports.join(", ")),
    ];
    lines.extend(digest.map(|digest| format!("kind: {}\ndigest: {digest}", role(kind))));

    let required = kind.options["required"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    let row = |(name, schema): (&String, &Value)| {
        let default = match schema.get("default") {
            _ if required.iter().any(|required| required == name) => "required".to_owned(),
            None | Some(Value::Null) => String::new(),
            Some(default) => default.to_string(),
        };
        [
            name.clone(),
            type_of(schema),
            default,
            schema["description"]
                .as_str()
                .unwrap_or_default()
                .replace('\n', " "),
        ]
    };
    let options = kind.options["properties"]
        .as_object()
        .filter(|options| !options.is_empty());
    let table = options.map(|options| {
        Table::new(
            ["OPTION", "TYPE", "DEFAULT", "MEANING"],
            options.iter().map(row),
        )
        .render()
    });
    [text::block(&lines.join("\n"))]
        .into_iter()
        .chain(table)
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn role(kind: &StepKind) -> &'static str {
    match kind.produces {
        Flow::Table => "transform",
        Flow::Model if kind.fits => "trainer",
        Flow::Model => "metric",
        Flow::Json | Flow::Any => "task",
    }
}

fn type_of(schema: &Value) -> String {
    let word = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let words = |key: &str, show: &dyn Fn(&Value) -> String| {
        Some(schema[key].as_array()?.iter().map(show).collect())
    };
    let choices: Option<Vec<String>> = words("enum", &word)
        .or_else(|| words("anyOf", &type_of))
        .or_else(|| words("oneOf", &type_of))
        .or_else(|| words("type", &word));
    match (choices, schema.get("const").or(schema.get("type"))) {
        (Some(choices), _) => choices
            .into_iter()
            .filter(|choice| choice != "null")
            .collect::<Vec<_>>()
            .join(" | "),
        (None, Some(single)) if single == "array" => "list".to_owned(),
        (None, single) => single.map_or_else(|| "any".to_owned(), word),
    }
}
