//! Servers, executors and workers that die, pause, lose replies or have the wrong time.

use std::{collections::BTreeSet, fs, path::PathBuf, thread};

use millrace_worker::processes::{self, signal};
use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    Postgres, Proxy, Team, World, customers, wait_for, wait_for_death, wait_until,
};

const DIAMOND: &str =
    "steps: {a: {uses: noop, cache: false}, b: {uses: noop, cache: false, after: [a]},
  c: {uses: noop, cache: false, after: [a]}, d: {uses: noop, cache: false, after: [b, c]}}";

fn port_of(url: &str) -> u16 {
    url.rsplit(':').next().unwrap().parse().unwrap()
}

#[test]
fn a_server_killed_around_submits_leaves_whole_runs_and_one_for_each_key() {
    let mut team = Team::start(&[]);
    let _executor = team.executor();
    let api = team.api.clone();
    let submit_until_answered = |key: String| {
        let answer = wait_for("an answer", || {
            Some(api.post_yaml("runs", DIAMOND, Some(&key))).filter(|answer| answer.status == 201)
        });
        answer.is(201)["id"].as_str().unwrap().to_owned()
    };
    let ids: Vec<String> = thread::scope(|scope| {
        let submit_ten = |client| {
            (0..10)
                .map(|n| submit_until_answered(format!("{client}-{n}")))
                .collect::<Vec<_>>()
        };
        let clients: Vec<_> = (0..4)
            .map(|client| scope.spawn(move || submit_ten(client)))
            .collect();
        for runs in [3, 12, 21] {
            wait_until("more runs", || api.items("runs").len() >= runs);
            team.restart_server();
        }
        clients
            .into_iter()
            .flat_map(|client| client.join().unwrap())
            .collect()
    });

    assert_eq!(api.items("runs?limit=100").len(), 40);
    for id in ids {
        assert_eq!(
            api.check_ends(&id, "succeeded")["steps"]
                .as_object()
                .unwrap()
                .len(),
            4
        );
    }
}

#[test]
fn fifty_submits_with_one_key_make_one_run_and_another_body_is_refused() {
    let team = Team::start(&[]);
    let other = team.another_server();
    let apis = [team.api.clone(), other.api()];
    let ids: BTreeSet<String> = thread::scope(|scope| {
        let submit = |api: crate::support::Api| {
            api.post_yaml("runs", DIAMOND, Some("once")).is(201)["id"].to_string()
        };
        let clients: Vec<_> = apis
            .iter()
            .cycle()
            .take(50)
            .cloned()
            .map(|api| scope.spawn(move || submit(api)))
            .collect();
        clients
            .into_iter()
            .map(|client| client.join().unwrap())
            .collect()
    });
    assert_eq!((ids.len(), team.api.items("runs").len()), (1, 1));
    team.api
        .post_yaml("runs", "steps: {a: {uses: noop}}", Some("once"))
        .refuses(422, "used before with another request");
}

#[test]
fn a_lost_reply_to_a_claim_or_a_result_runs_each_task_once() {
    let team = Team::start(&[]);
    let proxy = Proxy::to(port_of(&team.server.url));
    let _executor = team.executor_with(&proxy.url(), |command| command);
    for text in [
        r#""step":"first""#,
        r#""outcome":{"succeeded""#,
        r#""step":"second""#,
    ] {
        proxy.lose_one_reply_to(text);
    }
    let first = team.shell("echo $$ >> first");
    let second = team.shell("echo $$ >> second");
    let id = team.api.submit(&format!(
        "steps: {{first: {{{first}}}, second: {{{second}, after: [first]}}}}"
    ));

    let run = team.api.check_ends(&id, "succeeded");
    assert!(proxy.has_lost_all_it_was_to());
    assert_eq!(
        [team.starts("first").len(), team.starts("second").len()],
        [1, 1]
    );
    assert_eq!(
        [
            &run["steps"]["first"]["attempts"],
            &run["steps"]["second"]["attempts"]
        ],
        [1, 1]
    );
}

#[test]
fn a_killed_executor_takes_its_processes_along_and_costs_no_retry() {
    let team = Team::start(&[]);
    let mut doomed = team.executor();
    let id = team.api.submit(&format!(
        "steps: {{work: {{{}, retries: 0}}}}",
        team.held("work")
    ));
    let command = team.started("work", 1);
    let workers = doomed.workers();
    let survivor = team.executor();

    doomed.process.kill();
    workers
        .into_iter()
        .chain([command])
        .for_each(wait_for_death);
    team.started("work", 2);
    team.release("work");
    team.api.check_ends(&id, "succeeded");
    let attempts = team.api.attempts(&id, "work");
    assert_eq!(
        (&attempts[0]["failure"]["kind"], &attempts[1]["executor"]),
        (&json!("executor_lost"), &json!(survivor.name))
    );
}

#[test]
fn a_worker_that_aborts_is_retried_and_leaves_no_process_behind() {
    let team = Team::start(&[]);
    let executor = team.executor();
    let script = team.shell(
        "[ -e done ] && exit; setsid sleep 600 & echo $! >> escaped; echo about to abort; wait",
    );
    let id = team.api.submit(&format!(
        "steps: {{work: {{{script}, retries: {{count: 1, delay: 1ms}}}}}}"
    ));
    let escaped = team.started("escaped", 1);
    team.world.write("done", "");

    signal(executor.workers()[0], Signal::ABORT);
    team.api.check_ends(&id, "succeeded");
    assert!(!crate::support::is_alive(escaped));
    let failure = &team.api.attempts(&id, "work")[0]["failure"];
    assert_eq!(
        (&failure["kind"], &failure["signal"]),
        (&json!("crash"), &json!(6))
    );
}

#[test]
fn an_executor_killed_between_writing_an_artifact_and_reporting_it_is_made_good() {
    let mut team = Team::start(&[]);
    let store = team.world.home().join("store");
    let mut doomed = team.executor_with(&team.server.url, |command| {
        command.env("MILLRACE_STORE", &store)
    });
    let script = "echo $$ >> made; until [ -e made.go ]; do sleep 0.05; done; cp rows.parquet $MILLRACE_OUTPUT/table.parquet";
    team.world.write("rows.csv", customers(500));
    let local = World::new();
    let csv = team.world.path("rows.csv");
    let parquet = team.world.path("rows.parquet");
    local.run(&format!("steps: {{a: {{uses: read, with: {{path: {csv:?}}}}}, b: {{uses: write, in: a, with: {{path: {parquet:?}}}}}}}"), &[]);
    let id = team.api.submit(&format!(
        "steps: {{made: {{{}}}, out: {{uses: write, in: made, with: {{path: out.csv}}}}}}",
        team.shell(script)
    ));

    team.started("made", 1);
    signal(team.server.process.id(), Signal::STOP);
    team.release("made");
    wait_until("the table to be stored", || {
        millrace_artifacts::Folder::open(&store)
            .unwrap()
            .list()
            .unwrap()
            .len()
            >= 2
            && doomed.workers().is_empty()
    });
    doomed.process.kill();
    // What it may have sent is still in the paused server's socket.
    team.restart_server();
    fs::write(store.join("incoming/half-written"), "PAR1").unwrap();

    let _successor = team.executor();
    assert_eq!(
        team.api.check_ends(&id, "succeeded")["steps"]["made"]["attempts"],
        2
    );
    assert_eq!(team.world.read("out.csv"), customers(500));
}

#[test]
fn an_executor_paused_past_its_lease_has_its_result_refused_and_its_work_killed() {
    let team = Team::start(&[]);
    let sleeper = team.executor();
    let id = team.api.submit(&format!(
        "steps: {{quick: {{{}}}, slow: {{{}}}}}",
        team.held("quick"),
        team.held("slow")
    ));
    let quick = team.started("quick", 1);
    let slow = team.started("slow", 1);
    let successor = team.executor();

    sleeper.process.signal(Signal::STOP);
    team.release("quick");
    wait_for_death(quick);
    team.started("slow", 2);
    assert!(!team.has_joined(&sleeper));
    sleeper.process.signal(Signal::CONT);
    wait_for_death(slow);
    wait_until("it to join again", || team.has_joined(&sleeper));

    team.release("slow");
    team.api.check_ends(&id, "succeeded");
    for step in ["quick", "slow"] {
        let endings: Vec<_> = team
            .api
            .attempts(&id, step)
            .iter()
            .map(|a| json!([a["executor"], a["state"]]))
            .collect();
        assert_eq!(
            endings,
            [
                json!([sleeper.name, "failed"]),
                json!([successor.name, "succeeded"])
            ]
        );
    }
}

#[test]
fn clocks_that_are_an_hour_off_have_no_effect() {
    let folders = [
        "/usr/lib/x86_64-linux-gnu",
        "/usr/lib/aarch64-linux-gnu",
        "/usr/lib64",
        "/usr/lib",
    ];
    let found = folders
        .iter()
        .map(|folder| PathBuf::from(folder).join("faketime/libfaketimeMT.so.1"))
        .find(|file| file.exists());
    let library = found.expect("libfaketime is missing; scripts/test installs it");
    let postgres = Postgres::start();
    let fast = World::bare()
        .with_env("LD_PRELOAD", &library)
        .with_env("FAKETIME", "+1h")
        .with_env("DONT_FAKE_MONOTONIC", "1");
    let team = Team::on(
        fast.with_env("MILLRACE_DATABASE_URL", postgres.url()),
        postgres,
        &[],
    );
    let slow = [
        ("LD_PRELOAD", library.as_os_str()),
        ("FAKETIME", "-1h".as_ref()),
        ("DONT_FAKE_MONOTONIC", "1".as_ref()),
    ];
    let executor = team.executor_with(&team.server.url, |command| command.envs(slow));
    assert!(
        fs::read_to_string(format!("/proc/{}/maps", executor.process.id()))
            .unwrap()
            .contains("libfaketime")
    );

    let flaky = team.shell("[ -e failed ] || { touch failed; exit 1; }");
    let id = team.api.submit(&format!(
        "steps: {{long: {{{}, timeout: 30m}}, flaky: {{{flaky}, retries: {{count: 1, delay: 30m}}}}}}",
        team.held("long")
    ));
    team.api.run_when(&id, "a retry to be pending", |run| {
        run["steps"]["flaky"]["state"] == "waiting"
    });
    team.outlast_a_lease();
    let run = team.api.get(&format!("runs/{id}")).is(200);
    assert_eq!(
        [
            &run["steps"]["long"]["attempts"],
            &run["steps"]["flaky"]["attempts"]
        ],
        [1, 1],
        "{run:#}"
    );
    assert!(run["seconds"].as_f64().unwrap() < 600.0);
    team.api
        .post(&format!("runs/{id}/cancel"), json!({}))
        .is(200);
    team.api.check_ends(&id, "cancelled");
}

#[test]
fn work_goes_on_while_every_server_is_down_for_three_leases() {
    let mut team = Team::start(&[]);
    let _executor = team.executor();
    let ending = team.shell(
        "echo $$ >> ending; until [ -e ending.go ]; do sleep 0.05; done; echo said in the dark",
    );
    let id = team.api.submit(&format!(
        "steps: {{ending: {{{ending}}}, going: {{{}}}}}",
        team.held("going")
    ));
    let ending = team.started("ending", 1);
    let going = team.started("going", 1);

    team.server.process.kill();
    team.release("ending");
    wait_for_death(ending);
    team.postgres.advance_clock("9 seconds");
    team.restart_server();

    team.api.run_when(&id, "the result", |run| {
        run["steps"]["ending"]["state"] == "succeeded"
    });
    team.outlast_a_lease();
    assert!(crate::support::is_alive(going));
    team.release("going");
    let run = team.api.check_ends(&id, "succeeded");
    assert_eq!(
        [
            &run["steps"]["ending"]["attempts"],
            &run["steps"]["going"]["attempts"]
        ],
        [1, 1]
    );
    assert!(
        team.api
            .get(&format!("runs/{id}/logs"))
            .text
            .contains("said in the dark")
    );
}

#[test]
fn an_executor_moves_to_another_server_when_its_own_dies() {
    let mut team = Team::start(&[]);
    let other = team.another_server();
    let _executor = team.executor_with(&format!("{},{}", team.server.url, other.url), |command| {
        command
    });
    let id = other.api().submit(&format!(
        "steps: {{a: {{{}}}, b: {{uses: noop, after: [a]}}}}",
        team.held("a")
    ));
    team.started("a", 1);

    team.server.process.kill();
    team.release("a");
    assert_eq!(
        other.api().check_ends(&id, "succeeded")["steps"]["a"]["attempts"],
        1
    );
}

#[test]
fn a_task_that_kills_every_executor_fails_after_five_and_other_runs_go_on() {
    let team = Team::start(&[]);
    let killer = team.api.submit(&format!(
        "steps: {{killer: {{{}, retries: 100}}}}",
        team.held("killer")
    ));
    let bystander = team.api.submit(&format!(
        "steps: {{bystander: {{{}}}}}",
        team.held("bystander")
    ));

    for nth in 1..=5 {
        let mut executor = team.executor();
        let command = team.started("killer", nth);
        assert!(
            processes::descendants(executor.process.id())
                .iter()
                .any(|process| process.pid == command)
        );
        executor.process.kill();
        // Saves waiting for the lease to run out. No other executor is there to be taken for dead.
        team.postgres.advance_clock("1 minute");
        wait_until("its lease to end", || !team.has_joined(&executor));
    }
    let run = team.api.check_ends(&killer, "failed");
    assert!(
        run["error"]
            .as_str()
            .unwrap()
            .contains("lost its executor 5 times, so it may be what kills them"),
        "{run:#}"
    );

    team.release("bystander");
    let _executor = team.executor();
    team.api.check_ends(&bystander, "succeeded");
}
