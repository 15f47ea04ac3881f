//! What a command line must know of a file before it can hand it to a server.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use millrace_contract::{Catalog, Options};
use serde_json::Value;

use super::{
    diagnostic::{Place, Report},
    document::Document,
    kinds::{is_plugin, is_plugin_path},
    node::{Content, Entry, Node},
    params,
    substitute::{SCHEDULED_FOR, Substitution, starts_with_param},
    typed,
};

/// A file's parameters and the places that hold paths. Whatever is wrong with the file is passed
/// over here, for [`Document::compile`] to report.
#[derive(Default)]
pub struct Outline {
    declared: Vec<Entry>,
    defaults: BTreeMap<String, Node>,
    zone: Option<Node>,
    inputs: Vec<Node>,
    command_inputs: Vec<Node>,
    functions: Vec<Node>,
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
    /// Python functions, each as `FILE.py:NAME` if it is valid.
    pub functions: BTreeSet<String>,
    pub outputs: BTreeSet<String>,
    /// Paths, and references such as `name@version`.
    pub plugins: BTreeSet<String>,
}

impl Outline {
    pub fn of(source: &str, catalog: &dyn Catalog) -> Self {
        Self::of_document(&Document::parse(source), catalog)
    }

    pub fn of_document(document: &Document, catalog: &dyn Catalog) -> Self {
        let mut outline = Self {
            declared: document.section("params").to_vec(),
            zone: document.time_zone().cloned(),
            ..Self::default()
        };
        for Entry { key, value, .. } in document.section("params") {
            outline.defaults.insert(key.to_string(), value.clone());
        }
        let mut substitution = Substitution::new(outline.defaults.clone());
        for Entry { value: step, .. } in document.section("steps") {
            let Some(uses) = step.get("uses") else {
                continue;
            };
            outline.uses.push(uses.clone());
            let folders = step.get("allow").and_then(|allow| allow.get("read"));
            outline.folders.extend(folders.cloned());
            let uses = substitution.apply(uses, &mut Report::default());
            if let Some(kind) = uses.as_text().and_then(|uses| catalog.builtins().get(uses)) {
                let inputs = values_of(step, &kind.input_files);
                if kind.powers.runs_command {
                    outline.command_inputs.extend(inputs.clone());
                }
                outline.inputs.extend(inputs);
                let functions = values_of(step, kind.powers.function_options);
                outline.functions.extend(functions);
                outline.outputs.extend(values_of(step, &kind.output_files));
            }
        }
        outline
    }

    pub fn defaults(&self) -> Options {
        params::to_options(&self.defaults)
    }

    /// The defaults that are numbers, as the file writes them.
    pub fn spellings(&self) -> BTreeMap<String, String> {
        let mut spellings = BTreeMap::new();
        for (name, default) in &self.defaults {
            if let Content::Literal(Value::Number(_), text) = &default.content {
                spellings.insert(name.clone(), text.to_string());
            }
        }
        spellings
    }

    /// Reads `-p NAME=TEXT` as the type of the parameter's default. A number keeps its spelling.
    pub fn parse_param(&self, name: &str, text: &str) -> Value {
        typed::encode(&typed::read(text, self.defaults.get(name), Place::START))
    }

    /// Whether `value`, given for the parameter `name`, would begin the path of a file, folder or
    /// plugin.
    pub fn is_path(&self, name: &str, value: &str) -> bool {
        let begins = |text: &&str| starts_with_param(text, name);
        let nodes = self.inputs.iter().chain(&self.outputs).chain(&self.folders);
        let mut paths = nodes.flat_map(texts);
        let mut uses = self.uses.iter().flat_map(texts).filter(begins);
        paths.any(|text| begins(&text))
            || uses.any(|uses| is_plugin_path(uses) || is_plugin_path(value))
    }

    /// What a run for the time `scheduled_for` would name. A path that holds `$run_id` is left out,
    /// unless `params` has that too.
    pub fn mentions_at(&self, params: &Options, scheduled_for: Timestamp) -> Mentions {
        let mut params = params.clone();
        let time = params::time_as_text(scheduled_for);
        params.insert(SCHEDULED_FOR.to_owned(), time.into());
        self.mentions(&params)
    }

    /// A path that holds `$run_id` or `$scheduled_for` is left out, unless `params` has that too.
    pub fn mentions(&self, params: &Options) -> Mentions {
        let mut values = self.defaults.clone();
        for (name, value) in params {
            let value = typed::decode(value, self.defaults.get(name), Place::START);
            values.insert(name.clone(), value);
        }
        let zone = self.zone.as_ref();
        let mut substitution =
            params::put_in_force(values, &self.declared, zone, &mut Report::default());
        let mut fill = |nodes: &[Node]| {
            let mut filled = BTreeSet::new();
            for node in nodes {
                let node = substitution.apply(node, &mut Report::default());
                filled.extend(texts(&node).map(str::to_owned));
            }
            filled
        };
        let mut plugins = fill(&self.uses);
        plugins.retain(|uses| is_plugin(uses));
        Mentions {
            inputs: fill(&self.inputs),
            command_inputs: fill(&self.command_inputs),
            functions: fill(&self.functions),
            outputs: fill(&self.outputs),
            plugins,
        }
    }
}

/// What a step's `with` and `sweep` give these options.
fn values_of(step: &Node, options: &[impl AsRef<str>]) -> Vec<Node> {
    let mut values = Vec::new();
    for section in ["with", "sweep"].iter().filter_map(|key| step.get(key)) {
        let given = options.iter().filter_map(|it| section.get(it.as_ref()));
        values.extend(given.cloned());
    }
    values
}

/// One path, a list of them, or a sweep over lists.
fn texts(node: &Node) -> impl Iterator<Item = &str> {
    let items = node.items().iter().flat_map(Node::items);
    items.filter_map(Node::as_text)
}
