//! Steps whose rows the submitter gives, in place of those that the file has them read.

use std::collections::BTreeMap;

use millrace_contract::{Catalog, GivenTable};

use super::{
    diagnostic::{Place, Report},
    node::{Content, Entry, Node, find},
};

/// The file without what says where these steps' rows are. So nothing looks for their files, and
/// nothing asks for their secrets.
pub(super) fn without_sources(
    root: &Node,
    tables: &BTreeMap<String, GivenTable>,
    catalog: &dyn Catalog,
    report: &mut Report,
) -> Node {
    let Some(steps) = root.get("steps") else {
        return root.clone();
    };
    for name in tables.keys() {
        if find(steps.entries(), name).is_none() {
            let message = format!("a table is given for `{name}`, but no step has that name");
            let names = steps.entries().iter().map(|step| &*step.key);
            report.error(Place::START, message).suggest(name, names);
        }
    }
    let steps = rewritten(steps, |step| match tables.contains_key(&*step.key) {
        true => Some(without_source(step, catalog, report)),
        false => Some(step.value.clone()),
    });
    rewritten(root, |section| match &*section.key {
        "steps" => Some(steps.clone()),
        _ => Some(section.value.clone()),
    })
}

fn without_source(step: &Entry, catalog: &dyn Catalog, report: &mut Report) -> Node {
    let name = &step.key;
    let uses = step.value.get("uses").and_then(Node::as_text);
    let kind = uses.and_then(|uses| catalog.builtins().get(uses));
    let kept = kind.map_or(&[][..], |kind| kind.powers.given_table_options);
    if kept.is_empty() {
        let message = format!("a table is given for `{name}`, which is not a `read` step");
        report.error(step.place, message);
        return step.value.clone();
    }
    let is_known = |key: &str| kind.is_some_and(|it| it.options["properties"].get(key).is_some());
    rewritten(&step.value, |entry| match &*entry.key {
        "allow" => None,
        "with" => Some(rewritten(&entry.value, |option| {
            // An unknown option stays, to be reported.
            let stays = kept.contains(&&*option.key) || !is_known(&option.key);
            stays.then(|| option.value.clone())
        })),
        "sweep" => {
            let message = format!("a table is given for `{name}`, so it cannot have a sweep");
            report.error(entry.place, message);
            None
        }
        _ => Some(entry.value.clone()),
    })
}

/// A map with each entry's value changed or left out. Anything else stays as it is.
fn rewritten(map: &Node, mut change: impl FnMut(&Entry) -> Option<Node>) -> Node {
    let Content::Map(entries) = &map.content else {
        return map.clone();
    };
    let changed = entries.iter().filter_map(|it| Some(it.with(change(it)?)));
    Node::new(map.place, Content::Map(changed.collect()))
}
