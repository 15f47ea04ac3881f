//! A parsed file, and the stages that compile it.

use std::collections::{BTreeMap, HashMap};

use millrace_contract::{Catalog, GivenTable, Options, implied};
use serde_json::json;

use super::{
    assemble::assemble,
    diagnostic::{Diagnostic, Place, Report, StepProblem},
    draft::Names,
    flow, given, header,
    kinds::{Environment, Kinds},
    limits::{MAX_DIAGNOSTICS, MAX_STEPS},
    node::{Content, Entry, Node, find},
    order, params,
    reader::Reader,
    search, seeds, yaml,
};
use crate::{cron::Schedule, plan::Plan, run_limits};

/// A file's text, parsed once for all that is then asked of it.
pub struct Document {
    root: Option<Node>,
    /// What is wrong with its YAML.
    report: Report,
    /// By step.
    tables: BTreeMap<String, GivenTable>,
}

#[derive(Clone, Debug)]
pub struct Compiled {
    pub plan: Plan,
    pub schedule: Option<Schedule>,
    pub warnings: Vec<Diagnostic>,
}

impl Document {
    /// Whatever is wrong with the text is kept for [`Document::compile`] to report.
    pub fn parse(source: &str) -> Self {
        let mut report = Report::on(source);
        let root = yaml::parse(source, &mut report);
        Self {
            root,
            report,
            tables: BTreeMap::new(),
        }
    }

    /// Has each of these steps take the table in place of what it would read.
    pub fn give_tables(&mut self, tables: BTreeMap<String, GivenTable>, catalog: &dyn Catalog) {
        if let Some(root) = self.root.as_mut().filter(|_| !tables.is_empty()) {
            *root = given::without_sources(root, &tables, catalog, &mut self.report);
        }
        self.tables = tables;
    }

    /// Checks the pipeline and fills in its parameters. Time and memory grow in line with the file.
    pub fn compile(
        &self,
        params: &Options,
        env: &Environment<'_>,
    ) -> Result<Compiled, Vec<Diagnostic>> {
        let mut report = self.report.clone();
        let root = self.root.as_ref();
        match root.and_then(|root| compile_tree(root, params, &self.tables, env, &mut report)) {
            Some((plan, schedule)) if report.errors() == 0 => Ok(Compiled {
                plan,
                schedule,
                warnings: report.finish(),
            }),
            _ => Err(report.finish()),
        }
    }

    /// Errors, each at its step's name.
    pub fn diagnose(&self, problems: Vec<StepProblem<'_>>) -> Vec<Diagnostic> {
        let steps = self.section("steps");
        let mut report = Report::default();
        for problem in problems {
            // The place of an error that will not be shown is not worth a search.
            let is_shown = report.errors() < MAX_DIAGNOSTICS;
            let entry = is_shown.then(|| find(steps, problem.step)).flatten();
            let place = entry.map_or(Place::START, |entry| entry.place);
            report.error(place, problem.message).help(problem.help);
        }
        report.finish()
    }

    /// The entries under a key at the top of the file.
    pub(super) fn section(&self, key: &str) -> &[Entry] {
        let section = self.root.as_ref().and_then(|root| root.get(key));
        section.map_or(&[], Node::entries)
    }

    pub(super) fn time_zone(&self) -> Option<&Node> {
        time_zone(self.root.as_ref()?)
    }
}

/// The schedule's, as the file writes it.
fn time_zone(root: &Node) -> Option<&Node> {
    root.get("schedule")?.get("timezone")
}

fn compile_tree(
    root: &Node,
    given: &Options,
    tables: &BTreeMap<String, GivenTable>,
    env: &Environment<'_>,
    report: &mut Report,
) -> Option<(Plan, Option<Schedule>)> {
    if !matches!(root.content, Content::Map(_)) {
        return root.refuse("a pipeline file", "a map with `name` and `steps`", report);
    }
    let declared = find(root.entries(), "params");
    let mut values = params::resolve(declared, given, report);
    let run_id = env.run_id.to_string();
    let scheduled_for = params::time_as_text(env.scheduled_for);
    for (name, value) in params::BUILT_IN.into_iter().zip([run_id, scheduled_for]) {
        let value = Node::new(Place::START, Content::Text(value.into()));
        values.insert(name.to_owned(), value);
    }
    let declared = declared.map_or(&[][..], |entry| entry.value.entries());
    let mut substitution = params::put_in_force(values, declared, time_zone(root), report);
    let mut params = substitution.params().values.clone();
    params.retain(|name, _| !params::BUILT_IN.contains(&name.as_str()));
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
    let mut drafts: Vec<_> = entries.iter().map(|it| reader.read(it, report)).collect();
    for draft in &mut drafts {
        if let Some(table) = tables.get(&*draft.name) {
            let option = implied::GIVEN.to_owned();
            draft.options.insert(option, json!(table));
        }
    }
    let order = order::sort(&drafts, report);
    search::lend_goals(&mut drafts, &order);
    flow::check(&drafts, &order, env, report);
    seeds::prepare(&mut drafts, &order);
    let steps = assemble(&drafts, &order, report);
    if report.errors() == 0
        && let Err((step, message)) = run_limits::check_plan(&steps)
    {
        let draft = drafts.iter().find(|draft| *draft.name == steps[step].name);
        report.error(draft.map_or(Place::START, |draft| draft.place), message);
    }
    let plan = Plan {
        name: header.name,
        params,
        steps,
        webhook: header.webhook,
    };
    Some((plan, header.schedule))
}

fn step_entries<'a>(root: &'a Node, report: &mut Report) -> Option<&'a [Entry]> {
    let Some(steps) = root.get("steps").filter(|steps| !steps.is_null()) else {
        report.error(Place::START, "the pipeline has no `steps`");
        return None;
    };
    match &steps.content {
        Content::Map(entries) if (1..=MAX_STEPS).contains(&entries.len()) => Some(entries),
        Content::Map(entries) => {
            let count = entries.len();
            let message =
                format!("a pipeline has from 1 to {MAX_STEPS} steps, but this has {count}");
            report.error(steps.place, message);
            None
        }
        _ => steps.refuse("`steps`", "a map from each step's name to the step", report),
    }
}
