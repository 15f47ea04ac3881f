//! A step's `in`.

use millrace_contract::{Port, PortKind};

use super::{
    diagnostic::Report,
    draft::{Draft, DraftEdge, Names},
    node::{Content, Node},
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
        let named = inputs
            .into_iter()
            .flat_map(|node| node.entries().iter().map(|entry| &entry.value));
        for source in named.chain(inputs.filter(|node| node.as_text().is_some())) {
            names.link(source, relation, report);
        }
        return Vec::new();
    };
    let ports = &kind.interface.ports;
    let errors_before = report.errors();

    let mut connected: Vec<(&Port, &Node)> = Vec::new();
    match (inputs, ports.first()) {
        (None, _) => {}
        (Some(node), None) => {
            let error = report.error(node.place, format!("`{}` takes no input", kind.uses));
            error.help("to wait for a step without taking its output, use `after`");
        }
        (Some(node), Some(first)) => match &node.content {
            Content::Map(entries) => {
                for entry in entries.iter() {
                    match ports.iter().find(|port| port.name == *entry.key) {
                        Some(port) => connected.push((port, &entry.value)),
                        None => report
                            .error(
                                entry.place,
                                format!("`{}` has no port `{}`", kind.uses, entry.key),
                            )
                            .suggest(&entry.key, ports.iter().map(|port| port.name.as_str())),
                    }
                }
            }
            Content::List(items) if items.len() != 1 => report
                .error(
                    node.place,
                    "`in` takes one step, or a map from port to step",
                )
                .help(format!(
                    "write `{}`; to wait for more steps, use `after`",
                    example(ports)
                )),
            _ => connected.extend(node.items().iter().map(|item| (first, item))),
        },
    }

    if report.errors() == errors_before {
        let is_needed =
            |port: &&Port| port.kind == PortKind::Required || kind.role() == Some(Role::Chooses);
        let is_open = |port: &&Port| !connected.iter().any(|(taken, _)| taken.name == port.name);
        for port in ports.iter().filter(is_needed).filter(is_open) {
            let message = format!("step `{}` has no input at port `{}`", draft.name, port.name);
            let place = inputs.map_or(draft.place, |node| node.place);
            report
                .error(place, message)
                .help(format!("write `{}`", example(ports)));
        }
    }
    let edge = |(port, source): (&Port, &Node)| {
        let kind = if port.kind == PortKind::List {
            EdgeKind::Gather
        } else {
            EdgeKind::Each
        };
        Some(DraftEdge {
            port: port.name.clone(),
            kind,
            from: names.link(source, relation, report)?,
        })
    };
    connected.into_iter().filter_map(edge).collect()
}

fn example(ports: &[Port]) -> String {
    if ports.len() == 1 {
        return "in: STEP".to_owned();
    }
    let pairs: Vec<String> = ports
        .iter()
        .map(|port| format!("{}: STEP", port.name))
        .collect();
    format!("in: {{{}}}", pairs.join(", "))
}
