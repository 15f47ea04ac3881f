//! What a command line must know of a file before it can hand it to a server.

use std::collections::{BTreeMap, BTreeSet};

use millrace_contract::{Catalog, Options};
use serde_json::Value;

use super::{
    diagnostic::{Place, Report},
    document::Document,
    kinds::{is_plugin, is_plugin_path},
    node::{Content, Entry, Node},
    substitute::{Substitution, Syntax, starts_with_param},
    typed,
};

/// A file's parameters and the places that hold paths. Whatever is wrong with the file is passed over here,
/// for [`Document::compile`] to report.
#[derive(Default)]
pub struct Outline {
    defaults: BTreeMap<String, Node>,
    inputs: Vec<Node>,
    command_inputs: Vec<Node>,
    outputs: Vec<Node>,
    folders: Vec<Node>,
    uses: Vec<Node>,
}

/// The things outside itself that a pipeline names, spelt as in its plan.
pub struct Mentions {
    /// Paths and globs to read.
    pub inputs: BTreeSet<String>,
    /// Those of them that a command takes.
    pub command_inputs: BTreeSet<String>,
    pub outputs: BTreeSet<String>,
    /// Paths, and references such as `name@version`.
    pub plugins: BTreeSet<String>,
}

impl Outline {
    pub fn of(source: &str, catalog: &dyn Catalog) -> Self {
        Self::of_document(&Document::parse(source), catalog)
    }

    pub fn of_document(document: &Document, catalog: &dyn Catalog) -> Self {
        let defaults = document
            .section("params")
            .iter()
            .map(|entry| (entry.key.to_string(), entry.value.clone()))
            .collect();
        let mut outline = Self {
            defaults,
            ..Self::default()
        };
        let mut substitution = Substitution::new(outline.defaults.clone());
        for Entry { value: step, .. } in document.section("steps") {
            let Some(uses) = step.get("uses") else {
                continue;
            };
            outline.uses.push(uses.clone());
            outline.folders.extend(
                step.get("allow")
                    .and_then(|allow| allow.get("read"))
                    .cloned(),
            );
            let uses = substitution.apply(uses, Syntax::Full, &mut Report::default());
            let Some(kind) = uses.as_text().and_then(|uses| catalog.builtins().get(uses)) else {
                continue;
            };
            let values =
                |option: &String| ["with", "sweep"].map(|key| step.get(key)?.get(option).cloned());
            outline
                .inputs
                .extend(kind.input_files.iter().flat_map(values).flatten());
            if kind.powers.runs_command {
                outline
                    .command_inputs
                    .extend(kind.input_files.iter().flat_map(values).flatten());
            }
            outline
                .outputs
                .extend(kind.output_files.iter().flat_map(values).flatten());
        }
        outline
    }

    pub fn defaults(&self) -> Options {
        self.defaults
            .iter()
            .map(|(name, value)| (name.clone(), value.to_json()))
            .collect()
    }

    /// The defaults that are numbers, as the file writes them.
    pub fn spellings(&self) -> BTreeMap<String, String> {
        let spelling = |(name, default): (&String, &Node)| match &default.content {
            Content::Literal(Value::Number(_), text) => Some((name.clone(), text.to_string())),
            _ => None,
        };
        self.defaults.iter().filter_map(spelling).collect()
    }

    /// Reads `-p NAME=TEXT` as the type of the parameter's default. A number keeps its spelling.
    pub fn parse_param(&self, name: &str, text: &str) -> Value {
        typed::encode(&typed::read(text, self.defaults.get(name), Place::START))
    }

    /// Whether `value`, given for the parameter `name`, would begin the path of a file, folder or plugin.
    pub fn is_path(&self, name: &str, value: &str) -> bool {
        let begins = |text: &&str| starts_with_param(text, name);
        let mut paths = [&self.inputs, &self.outputs, &self.folders]
            .into_iter()
            .flatten()
            .flat_map(texts);
        let mut uses = self.uses.iter().flat_map(texts).filter(begins);
        paths.any(|text| begins(&text))
            || uses.any(|uses| is_plugin_path(uses) || is_plugin_path(value))
    }

    /// A path that holds `$run_id` or `$scheduled_for` is left out, unless `params` has that too.
    pub fn mentions(&self, params: &Options) -> Mentions {
        let mut values = self.defaults.clone();
        for (name, value) in params {
            values.insert(
                name.clone(),
                typed::decode(value, self.defaults.get(name), Place::START),
            );
        }
        let mut substitution = Substitution::new(values);
        let mut fill = |nodes: &[Node]| -> BTreeSet<String> {
            let filled = nodes
                .iter()
                .map(|node| substitution.apply(node, Syntax::Full, &mut Report::default()));
            filled
                .flat_map(|node| texts(&node).map(str::to_owned).collect::<Vec<_>>())
                .collect()
        };
        let plugins = fill(&self.uses)
            .into_iter()
            .filter(|uses| is_plugin(uses))
            .collect();
        Mentions {
            inputs: fill(&self.inputs),
            command_inputs: fill(&self.command_inputs),
            outputs: fill(&self.outputs),
            plugins,
        }
    }
}

/// One path, a list of them, or a sweep over lists.
fn texts(node: &Node) -> impl Iterator<Item = &str> {
    node.items()
        .iter()
        .flat_map(Node::items)
        .filter_map(Node::as_text)
}
