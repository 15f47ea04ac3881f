//! Reads one step, checking all that does not depend on what the other steps are.

use std::collections::HashMap;

use millrace_contract::{Caching, Grants, Options, Powers};
use serde_json::Value;

use super::{
    diagnostic::Report,
    draft::{Draft, Link, Names},
    grants,
    kinds::Kinds,
    limits::MAX_NAME_BYTES,
    node::{Content, Entry, Node, find},
    options::Check,
    ports, queries, search, secrets,
    settings::{self, Settings},
    substitute::{Substitution, Syntax},
    sweep,
};
use crate::condition::{self, Mistake};

const KEYS: [&str; 8] = [
    "uses", "in", "after", "with", "if", "sweep", "search", "allow",
];

pub(super) struct Reader<'a> {
    pub names: Names<'a>,
    pub params: &'a Options,
    pub defaults: &'a Settings,
    pub substitution: Substitution,
    pub kinds: Kinds<'a>,
    /// Parsing CEL is slow, and generated files repeat their conditions.
    pub conditions: HashMap<String, Result<Vec<String>, Mistake>>,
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
            search: None,
            settings: self.defaults.clone(),
            grants: Grants::default(),
        };
        let subject = format!("step `{}`", step.key);
        let entries = step.value.expect_map(&subject, report);
        if let Some(uses) = step.value.get("uses") {
            let uses = self.substitution.apply(uses, report);
            draft.kind = self.kinds.find(&uses, report);
        } else if step.value.as_text().is_none() {
            let message = format!("{subject} needs `uses`, to say what it does");
            report.error(step.place, message);
        }
        for entry in entries {
            match &*entry.key {
                "uses" | "with" | "sweep" | "search" | "in" => {}
                "if" => draft.condition = self.read_condition(&entry.value, &draft.name, report),
                _ => self.read_key(entry, &mut draft, report),
            }
        }
        if let Some(kind) = &draft.kind {
            draft.settings.placing.fit_to(kind, entries, report);
        }
        let inputs = step.value.get("in");
        let inputs = inputs.map(|node| self.substitution.apply(node, report));
        draft.inputs = ports::connect(&draft, inputs.as_ref(), &self.names, report);
        self.read_options(entries, &mut draft, report);
        if let Some(entry) = find(entries, "search") {
            let entry = entry.with(self.substitution.apply(&entry.value, report));
            draft.search = search::read(&entry, &draft, report);
        }
        secrets::check(&mut draft, entries, report);
        draft
    }

    fn read_key(&mut self, entry: &Entry, draft: &mut Draft, report: &mut Report) {
        let entry = entry.with(self.substitution.apply(&entry.value, report));
        let kind = draft.kind.as_deref();
        match (&*entry.key, kind) {
            ("after", _) => {
                let relation = || format!("step `{}` comes after", draft.name);
                for item in entry.value.items() {
                    draft.after.extend(self.names.link(item, relation, report));
                }
            }
            ("allow", _) => draft.grants = grants::read(&entry, kind, report),
            _ if draft.settings.read(&entry, report) => {}
            (key, Some(kind)) if kind.interface.options["properties"].get(key).is_some() => {
                let message = format!("`{key}` is an option of `{}`", kind.uses);
                let help = format!("put it under `with`: `with: {{{key}: ...}}`");
                report.error(entry.place, message).help(help);
            }
            _ => entry.refuse("a step", &[&KEYS[..], &settings::KEYS].concat(), report),
        }
        if &*entry.key == "cache"
            && draft.settings.cache == Some(true)
            && let Some(kind) = kind
            && kind.interface.caching == Caching::Never
        {
            let message = format!("`{}` always runs, so it cannot be cached", kind.uses);
            report.error(entry.value.place, message);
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
        let checked = checked.or_insert_with(|| condition::check(&expression, self.params));
        let mentioned = match checked {
            Ok(mentioned) => mentioned,
            Err(Mistake { message, help }) => {
                report
                    .error(node.place, &*message)
                    .maybe_help(help.as_ref());
                return None;
            }
        };
        let relation = || format!("the condition of step `{step}` mentions");
        let mut links = Vec::new();
        for name in mentioned {
            let name = Node::new(node.place, Content::Text(name.as_str().into()));
            links.extend(self.names.link(&name, relation, report));
        }
        Some((expression, links))
    }

    fn read_options(&mut self, entries: &[Entry], draft: &mut Draft, report: &mut Report) {
        let errors_before = report.errors();
        draft.with = self.filled_options(find(entries, "with"), draft, report);
        let swept = self.filled_options(find(entries, "sweep"), draft, report);
        let is_searched = find(entries, "search").is_some();
        draft.sweep = sweep::read(&swept, is_searched, draft, &self.names, report);
        let Some(kind) = &draft.kind else { return };
        let check = Check {
            kind,
            entries: &draft.with,
            place: find(entries, "with").map_or(draft.place, |with| with.place),
            supplied: &|option| find(&swept, option).is_some(),
        };
        draft.options = check.run(report);
        let powers = &kind.interface.powers;
        let substitution = &mut self.substitution;
        if let Some(bindings) = queries::bindings(powers, &draft.with, &swept, substitution, report)
        {
            bindings.add_to(&mut draft.options);
        }
        let mut given = draft.with.iter().chain(&swept);
        let all_read = !given.any(|entry| entry.value.holds_invalid());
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
        let Content::Map(entries) = &value.content else {
            let filled = self.substitution.apply(value, report);
            return filled.expect_map(&format!("`{key}`"), report).to_vec();
        };
        let powers = match &draft.kind {
            Some(kind) => &kind.interface.powers,
            None => &Powers::default(),
        };
        let mut filled = Vec::new();
        for entry in entries.iter() {
            let syntax = if queries::holds_sql(powers, key, entry) {
                Syntax::Sql
            } else if powers.code_options.contains(&&*entry.key) {
                Syntax::Code
            } else {
                Syntax::Full
            };
            let mut value = self.substitution.apply_as(syntax, &entry.value, report);
            if powers.text_options.contains(&&*entry.key) {
                value = value.spelt();
            }
            filled.push(entry.with(value));
        }
        filled
    }
}

/// A dot is kept for the steps that millrace adds, and a slash for `RUN/STEP`.
fn check_name(Entry { key, place, .. }: &Entry, report: &mut Report) {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    if !key.starts_with(is_word)
        || key.len() > MAX_NAME_BYTES
        || !key.chars().all(|c| is_word(c) || c == '-')
    {
        let message = format!("`{key}` cannot be a step's name");
        let help = format!("use up to {MAX_NAME_BYTES} letters, digits, `_` and `-`");
        report.error(*place, message).help(help);
    }
}
