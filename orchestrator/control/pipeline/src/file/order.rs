//! Puts steps in an order in which they can run.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{
    diagnostic::Report,
    draft::{Draft, Link},
};

/// Positions in the file, each after those it depends on and otherwise as early as it was written.
/// Steps in or behind a cycle are left out, and the cycle is reported.
pub(super) fn sort(drafts: &[Draft], report: &mut Report) -> Vec<usize> {
    let mut unmet = vec![0usize; drafts.len()];
    let mut dependents = vec![Vec::new(); drafts.len()];
    for (step, draft) in drafts.iter().enumerate() {
        for link in draft.links() {
            unmet[step] += 1;
            dependents[link.step].push(step);
        }
    }
    let independent = (0..drafts.len()).filter(|&step| unmet[step] == 0);
    let mut ready: BinaryHeap<_> = independent.map(Reverse).collect();
    let mut order = Vec::with_capacity(drafts.len());
    while let Some(Reverse(step)) = ready.pop() {
        order.push(step);
        for &dependent in &dependents[step] {
            unmet[dependent] -= 1;
            if unmet[dependent] == 0 {
                ready.push(Reverse(dependent));
            }
        }
    }
    if order.len() < drafts.len() {
        report_cycles(drafts, &unmet, report);
    }
    order
}

/// Every step that is stuck depends on another that is, so following such links must come round.
fn report_cycles(drafts: &[Draft], unmet: &[usize], report: &mut Report) {
    let mut visited = vec![false; drafts.len()];
    for start in 0..drafts.len() {
        let mut trail: Vec<(usize, Link)> = Vec::new();
        let mut step = start;
        while !std::mem::replace(&mut visited[step], true) {
            let Some(link) = drafts[step].links().find(|link| unmet[link.step] > 0) else {
                break;
            };
            trail.push((step, link));
            step = link.step;
        }
        let Some(first) = trail.iter().position(|(on_trail, _)| *on_trail == step) else {
            continue;
        };
        let cycle = &trail[first..];
        let name = &drafts[step].name;
        let message = if cycle.len() == 1 {
            format!("step `{name}` depends on itself")
        } else {
            let names: Vec<&str> = cycle.iter().map(|(step, _)| &*drafts[*step].name).collect();
            let cycle = names.join(" -> ");
            format!("steps depend on each other in a cycle: {cycle} -> {name}")
        };
        let error = report.error(cycle[0].1.place, message);
        error.help("remove one of these dependencies");
    }
}
