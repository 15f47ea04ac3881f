//! Reads one step, checking all that does not depend on what the other steps are.

use std::{collections::HashMap, rc::Rc};

use millrace_contract::{Caching, Grants, Options};
use serde_json::Value;

use super::{
    diagnostic::{Place, Report},
    grants,
    kinds::{Kind, Kinds},
    limits::MAX_NAME_BYTES,
    node::{Content, Entry, Node, find},
    options::Check,
    ports,
    settings::{self, Settings},
    substitute::{Substitution, Syntax},
    sweep::{self, DraftAxis},
};
use crate::{condition, plan::EdgeKind};

const KEYS: [&str; 7] = ["uses", "in", "after", "with", "if", "sweep", "allow"];

/// A step as the file gives it. Other steps are named by their position in the file.
pub(super) struct Draft {
    pub name: Rc<str>,
    pub place: Place,
    /// `None` if `uses` is wrong.
    pub kind: Option<Rc<Kind>>,
    pub with: Vec<Entry>,
    pub options: Options,
    /// Whether `with` and `sweep` passed the schema.
    pub options_are_valid: bool,
    pub inputs: Vec<DraftEdge>,
    pub after: Vec<Link>,
    pub condition: Option<(String, Vec<Link>)>,
    pub sweep: Vec<DraftAxis>,
    pub settings: Settings,
    pub grants: Grants,
}

/// A mention of another step.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub step: usize,
    pub place: Place,
}

pub(super) struct DraftEdge {
    pub port: String,
    pub kind: EdgeKind,
    pub from: Link,
}

/// The names of a file's steps.
pub(super) struct Names<'a> {
    entries: &'a [Entry],
    positions: HashMap<&'a str, usize>,
}

pub(super) struct Reader<'a> {
    pub names: Names<'a>,
    pub params: &'a Options,
    pub defaults: &'a Settings,
    pub substitution: Substitution,
    pub kinds: Kinds<'a>,
    /// Parsing CEL is slow, and generated files repeat their conditions.
    pub conditions: HashMap<String, Result<Vec<String>, condition::Mistake>>,
}

impl Draft {
    pub(super) fn links(&self) -> impl Iterator<Item = Link> + '_ {
        let inputs = self.inputs.iter().map(|edge| edge.from);
        let conditions = self
            .condition
            .iter()
            .flat_map(|(_, links)| links.iter().copied());
        inputs
            .chain(self.sweep.iter().filter_map(DraftAxis::source))
            .chain(self.after.iter().copied())
            .chain(conditions)
    }
}

impl<'a> Names<'a> {
    pub(super) fn new(entries: &'a [Entry]) -> Self {
        Self {
            entries,
            positions: entries
                .iter()
                .enumerate()
                .map(|(index, entry)| (&*entry.key, index))
                .collect(),
        }
    }

    /// `relation` is the start of the message if there is no such step: "step `train` reads from".
    pub(super) fn link(
        &self,
        node: &Node,
        relation: impl Fn() -> String,
        report: &mut Report,
    ) -> Option<Link> {
        let name = node
            .as_text()
            .or_else(|| node.refuse("this", "the name of a step", report))?;
        let step = self.positions.get(name).copied();
        if step.is_none() {
            let error = report.error(
                node.place,
                format!("{} `{name}`, but no step has that name", relation()),
            );
            error.suggest(name, self.entries.iter().map(|entry| &*entry.key));
        }
        Some(Link {
            step: step?,
            place: node.place,
        })
    }
}

impl Reader<'_> {
    pub(super) fn read(&mut self, step: &Entry, report: &mut Report) -> Draft {
        check_name(step, report);
        let mut draft = Draft {
            name: step.key.clone(),
            place: step.place,
            kind: None,
            with: Vec::new(),
            options: Options::new(),
            options_are_valid: false,
            inputs: Vec::new(),
            after: Vec::new(),
            condition: None,
            sweep: Vec::new(),
            settings: self.defaults.clone(),
            grants: Grants::default(),
        };
        let entries = step
            .value
            .expect_map(&format!("step `{}`", step.key), report);
        match step.value.get("uses") {
            Some(uses) => {
                draft.kind = self
                    .kinds
                    .find(&self.substitution.apply(uses, Syntax::Full, report), report)
            }
            None if step.value.as_text().is_some() => {}
            None => {
                report.error(
                    step.place,
                    format!("step `{}` needs `uses`, to say what it does", step.key),
                );
            }
        }
        for entry in entries
            .iter()
            .filter(|entry| !matches!(&*entry.key, "uses" | "with" | "sweep" | "in"))
        {
            self.read_key(entry, &mut draft, report);
        }
        if let Some(kind) = &draft.kind {
            draft.settings.placing.fit_to(kind, entries, report);
        }
        let inputs = step
            .value
            .get("in")
            .map(|node| self.substitution.apply(node, Syntax::Full, report));
        draft.inputs = ports::connect(&draft, inputs.as_ref(), &self.names, report);
        self.read_options(entries, &mut draft, report);
        draft
    }

    fn read_key(&mut self, entry: &Entry, draft: &mut Draft, report: &mut Report) {
        if &*entry.key == "if" {
            draft.condition = self.read_condition(&entry.value, &draft.name, report);
            return;
        }
        let entry = Entry {
            value: self.substitution.apply(&entry.value, Syntax::Full, report),
            ..entry.clone()
        };
        let kind = draft.kind.as_deref();
        match &*entry.key {
            "after" => {
                let relation = || format!("step `{}` comes after", draft.name);
                let links = entry
                    .value
                    .items()
                    .iter()
                    .filter_map(|item| self.names.link(item, relation, report));
                draft.after = links.collect();
            }
            "allow" => draft.grants = grants::read(&entry, kind, report),
            _ if draft.settings.read(&entry, report) => {}
            key => {
                match kind.filter(|kind| kind.interface.options["properties"].get(key).is_some()) {
                    Some(kind) => {
                        let error = report.error(
                            entry.place,
                            format!("`{key}` is an option of `{}`", kind.uses),
                        );
                        error.help(format!("put it under `with`: `with: {{{key}: ...}}`"));
                    }
                    None => entry.refuse("a step", &[&KEYS[..], &settings::KEYS].concat(), report),
                }
            }
        }
        let always_runs = kind.filter(|kind| kind.interface.caching == Caching::Never);
        if let Some(kind) =
            always_runs.filter(|_| &*entry.key == "cache" && draft.settings.cache == Some(true))
        {
            report.error(
                entry.value.place,
                format!("`{}` always runs, so it cannot be cached", kind.uses),
            );
        }
    }

    fn read_condition(
        &mut self,
        node: &Node,
        step: &str,
        report: &mut Report,
    ) -> Option<(String, Vec<Link>)> {
        let expression = match node.literal() {
            Some(Value::Bool(constant)) => constant.to_string(),
            _ => node.expect_text("`if`", report)?.to_owned(),
        };
        let checked = self.conditions.entry(expression.clone());
        let mentioned = match checked.or_insert_with(|| condition::check(&expression, self.params))
        {
            Ok(mentioned) => mentioned,
            Err(mistake) => {
                report
                    .error(node.place, &mistake.message)
                    .maybe_help(mistake.help.as_ref());
                return None;
            }
        };
        let link = |name: &String| {
            let name = Node::new(node.place, Content::Text(name.as_str().into()));
            self.names.link(
                &name,
                || format!("the condition of step `{step}` mentions"),
                report,
            )
        };
        let links = mentioned.iter().filter_map(link).collect();
        Some((expression, links))
    }

    fn read_options(&mut self, entries: &[Entry], draft: &mut Draft, report: &mut Report) {
        let errors_before = report.errors();
        draft.with = self.filled_options(find(entries, "with"), draft, report);
        let swept = self.filled_options(find(entries, "sweep"), draft, report);
        draft.sweep = sweep::read(&swept, draft, &self.names, report);
        let Some(kind) = &draft.kind else { return };
        let place = find(entries, "with").map_or(draft.place, |with| with.place);
        let supplied = |option: &str| find(&swept, option).is_some();
        draft.options = Check {
            kind,
            entries: &draft.with,
            place,
            supplied: &supplied,
        }
        .run(report);
        let all_read = !draft
            .with
            .iter()
            .chain(&swept)
            .any(|entry| entry.value.holds_invalid());
        draft.options_are_valid = all_read && report.errors() == errors_before;
    }

    fn filled_options(
        &mut self,
        section: Option<&Entry>,
        draft: &Draft,
        report: &mut Report,
    ) -> Vec<Entry> {
        let Some(Entry { key, value, .. }) = section else {
            return Vec::new();
        };
        let subject = format!("`{key}`");
        if !matches!(value.content, Content::Map(_)) {
            return self
                .substitution
                .apply(value, Syntax::Full, report)
                .expect_map(&subject, report)
                .to_vec();
        }
        let powers = draft
            .kind
            .as_ref()
            .map(|kind| kind.interface.powers.clone())
            .unwrap_or_default();
        let fill = |entry: &Entry| {
            let syntax = if powers.code_options.contains(&&*entry.key) {
                Syntax::Command
            } else {
                Syntax::Full
            };
            let value = self.substitution.apply(&entry.value, syntax, report);
            let is_text = powers.text_options.contains(&&*entry.key);
            Entry {
                value: if is_text { value.spelt() } else { value },
                ..entry.clone()
            }
        };
        value.entries().iter().map(fill).collect()
    }
}

/// A dot is kept for the steps that millrace adds, and a slash for `RUN/STEP`.
fn check_name(Entry { key, place, .. }: &Entry, report: &mut Report) {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    if !key.starts_with(is_word)
        || key.len() > MAX_NAME_BYTES
        || !key.chars().all(|c| is_word(c) || c == '-')
    {
        let error = report.error(*place, format!("`{key}` cannot be a step's name"));
        error.help(format!(
            "use up to {MAX_NAME_BYTES} letters, digits, `_` and `-`"
        ));
    }
}
