use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Machine, Team, World};

const BLOCK_ROWS: u64 = 8192;
const ADAM: &str = "optimizer: adam, learning_rate: 0.01, batch_size: 256";

/// Three blocks of LIBSVM. The rows of the last also have many columns of noise, which slow the
/// rank that holds them.
fn table() -> String {
    let row = |id: u64| {
        let noise = millrace_contract::Digest::of(&id.to_le_bytes());
        let draw = |byte: usize| u64::from(noise.as_bytes()[byte]) % 10;
        let label = u8::from(draw(0) + draw(1) + draw(2) + draw(3) > 18);
        let signal = (0..3).map(|column| 10 * column + draw(column as usize));
        let ballast = (0..if id < 2 * BLOCK_ROWS { 0 } else { 28 })
            .map(|at| 30 + 10 * at + draw(4 + at as usize));
        format!(
            "{label}{}\n",
            signal
                .chain(ballast)
                .map(|column| format!(" {}:1", column + 1))
                .collect::<String>()
        )
    };
    (0..3 * BLOCK_ROWS).map(row).collect()
}

fn three_executors() -> (Team, Vec<Machine>) {
    let team = Team::start(&["--lease", "30s"]);
    team.world.write("table.libsvm", table());
    let machines = team.small_executors(3);
    (team, machines)
}

fn submit(team: &Team, workers: usize, options: &str) -> String {
    team.api.submit(&format!(
        "steps:
           raw: {{uses: read, with: {{path: table.libsvm}}}}
           split: {{uses: split, in: raw, with: {{every: 5}}}}
           train: {{uses: linear, in: split, workers: {workers}, cache: false,
                    with: {{objective: binary, {options}}}}}"
    ))
}

/// The run's id and its `train` step.
fn train(team: &Team, workers: usize, options: &str) -> (String, Value) {
    let id = submit(team, workers, options);
    let step = team.api.check_ends(&id, "succeeded")["steps"]["train"].clone();
    assert_eq!(team.api.attempts(&id, "train").len(), workers);
    (id, step)
}

#[test]
fn newton_and_batches_in_step_give_the_model_of_one_worker() {
    let (team, _machines) = three_executors();
    for options in ["l1: 2".to_owned(), format!("{ADAM}, epochs: 2")] {
        let [one, two, three] = [1, 2, 3].map(|workers| train(&team, workers, &options).1);
        for gang in [two, three] {
            assert_eq!(
                (&gang["digest"], &gang["metrics"]),
                (&one["digest"], &one["metrics"]),
                "{options}"
            );
        }
    }
}

#[test]
fn every_staleness_learns_as_well_and_keeps_its_bound() {
    let (team, _machines) = three_executors();
    let client = World::client_of(&team.server);
    let auc = |step: &Value| step["metrics"]["auc"].as_f64().unwrap();
    let exact = auc(&train(&team, 1, "optimizer: newton").1);
    assert!(exact > 0.9, "{exact}");
    let greatest_lead = |staleness: i32| {
        let (id, step) = train(
            &team,
            3,
            &format!("{ADAM}, epochs: 10, staleness: {staleness}"),
        );
        assert!(
            auc(&step) > exact - 0.01,
            "{} at {staleness}, against {exact}",
            auc(&step)
        );
        let log = client.millrace(&["logs", &id, "train"]).ok().stdout;
        let lead = |line: &str| {
            line.split_once("greatest lead was ")?
                .1
                .split(' ')
                .next()?
                .parse::<u32>()
                .ok()
        };
        log.lines().filter_map(lead).max()
    };
    assert_eq!(greatest_lead(0), None);
    assert_eq!(greatest_lead(2), Some(2));
    assert!(greatest_lead(-1) > Some(2));
}

#[test]
fn status_names_the_rank_that_the_others_wait_for() {
    let (team, machines) = three_executors();
    let client = World::client_of(&team.server);
    let id = submit(&team, 3, &format!("{ADAM}, epochs: 100000"));
    let ranks = team
        .api
        .ranks_when(&id, "train", "every clock to move", |ranks| {
            ranks
                .iter()
                .filter(|rank| rank["clock"].as_u64() > Some(200))
                .count()
                == 3
        });
    let slow = machines
        .iter()
        .find(|machine| ranks[1]["executor"] == machine.name)
        .unwrap();
    slow.signal_workers(Signal::STOP);
    team.api
        .ranks_when(&id, "train", "ranks 0 and 2 to wait", |ranks| {
            [0, 2].iter().all(|&rank| ranks[rank]["waiting_for"] == 1)
        });
    client
        .millrace(&["status", &id])
        .ok()
        .prints("WAITING FOR")
        .prints("rank 1")
        .prints(&slow.name);
    client
        .millrace(&["stack", &id, "train", "--rank", "2"])
        .ok()
        .prints("rank 2")
        .prints("wait_for_peers");
    slow.signal_workers(Signal::CONT);

    client
        .millrace(&["logs", &id, "--rank", "0", "train"])
        .ok()
        .prints("train:0 | epoch 1:");
    client.millrace(&["cancel", &id]).ok();
    team.api.check_ends(&id, "cancelled");
    client
        .millrace(&["status", &id, "train", "--attempts"])
        .ok()
        .prints("RANK");
    client
        .millrace(&[
            "profile",
            &format!("{id}/train"),
            "--rank",
            "2",
            "--to",
            "rank.folded",
        ])
        .ok();
    let profile = client.read("rank.folded");
    assert!(
        profile.contains("[rank 2]") && !profile.contains("[rank 0]"),
        "{profile}"
    );
}

#[test]
fn staleness_is_refused_for_newton() {
    let world = World::bare();
    world.write("table.libsvm", "1 1:1\n");
    world.write(
        "pipeline.yaml",
        "steps:
           raw: {uses: read, with: {path: table.libsvm}}
           train: {uses: linear, in: raw, workers: 2, with: {staleness: 2}}",
    );
    world
        .millrace(&["check", "pipeline.yaml"])
        .exits(2)
        .says("`staleness` applies only to `optimizer: sgd`");
}
