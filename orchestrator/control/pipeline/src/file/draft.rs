//! A step as the file gives it, with the places of its parts.

use std::{collections::HashMap, rc::Rc};

use millrace_contract::{Grants, Options};
use serde_json::Value;

use super::{
    diagnostic::{Place, Report},
    kinds::Kind,
    node::{Entry, Node},
    settings::Settings,
};
use crate::{
    plan::EdgeKind,
    search::{Interval, Search},
};

/// Other steps are named by their position in the file.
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
    pub search: Option<Search>,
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

pub(super) struct DraftAxis {
    pub entry: Entry,
    pub values: DraftValues,
}

pub(super) enum DraftValues {
    List(Vec<Value>),
    From(Link),
    /// The axis's entry holds the list of its two `ends`.
    Interval {
        interval: Interval,
        ends: Vec<Value>,
    },
}

/// The names of a file's steps.
pub(super) struct Names<'a> {
    entries: &'a [Entry],
    positions: HashMap<&'a str, usize>,
}

impl Draft {
    pub(super) fn links(&self) -> impl Iterator<Item = Link> + '_ {
        let inputs = self.inputs.iter().map(|edge| edge.from);
        let swept = self.sweep.iter().filter_map(|axis| match axis.values {
            DraftValues::From(link) => Some(link),
            DraftValues::List(_) | DraftValues::Interval { .. } => None,
        });
        let tested = self.condition.iter().flat_map(|(_, links)| links);
        let awaited = self.after.iter().chain(tested);
        inputs.chain(swept).chain(awaited.copied())
    }
}

impl<'a> Names<'a> {
    pub(super) fn new(entries: &'a [Entry]) -> Self {
        let names = entries.iter().map(|entry| &*entry.key);
        let positions = names.zip(0..).collect();
        Self { entries, positions }
    }

    /// `relation` is the start of the message if there is no such step: "step `train` reads from".
    pub(super) fn link(
        &self,
        node: &Node,
        relation: impl Fn() -> String,
        report: &mut Report,
    ) -> Option<Link> {
        let Some(name) = node.as_text() else {
            return node.refuse("this", "the name of a step", report);
        };
        let place = node.place;
        if let Some(&step) = self.positions.get(name) {
            return Some(Link { step, place });
        }
        let message = format!("{} `{name}`, but no step has that name", relation());
        let names = self.entries.iter().map(|entry| &*entry.key);
        report.error(place, message).suggest(name, names);
        None
    }
}
