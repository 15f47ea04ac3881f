//! Random plans that use every kind of edge, and every say in where a step runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use millrace_contract::{Grants, Implementation, Options};
use millrace_pipeline::{
    goal::Goal,
    ids::RunId,
    plan::*,
    search::{Interval, Search},
};
use serde_json::{Value, json};

use super::{Dice, POOL, STORE, TAINT};
use crate::RunSpec;

pub(super) fn random(dice: &mut Dice, now: Timestamp) -> RunSpec {
    let last = dice.below(6);
    let steps = (0..=last)
        .map(|index| step(dice, index, index == last))
        .collect();
    RunSpec {
        id: RunId(dice.id()),
        plan: Plan {
            name: "simulated".to_owned(),
            params: Options::new(),
            steps,
            webhook: None,
        },
        store: STORE,
        files: Arc::new(Files::Local {
            base: String::new(),
        }),
        no_cache: dice.one_in(4),
        fresh: BTreeSet::new(),
        queue: dice.one_in(3).then(|| "queue".to_owned()),
        created_at: now,
        scheduled_for: now,
        trace: None,
    }
}

fn step(dice: &mut Dice, index: usize, is_last: bool) -> Step {
    let earlier =
        |dice: &mut Dice, odds| (index > 0 && dice.one_in(odds)).then(|| dice.below(index));
    let edge = |port: &str, from, kind| Edge {
        port: port.to_owned(),
        from,
        kind,
    };
    let (action, options, inputs) = match (dice.below(8), earlier(dice, 1)) {
        (0, Some(from)) => (
            on_server("pick_best"),
            json!({"maximize": "score"}),
            vec![edge("candidates", from, EdgeKind::Gather)],
        ),
        (1, Some(from)) => (
            on_server("gate"),
            json!({"min": {"score": 64}}),
            vec![edge("model", from, EdgeKind::Each)],
        ),
        _ => {
            let ports = [
                ("a", 1, EdgeKind::Each),
                ("b", 4, EdgeKind::Each),
                ("list", 6, EdgeKind::Gather),
            ];
            let inputs = ports
                .into_iter()
                .filter_map(|(port, odds, kind)| Some(edge(port, earlier(dice, odds)?, kind)))
                .collect();
            (
                Action::Worker(work(dice)),
                json!({"variant": dice.below(2)}),
                inputs,
            )
        }
    };
    let is_work = matches!(action, Action::Worker(_));
    let is_swept = is_work && dice.one_in(4);
    // Later sweeps would multiply its trials into more tasks than a history has turns for.
    let search = (is_swept && is_last && dice.one_in(4)).then(|| search(dice));
    let values = match earlier(dice, 3) {
        _ if search.is_some() => AxisValues::Interval(Interval {
            low: 0.0,
            high: 99.0,
            log: false,
            whole: true,
        }),
        Some(from) => AxisValues::From(from),
        None => AxisValues::List((0..dice.below(4)).map(Value::from).collect()),
    };
    Step {
        name: format!("s{index}"),
        uses: String::new(),
        action,
        options: options.as_object().unwrap().clone(),
        inputs,
        after: earlier(dice, 4).into_iter().collect(),
        condition: earlier(dice, 16).map(|on| Condition {
            expression: format!("steps.s{on}.state == 'failed'"),
            steps: vec![on],
        }),
        sweep: is_swept
            .then(|| Axis {
                option: "n".to_owned(),
                values,
            })
            .into_iter()
            .collect(),
        search,
        splits: false,
        max_parallel: dice.one_in(4).then_some(1),
        retries: RetryPolicy {
            count: dice.below(3) as u32,
            max_delay: Duration::from_secs(5),
            ..RetryPolicy::default()
        },
        timeout: None,
        stall_timeout: None,
        resources: Resources {
            cpu: dice.one_in(5).then_some(2),
            memory: dice.one_in(3).then_some(1 << 30),
            ..Resources::default()
        },
        grants: Grants::default(),
        workers: (is_work && dice.one_in(4)).then(|| workers(dice)),
        placement: Placement {
            require: zone(dice).into_iter().filter(|_| dice.one_in(6)).collect(),
            prefer: zone(dice).into_iter().filter(|_| dice.one_in(3)).collect(),
            tolerate: dice
                .one_in(2)
                .then(|| TAINT.to_owned())
                .into_iter()
                .collect(),
        },
        priority: [0, 0, 1, -1][dice.below(4)],
        pool: dice.one_in(4).then(|| POOL.to_owned()),
        image: dice.one_in(16).then(|| "image".to_owned()),
    }
}

/// Most go on beyond their first wave.
fn search(dice: &mut Dice) -> Search {
    Search {
        trials: [1, 9, 10][dice.below(3)],
        goal: Goal {
            metric: "score".to_owned(),
            maximize: true,
        },
        seed: 0,
        wave: 1,
        stops_early: dice.one_in(2),
    }
}

pub(super) fn zone(dice: &mut Dice) -> BTreeMap<String, String> {
    BTreeMap::from([("zone".to_owned(), dice.below(2).to_string())])
}

fn workers(dice: &mut Dice) -> Workers {
    let wanted = 1 + dice.below(3);
    Workers {
        wanted: wanted as u32,
        fewest: 1 + dice.below(wanted) as u32,
    }
}

fn on_server(name: &str) -> Action {
    serde_json::from_value(json!({"server": name})).unwrap()
}

fn work(dice: &mut Dice) -> Work {
    Work {
        implementation: Implementation::Builtin("noop".to_owned()),
        runs_command: false,
        runs_python: false,
        version: "1".to_owned(),
        cache: if dice.one_in(3) {
            CacheMode::Off
        } else {
            CacheMode::ByInputs
        },
        input_files: Vec::new(),
        output_files: Vec::new(),
        neutral_options: Vec::new(),
    }
}
