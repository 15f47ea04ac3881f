//! From the text of a pipeline file to a [`Plan`], or to every problem with it.
//!
//! Each stage reports what it finds and goes on with what is left, so that one pass finds all the problems:
//! `yaml` parses, `draft` reads each step, `order` sorts them, `flow` follows their outputs, and
//! `assemble` writes the plan.

mod assemble;
mod choosing;
mod diagnostic;
mod document;
mod draft;
mod flow;
mod grants;
mod header;
mod kinds;
mod limits;
mod node;
mod options;
mod order;
mod outline;
mod params;
mod placing;
mod ports;
mod scalar;
mod schema;
mod settings;
mod substitute;
mod sweep;
#[cfg(test)]
mod tests;
pub mod typed;
mod yaml;

use std::{collections::HashMap, path::PathBuf};

use jiff::Timestamp;
use millrace_contract::{Catalog, Digest, Options, StepKind};
use serde_json::Value;

pub(crate) use self::diagnostic::suggestion;
pub use self::{
    diagnostic::{Diagnostic, Severity, StepProblem, render},
    document::Document,
    header::UNNAMED,
    kinds::is_plugin_path,
    limits::MAX_SOURCE_BYTES,
    outline::{Mentions, Outline},
    placing::{check_label, check_pool, check_taint},
    scalar::parse_duration,
    schema::json_schema,
};
use self::{
    diagnostic::{Place, Report},
    draft::{Names, Reader},
    kinds::Kinds,
    limits::MAX_STEPS,
    node::{Content, Entry, Node, find},
    substitute::Substitution,
};
use crate::{cron::Schedule, ids::RunId, plan::Plan, run_limits};

/// Finds a plugin, given `./path.wasm` or `name@version`. The error is shown at the step's `uses`.
pub type FindPlugin<'a> = dyn Fn(&str) -> Result<(Digest, StepKind), String> + 'a;

/// All that compiling needs from outside the file.
pub struct Environment<'a> {
    pub catalog: &'a dyn Catalog,
    /// Called once for each plugin.
    pub plugin: &'a FindPlugin<'a>,
    /// The files that a path or glob names, or none where they are not at hand.
    pub files: &'a dyn Fn(&str) -> Vec<(String, PathBuf)>,
    pub run_id: RunId,
    pub scheduled_for: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Compiled {
    pub plan: Plan,
    pub schedule: Option<Schedule>,
    pub warnings: Vec<Diagnostic>,
}

fn compile_tree(
    root: &Node,
    given: &Options,
    env: &Environment<'_>,
    report: &mut Report,
) -> Option<(Plan, Option<Schedule>)> {
    if !matches!(root.content, Content::Map(_)) {
        return root.refuse("a pipeline file", "a map with `name` and `steps`", report);
    }
    let mut values = params::resolve(find(root.entries(), "params"), given, report);
    let params: Options = values
        .iter()
        .map(|(name, value)| (name.clone(), value.to_json()))
        .collect();
    let built_in = [
        env.run_id.to_string(),
        env.scheduled_for.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
    ];
    for (name, value) in params::BUILT_IN.into_iter().zip(built_in) {
        values.insert(
            name.to_owned(),
            Node::from_json(&Value::String(value), Place::START),
        );
    }
    let mut substitution = Substitution::new(values);
    let header = header::read(root, &mut substitution, report);

    let entries = step_entries(root, report)?;
    let mut reader = Reader {
        names: Names::new(entries),
        params: &params,
        defaults: &header.defaults,
        substitution,
        kinds: Kinds::new(env),
        conditions: HashMap::new(),
    };
    let drafts: Vec<_> = entries
        .iter()
        .map(|entry| reader.read(entry, report))
        .collect();
    let order = order::sort(&drafts, report);
    flow::check(&drafts, &order, env, report);
    let steps = assemble::assemble(&drafts, &order, report);
    if report.errors() == 0
        && let Err((step, message)) = run_limits::check_plan(&steps)
    {
        let draft = drafts.iter().find(|draft| *draft.name == steps[step].name);
        report.error(draft.map_or(Place::START, |draft| draft.place), message);
    }
    Some((
        Plan {
            name: header.name,
            params,
            steps,
            webhook: header.webhook,
        },
        header.schedule,
    ))
}

fn step_entries<'a>(root: &'a Node, report: &mut Report) -> Option<&'a [Entry]> {
    let Some(steps) = root.get("steps").filter(|steps| !steps.is_null()) else {
        report.error(Place::START, "the pipeline has no `steps`");
        return None;
    };
    match &steps.content {
        Content::Map(entries) if (1..=MAX_STEPS).contains(&entries.len()) => Some(entries),
        Content::Map(entries) => {
            let message = format!(
                "a pipeline has from 1 to {MAX_STEPS} steps, but this has {}",
                entries.len()
            );
            report.error(steps.place, message);
            None
        }
        _ => steps.refuse("`steps`", "a map from each step's name to the step", report),
    }
}
