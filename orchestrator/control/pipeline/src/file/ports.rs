//! A step's `in`.

use millrace_contract::{Port, PortKind};

use super::{
    diagnostic::Report,
    draft::{Draft, DraftEdge, Names},
    kinds::Kind,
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
    if report.errors() == errors_before {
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
            let port = port.name.clone();
            edges.push(DraftEdge { port, kind, from });
        }
    }
    edges
}

/// Each port that `in` names, with the name of its source.
fn match_ports<'a>(
    node: &'a Node,
    kind: &'a Kind,
    report: &mut Report,
) -> Vec<(&'a Port, &'a Node)> {
    let ports = &kind.interface.ports;
    let mut connected = Vec::new();
    match &node.content {
        _ if ports.is_empty() => {
            let error = report.error(node.place, format!("`{}` takes no input", kind.uses));
            error.help("to wait for a step without taking its output, use `after`");
        }
        Content::Map(entries) => {
            for Entry { key, place, value } in entries.iter() {
                if let Some(port) = ports.iter().find(|port| port.name == **key) {
                    connected.push((port, value));
                } else {
                    let error =
                        report.error(*place, format!("`{}` has no port `{key}`", kind.uses));
                    error.suggest(key, ports.iter().map(|port| port.name.as_str()));
                }
            }
        }
        Content::List(items) if items.len() != 1 => {
            let message = "`in` takes one step, or a map from port to step";
            let example = example(ports);
            let help = format!("write `{example}`; to wait for more steps, use `after`");
            report.error(node.place, message).help(help);
        }
        _ => connected.extend(node.items().iter().map(|item| (&ports[0], item))),
    }
    connected
}

fn example(ports: &[Port]) -> String {
    if ports.len() == 1 {
        return "in: STEP".to_owned();
    }
    let pairs = Vec::from_iter(ports.iter().map(|port| format!("{}: STEP", port.name)));
    format!("in: {{{}}}", pairs.join(", "))
}
