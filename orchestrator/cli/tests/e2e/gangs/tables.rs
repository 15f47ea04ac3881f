//! Transforms, `predict` and `evaluate` on executors that share no disk.

use std::collections::BTreeSet;

use millrace_contract::Digest;
use serde_json::Value;

use crate::support::{Team, World};

/// Two partitions and a little, so each of three ranks has one.
const ROWS: u64 = 2 * 16 * 8192 + 1000;
const SPREAD: [&str; 4] = ["imputed", "encoded", "scores", "report"];

fn table() -> String {
    let row = |id: u64| {
        let noise = Digest::of(&id.to_le_bytes());
        let [x, city, chance] = [0, 1, 2].map(|byte| u32::from(noise.as_bytes()[byte]));
        let label = u8::from(x + city % 4 * 50 + chance > 330);
        let x = if id.is_multiple_of(13) {
            String::new()
        } else {
            format!("{x}.1")
        };
        format!("{x},c{},{label}\n", city % 4)
    };
    format!("x,city,label\n{}", (0..ROWS).map(row).collect::<String>())
}

fn run(team: &Team, workers: &str) -> (String, Value) {
    let keys = format!("cache: false, resources: {{cpu: 3}}, {workers}");
    let id = team.api.submit(&format!(
        "steps:
           raw: {{uses: read, with: {{path: table.csv, label: label}}}}
           split: {{uses: split, in: raw, with: {{every: 20}}}}
           imputed: {{uses: impute, in: split, with: {{columns: [x]}}, {keys}}}
           encoded: {{uses: target_encode, in: imputed, with: {{columns: [city]}}, {keys}}}
           train: {{uses: gbdt, in: encoded, with: {{objective: binary, num_iterations: 2}}}}
           scores: {{uses: predict, in: {{model: train, data: raw}}, {keys}}}
           report: {{uses: evaluate, in: {{model: train, data: split}}, {keys}}}"
    ));
    let steps = team.api.check_ends(&id, "succeeded")["steps"].clone();
    (id, steps)
}

#[test]
fn three_executors_give_the_tables_and_metrics_of_one() {
    let team = Team::start(&["--lease", "30s"]);
    team.world.write("table.csv", table());
    let _machines = [(); 3].map(|()| team.executor());

    // The gang goes first, so that every object that is read is one that a rank has sent.
    let (id, spread) = run(&team, "workers: 3");
    for step in SPREAD {
        let attempts = team.api.attempts(&id, step);
        let executors: BTreeSet<_> = attempts
            .iter()
            .map(|attempt| attempt["executor"].to_string())
            .collect();
        assert_eq!((attempts.len(), executors.len()), (3, 3), "{attempts:#?}");
    }
    let client = World::client_of(&team.server);
    client
        .millrace(&["export", &format!("{id}/scores"), "--to", "scores.csv"])
        .ok();
    assert_eq!(client.read("scores.csv").lines().count() as u64, ROWS + 1);

    let (_, alone) = run(&team, "");
    for step in SPREAD {
        for key in ["digest", "metrics", "warnings"] {
            assert_eq!(spread[step][key], alone[step][key], "{key} of {step}");
        }
    }
    assert!(spread["report"]["metrics"]["auc"].as_f64().unwrap() > 0.75);
}
