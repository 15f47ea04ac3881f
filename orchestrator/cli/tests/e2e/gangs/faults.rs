//! Ranks that die, freeze, get stuck or are cut off.

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Machine, Network, Team, World, customers, wait_for_death};

/// Goes on for far longer than any test.
const ENDLESS: &str = "
name: endless
steps:
  raw: {uses: read, with: {path: customers.csv, label: churned, id: id}}
  train:
    uses: gbdt
    in: raw
    with: {objective: binary, num_iterations: 100000, learning_rate: 0.001, num_leaves: 4}
    workers: 3
    min_workers: 2
";

struct Training<'a> {
    team: &'a Team,
    run: String,
}

impl<'a> Training<'a> {
    /// Returns once a checkpoint is sure to have been saved.
    fn start(team: &'a Team) -> Self {
        team.world.write("customers.csv", customers(25_000));
        let training = Self {
            team,
            run: team.api.submit(ENDLESS),
        };
        training.ranks_when("training to be under way", |ranks| {
            ranks.len() == 3 && clock(ranks) > 0
        });
        team.wait_for_a_checkpoint();
        training
    }

    #[track_caller]
    fn ranks_when(&self, what: &str, holds: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        self.team.api.ranks_when(&self.run, "train", what, holds)
    }

    fn rank_of(&self, machine: &Machine) -> usize {
        let ranks = self.ranks_when("the ranks", |ranks| !ranks.is_empty());
        ranks
            .iter()
            .position(|rank| rank["executor"] == *machine.name)
            .unwrap()
    }

    /// Waits for attempt `number` to make progress. Returns why the one before failed, and who
    /// trains now.
    #[track_caller]
    fn resumes(&self, number: u64) -> (Value, Vec<String>) {
        let run = self
            .team
            .api
            .run_when(&self.run, "the gang to resume", |run| {
                let step = &run["steps"]["train"];
                assert!(run["finished_at"].is_null(), "{run:#}");
                step["attempts"] == number
                    && step["ranks"]
                        .as_array()
                        .is_some_and(|ranks| clock(ranks) > 0)
            });
        let step = &run["steps"]["train"];
        let names = step["ranks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|rank| rank["executor"].as_str().unwrap().into());
        (step["failure"].clone(), sorted(names))
    }

    /// Also checks that each attempt but the first began from a checkpoint.
    fn cancel(self) {
        let api = &self.team.api;
        api.post(&format!("runs/{}/cancel", self.run), Value::Null)
            .is(200);
        let attempts = api.check_ends(&self.run, "cancelled")["steps"]["train"]["attempts"]
            .as_u64()
            .unwrap();
        let lines = api
            .get(&format!(
                "runs/{}/logs?step=train&rank=0&search=checkpoint",
                self.run
            ))
            .is(200);
        let resumed: Vec<_> = lines["lines"]
            .as_array()
            .unwrap()
            .iter()
            .map(|line| &line["attempt"])
            .collect();
        assert_eq!(
            resumed,
            (2..=attempts)
                .collect::<Vec<_>>()
                .iter()
                .collect::<Vec<_>>(),
            "{lines:#}"
        );
    }
}

/// That of the slowest rank.
fn clock(ranks: &[Value]) -> u64 {
    ranks
        .iter()
        .map(|rank| rank["clock"].as_u64().unwrap_or(0))
        .min()
        .unwrap_or(0)
}

fn sorted(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

fn names(machines: &[&Machine]) -> Vec<String> {
    sorted(machines.iter().map(|machine| machine.name.clone()))
}

#[track_caller]
fn check_names(failure: &Value, rank: usize, machine: &Machine, words: &str) {
    let message = failure["message"].as_str().unwrap();
    assert!(
        message.starts_with(&format!("rank {rank}")) && message.contains(words),
        "{failure:#}"
    );
    assert_eq!(
        (&failure["rank"], &failure["executor"]),
        (&rank.into(), &machine.name.as_str().into())
    );
}

#[test]
fn a_worker_that_aborts_is_the_named_cause_and_costs_no_retry() {
    let team = Team::start(&[]);
    let machines = team.small_executors(3);
    let training = Training::start(&team);

    let rank = training.rank_of(&machines[1]);
    machines[1].signal_workers(Signal::ABORT);
    let (failure, executors) = training.resumes(2);
    check_names(&failure, rank, &machines[1], "SIGABRT");
    assert_eq!(executors.len(), 3, "its executor is still there");
    training.cancel();
}

#[test]
fn a_paused_rank_is_waited_for_by_name_and_then_replaced() {
    let team = Team::start(&[]);
    let machines = team.small_executors(3);
    let training = Training::start(&team);
    let spare = team.small_executor(|_| {});

    let rank = training.rank_of(&machines[2]);
    let paused = machines[2].signal_workers(Signal::STOP);
    training.ranks_when("a rank to wait for it", |ranks| {
        ranks.iter().any(|it| it["waiting_for"] == rank)
    });
    let (failure, executors) = training.resumes(2);
    check_names(&failure, rank, &machines[2], "silent");
    assert!(
        failure["detail"].as_str().unwrap().contains("stopped"),
        "{failure:#}"
    );
    assert_eq!(executors, names(&[&machines[0], &machines[1], &spare]));
    paused
        .into_iter()
        .filter(|pid| !machines[2].workers().contains(pid))
        .for_each(wait_for_death);
    training.cancel();
}

#[test]
fn a_rank_cut_off_by_a_partition_is_named_and_replaced() {
    Network::around(|network| {
        let team = Team::start(&["--listen", Network::SERVER]);
        let [(a, a_wire), (b, b_wire), (c, _c_wire)] =
            [1, 2, 3].map(|number| network.executor(&team, number));
        let training = Training::start(&team);
        let (spare, _spare_wire) = network.executor(&team, 4);

        // Its executor's heartbeats go on, so only its peers can tell.
        let rank = training.rank_of(&a);
        a_wire.cut_from_peers();
        let (failure, executors) = training.resumes(2);
        check_names(&failure, rank, &a, "silent");
        assert_eq!(executors, names(&[&b, &c, &spare]));

        let rank = training.rank_of(&b);
        b_wire.cut();
        let (failure, executors) = training.resumes(3);
        check_names(&failure, rank, &b, "stopped sending heartbeats");
        assert_eq!(executors, names(&[&c, &spare]));
        training.cancel();
    });
}

#[test]
fn a_stall_names_the_rank_that_the_others_wait_for_with_its_stack() {
    let team = Team::start(&[]);
    let _machines = team.small_executors(2);
    let client = World::client_of(&team.server);
    std::fs::copy(
        millrace_fixtures::guest("unruly_transform"),
        client.path("unruly.wasm"),
    )
    .unwrap();
    // Only the second partition, and so the second rank, has the word on which the plugin spins.
    client.write(
        "words.csv",
        format!("word,label\n{}spin,1\n", "calm,0\n".repeat(140_000)),
    );
    client.write(
        "stuck.yaml",
        "
name: stuck
steps:
  raw: {uses: read, with: {path: words.csv, label: label}}
  coded: {uses: ./unruly.wasm, in: raw, with: {columns: [word], mode: spin}, workers: 2, stall_timeout: 8s}
",
    );
    let run = client
        .millrace(&["submit", "stuck.yaml", "--wait", "--json"])
        .exits(1)
        .json();
    let failure = &run["steps"]["coded"]["failure"];
    assert_eq!(
        (&failure["kind"], &failure["rank"]),
        (&"stall".into(), &1.into()),
        "{failure:#}"
    );
    assert!(
        failure["message"]
            .as_str()
            .unwrap()
            .starts_with("rank 1: stalled"),
        "{failure:#}"
    );
    assert!(
        failure["detail"].as_str().unwrap().contains("unruly"),
        "{failure:#}"
    );
}
