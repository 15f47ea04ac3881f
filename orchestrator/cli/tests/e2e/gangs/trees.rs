//! `gbdt` on several executors gives the model of one.

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Team, World};

const BLOCK_ROWS: u64 = 8192;
const SAMPLED: &str =
    "bagging_fraction: 0.8, bagging_freq: 1, feature_fraction: 0.9, metric: [auc, logloss]";

/// Three blocks, one for each of three ranks. `fixed` may give all rows of a block one label.
fn table(fixed: [Option<&str>; 3]) -> String {
    let row = |id: u64| {
        let noise = millrace_contract::Digest::of(&id.to_le_bytes());
        let [a, b, kind, luck] = [0, 1, 2, 3].map(|byte| u32::from(noise.as_bytes()[byte]));
        let label = if a + b / 2 + kind % 3 * 40 + luck > 360 {
            "1"
        } else {
            "0"
        };
        format!(
            "{a},{b},k{},{}\n",
            kind % 12,
            fixed[(id / BLOCK_ROWS) as usize].unwrap_or(label)
        )
    };
    format!(
        "a,b,kind,y\n{}",
        (0..3 * BLOCK_ROWS).map(row).collect::<String>()
    )
}

/// The first block is of one class, and the second has no labels.
fn uneven_table() -> String {
    table([Some("1"), Some(""), None])
}

fn pipeline(workers: usize, rounds: usize) -> String {
    format!(
        "steps:
           raw: {{uses: read, with: {{path: table.csv, label: y}}}}
           split: {{uses: split, in: raw, with: {{every: 5}}}}
           train: {{uses: gbdt, in: split, workers: {workers}, min_workers: {}, cache: false,
                    with: {{objective: binary, num_iterations: {rounds}, learning_rate: 0.02, {SAMPLED}}}}}",
        workers.min(2)
    )
}

/// What must not depend on the workers.
fn result(step: &Value) -> [Value; 3] {
    assert!(
        step["digest"].is_string() && step["metrics"]["auc"].as_f64() > Some(0.7),
        "{step:#}"
    );
    ["digest", "metrics", "warnings"].map(|key| step[key].clone())
}

fn finish(team: &Team, run: &str) -> [Value; 3] {
    result(&team.api.check_ends(run, "succeeded")["steps"]["train"])
}

fn log(team: &Team, run: &str) -> String {
    team.api.get(&format!("runs/{run}/logs?step=train")).text
}

/// Returns the log of three workers.
fn check_same_model(table: String) -> String {
    let team = Team::start(&["--lease", "30s"]);
    let _machines = team.small_executors(3);
    team.world.write("table.csv", table);
    let [one, two, three] = [1, 2, 3].map(|workers| {
        let run = team.api.submit(&pipeline(workers, 10));
        let result = finish(&team, &run);
        assert_eq!(team.api.attempts(&run, "train").len(), workers);
        (result, run)
    });
    assert_eq!((&two.0, &three.0), (&one.0, &one.0));
    log(&team, &three.1)
}

#[test]
fn one_two_and_three_workers_give_one_model() {
    let log = check_same_model(table([None; 3]));
    assert_eq!(
        log.matches("binned 655").count(),
        3,
        "each rank bins a third of the rows: {log}"
    );
    assert_eq!(log.matches("bytes per tree").count(), 3, "{log}");
}

#[test]
fn an_empty_and_a_one_class_partition_give_the_same_model() {
    let log = check_same_model(uneven_table());
    assert!(
        log.contains("binned 0 training and 0 validation rows"),
        "{log}"
    );
}

fn check_resumes(table: String, lost_rank: usize) {
    const ROUNDS: usize = 250;
    let team = Team::start(&[]);
    let machines = team.small_executors(3);
    team.world.write("table.csv", table);
    let run = team.api.submit(&pipeline(3, ROUNDS));
    let ranks = team
        .api
        .ranks_when(&run, "train", "three ranks", |ranks| ranks.len() == 3);
    let lost = machines
        .iter()
        .find(|machine| ranks[lost_rank]["executor"] == *machine.name)
        .unwrap();
    team.wait_for_a_checkpoint();
    lost.process.signal(Signal::ABORT);

    let resumed = finish(&team, &run);
    let attempts = team.api.attempts(&run, "train");
    let succeeded = attempts
        .iter()
        .filter(|attempt| attempt["state"] == "succeeded");
    assert_eq!(succeeded.count(), 2, "{attempts:#?}");
    let log = log(&team, &run);
    assert!(
        log.contains("resuming from the checkpoint at round"),
        "{log}"
    );
    assert_eq!(
        resumed,
        finish(&team, &team.api.submit(&pipeline(1, ROUNDS)))
    );
}

#[test]
fn a_gang_that_loses_an_executor_resumes_with_one_rank_fewer_and_gives_the_same_model() {
    check_resumes(table([None; 3]), 2);
}

#[test]
fn a_gang_with_uneven_partitions_that_loses_rank_0_gives_the_same_model() {
    check_resumes(uneven_table(), 0);
}

#[test]
fn waiting_for_peers_shows_in_the_profile_of_a_local_gang() {
    let world = World::new();
    world.write("table.csv", uneven_table());
    result(world.run(&pipeline(3, 100), &[]).step("train"));
    world
        .millrace(&["profile", "last/train", "--to", "train.folded"])
        .ok();
    let folded = world.read("train.folded");
    let waits = |line: &str| {
        ["[rank 1]", "millrace_learn::gbdt", "wait_for_peers"]
            .iter()
            .all(|it| line.contains(it))
    };
    assert!(folded.lines().any(waits), "{folded}");
}
