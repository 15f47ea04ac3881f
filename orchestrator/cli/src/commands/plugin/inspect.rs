use std::path::{Path, PathBuf};

use anyhow::Result;
use millrace_contract::{Catalog, Digest, Flow, PluginInfo, StepKind};
use serde::Serialize;
use serde_json::Value;

use crate::{
    home::Home,
    output::{Format, format::plain, table::Table, text},
    session::ask,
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
    let (info, digest) = find(&plugin).await?;
    format.print(&Inspected { info, digest }, render)
}

async fn find(plugin: &Path) -> Result<(PluginInfo, Option<Digest>)> {
    let name = plugin.to_string_lossy().into_owned();
    let builtin = Home::locate()?.builtins().builtins().get(&name).cloned();
    if let Some(kind) = builtin
        && !plugin.is_file()
    {
        let version = env!("CARGO_PKG_VERSION").to_owned();
        return Ok((
            PluginInfo {
                name,
                version,
                kind,
            },
            None,
        ));
    }
    if name.contains('@') && !name.ends_with(".wasm") {
        let pushed = ask(async |client| client.plugin(&name).await).await?;
        let info = PluginInfo {
            name: pushed.name,
            version: pushed.version,
            kind: pushed.kind,
        };
        return Ok((info, Some(pushed.digest)));
    }
    let wasm = super::read(plugin)?;
    let digest = Digest::of(&wasm);
    let info = tokio::task::spawn_blocking(move || super::describe(&wasm)).await??;
    Ok((info, Some(digest)))
}

fn render(Inspected { info, digest }: &Inspected) -> String {
    let kind = &info.kind;
    let title = match &*info.name {
        "" => "a plain command".to_owned(),
        name => format!("{name}@{}", info.version),
    };
    let ports: Vec<&str> = kind.ports.iter().map(|port| port.name.as_str()).collect();
    let mut facts = format!("{title}: {}\nports: {}", kind.summary, ports.join(", "));
    if let Some(digest) = digest {
        facts += &format!("\nkind: {}\ndigest: {digest}", role(kind));
    }
    let facts = text::block(&facts);
    match kind.options["properties"].as_object() {
        Some(options) if !options.is_empty() => {
            let rows = options.iter().map(|(name, it)| option_row(name, it, kind));
            let table = Table::new(["OPTION", "TYPE", "DEFAULT", "MEANING"], rows);
            format!("{facts}\n\n{}", table.render())
        }
        _ => facts,
    }
}

fn option_row(name: &str, schema: &Value, kind: &StepKind) -> [String; 4] {
    let mut required = kind.options["required"].as_array().into_iter().flatten();
    let default = match &schema["default"] {
        _ if required.any(|required| required == name) => "required".to_owned(),
        Value::Null => String::new(),
        default => default.to_string(),
    };
    let meaning = schema["description"].as_str().unwrap_or_default();
    let meaning = meaning.replace('\n', " ");
    [name.to_owned(), type_of(schema), default, meaning]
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
    for key in ["enum", "anyOf", "oneOf", "type"] {
        if let Some(choices) = schema[key].as_array() {
            let show = if key.ends_with("Of") { type_of } else { plain };
            let choices = choices.iter().map(show).filter(|choice| choice != "null");
            return Vec::from_iter(choices).join(" | ");
        }
    }
    match schema.get("const").or(schema.get("type")) {
        Some(single) if single == "array" => "list".to_owned(),
        Some(single) => plain(single),
        None => "any".to_owned(),
    }
}
