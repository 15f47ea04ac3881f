//! A step's `in`.

use std::collections::{HashMap, HashSet};

use millrace_contract::{Flow, Port, PortKind};

use super::{
    diagnostic::Report,
    draft::{Draft, DraftEdge, Names},
    kinds::Kind,
    limits::{MAX_NAME_BYTES, MAX_PORTS},
    node::{Content, Entry, Node},
};
use crate::{plan::EdgeKind, server_steps::Role};

pub(super) fn connect(
    draft: &Draft,
    inputs: Option<&Node>,
    names: &Names<'_>,
    report: &mut Report,
) -> Vec<DraftEdge> {
    let relation = || format!("step `{}` reads from", draft.name);
    let inputs = inputs.filter(|node| !node.is_null());
    let Some(kind) = &draft.kind else {
        // The ports are unknown, but the names can still be checked.
        if let Some(node) = inputs {
            for entry in node.entries() {
                names.link(&entry.value, relation, report);
            }
            if node.as_text().is_some() {
                names.link(node, relation, report);
            }
        }
        return Vec::new();
    };
    let ports = &kind.interface.ports;
    let errors_before = report.errors();
    let connected = inputs.map_or(Vec::new(), |node| match_ports(node, kind, report));
    if report.errors() == errors_before && !kind.interface.powers.any_ports {
        for port in ports {
            let is_needed = port.kind == PortKind::Required || kind.role() == Some(Role::Chooses);
            if is_needed && !connected.iter().any(|(taken, _)| taken.name == port.name) {
                let message = format!("step `{}` has no input at port `{}`", draft.name, port.name);
                let error = report.error(inputs.map_or(draft.place, |node| node.place), message);
                error.help(format!("write `{}`", example(ports)));
            }
        }
    }
    let mut edges = Vec::new();
    for (port, source) in connected {
        let kind = match port.kind {
            PortKind::List => EdgeKind::Gather,
            PortKind::Required | PortKind::Optional => EdgeKind::Each,
        };
        if let Some(from) = names.link(source, relation, report) {
            let port = port.name;
            edges.push(DraftEdge { port, kind, from });
        }
    }
    edges
}

/// Each port that `in` names, with the name of its source.
fn match_ports<'a>(node: &'a Node, kind: &Kind, report: &mut Report) -> Vec<(Port, &'a Node)> {
    let ports = &kind.interface.ports;
    let any_ports = kind.interface.powers.any_ports;
    let chooses = kind.role() == Some(Role::Chooses);
    let mut connected = Vec::new();
    match &node.content {
        Content::Map(entries) if any_ports => return named_tables(entries, report),
        Content::List(_) if chooses => return candidates(node, &ports[0], report),
        _ if ports.is_empty() => {
            let error = report.error(node.place, format!("`{}` takes no input", kind.uses));
            error.help("to wait for a step without taking its output, use `after`");
        }
        Content::Map(entries) => {
            for Entry { key, place, value } in entries.iter() {
                match ports.iter().find(|port| port.name == **key) {
                    Some(port) if chooses => connected.extend(candidates(value, port, report)),
                    Some(port) => connected.push((port.clone(), value)),
                    None => {
                        let message = format!("`{}` has no port `{key}`", kind.uses);
                        let error = report.error(*place, message);
                        error.suggest(key, ports.iter().map(|port| port.name.as_str()));
                    }
                }
            }
        }
        Content::List(items) if items.len() != 1 => {
            let message = "`in` takes one step, or a map from port to step";
            let example = if any_ports {
                "in: {TABLE: STEP, TABLE: STEP}".to_owned()
            } else {
                example(ports)
            };
            let help = format!("write `{example}`; to wait for more steps, use `after`");
            report.error(node.place, message).help(help);
        }
        _ => connected.extend(node.items().iter().map(|item| (ports[0].clone(), item))),
    }
    connected
}

/// The steps that one chooses among. They all go to one port.
fn candidates<'a>(node: &'a Node, port: &Port, report: &mut Report) -> Vec<(Port, &'a Node)> {
    if let Some(extra) = node.items().get(MAX_PORTS) {
        let message = format!("a step can choose among at most {MAX_PORTS} steps");
        report.error(extra.place, message);
        return Vec::new();
    }
    let mut names = HashSet::new();
    let mut connected = Vec::new();
    for item in node.items() {
        if let Some(name) = item.as_text().filter(|&name| !names.insert(name)) {
            report.error(item.place, format!("`{name}` is listed twice"));
        }
        connected.push((port.clone(), item));
    }
    connected
}

/// Ports whose names are those of tables in SQL.
fn named_tables<'a>(entries: &'a [Entry], report: &mut Report) -> Vec<(Port, &'a Node)> {
    if let Some(extra) = entries.get(MAX_PORTS) {
        let message = format!("a step can take at most {MAX_PORTS} tables");
        report.error(extra.place, message);
        return Vec::new();
    }
    let mut names = HashMap::new();
    let mut connected = Vec::new();
    for Entry { key, place, value } in entries {
        if !is_table_name(key) {
            let error = report.error(*place, format!("`{key}` cannot be a table's name"));
            error.help(format!(
                "use up to {MAX_NAME_BYTES} letters, digits and `_`, and do not start with a digit"
            ));
        } else if let Some(other) = names.insert(key.to_lowercase(), key) {
            let message = format!("the tables `{other}` and `{key}` differ only in case");
            report.error(*place, message).help("rename one of them");
        }
        connected.push((Port::new(key, Flow::Table, PortKind::Optional), value));
    }
    connected
}

fn is_table_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn example(ports: &[Port]) -> String {
    if ports.len() == 1 {
        return "in: STEP".to_owned();
    }
    let pairs = Vec::from_iter(ports.iter().map(|port| format!("{}: STEP", port.name)));
    format!("in: {{{}}}", pairs.join(", "))
}
