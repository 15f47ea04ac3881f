//! A database that goes away, fails over or falls silent, and a disk that fills.

use std::fs;

use serde_json::json;

use crate::support::{
    MILLRACE, Postgres, Process, Proxy, Team, World, customers, is_alive, url_of, wait_for_death,
    wait_until,
};

#[test]
fn while_postgres_is_down_for_three_leases_the_api_says_503_and_no_attempt_is_lost() {
    let mut team = Team::start(&[]);
    let _executor = team.executor();
    let id = team.api.submit(&format!(
        "steps: {{ending: {{{}}}, going: {{{}}}}}",
        team.held("ending"),
        team.held("going")
    ));
    let ending = team.started("ending", 1);
    let going = team.started("going", 1);

    // As if the outage were that long: it takes effect when Postgres next starts.
    team.postgres.query(
        "create or replace function millrace.now() returns timestamptz language sql as $$ select clock_timestamp()
         + case when pg_postmaster_start_time() > (select max(created_at) from millrace.tokens) then interval '9 seconds' else '0' end $$",
    );
    team.postgres.crash();
    team.api
        .get("runs")
        .refuses(503, "the database is unavailable");
    team.api
        .post_yaml("runs", "steps: {a: {uses: noop}}", None)
        .refuses(503, "unavailable");
    assert_eq!(
        (
            team.api.get("/readyz").status,
            team.api.get("/healthz").status
        ),
        (503, 200)
    );
    team.release("ending");
    wait_for_death(ending);
    team.postgres.resume();

    team.api.run_when(&id, "the result", |run| {
        run["steps"]["ending"]["state"] == "succeeded"
    });
    team.outlast_a_lease();
    assert!(is_alive(going));
    team.release("going");
    let run = team.api.check_ends(&id, "succeeded");
    assert_eq!(
        [
            &run["steps"]["ending"]["attempts"],
            &run["steps"]["going"]["attempts"]
        ],
        [1, 1]
    );
}

/// While another session holds what `sql` locks, and after it lets go.
fn check_stuck_behind(sql: &str) {
    let team = Team::start(&["--executors", "1"]);
    let submit = || team.api.post_yaml("runs", "steps: {a: {uses: noop}}", None);
    let _session = team.postgres.hold(sql);
    std::thread::scope(|threads| {
        for _ in 0..20 {
            threads.spawn(|| submit().refuses(503, "the database is unavailable: it is stuck"));
            threads.spawn(|| assert_ne!(team.api.get("runs").status, 0));
        }
    });
    assert_eq!(
        (
            team.api.get("/readyz").status,
            team.api.get("/healthz").status
        ),
        (503, 200)
    );
    assert!(
        team.server.process.stderr().contains("lock timeout"),
        "{}",
        team.server.process.stderr()
    );
    let connections = "select count(*) from pg_stat_activity where application_name = 'millrace'";
    assert!(team.postgres.query(connections).parse::<usize>().unwrap() <= 9);

    team.postgres.let_go();
    wait_until("the server to be ready", || {
        team.api.get("/readyz").status == 200
    });
    team.api
        .check_ends(submit().is(201)["id"].as_str().unwrap(), "succeeded");
    assert_eq!(
        team.postgres.query("select count(*) from millrace.runs"),
        "1"
    );
}

#[test]
fn a_locked_table_gives_503_fails_readyz_and_is_logged_without_more_connections() {
    check_stuck_behind("lock table millrace.runs");
}

#[test]
fn so_does_a_session_that_keeps_the_engines_row() {
    check_stuck_behind("select from millrace.engine for update");
}

#[test]
fn a_table_that_is_locked_against_writes_is_noticed_while_nobody_asks_anything() {
    let mut team = Team::start(&[]);
    let _session = team
        .postgres
        .hold("lock table millrace.log_chunks in share mode");
    team.server
        .process
        .wait_for("the database is unavailable: it is stuck");
    team.api
        .get("/readyz")
        .refuses(503, "the database is unavailable");
    team.postgres.let_go();
    team.server.process.wait_for("the database is back");
}

fn team_with_standby() -> (Team, Postgres) {
    let (primary, standby) = Postgres::with_standby();
    // The standby comes first, to show that the order does not matter.
    let world = World::bare().with_env(
        "MILLRACE_DATABASE_URL",
        url_of(&[standby.port, primary.port]),
    );
    (Team::on(world, primary, &[]), standby)
}

#[test]
fn a_promoted_standby_is_found_without_a_restart() {
    let (mut team, standby) = team_with_standby();
    let _executor = team.executor();
    let id = team.api.submit(&format!(
        "steps: {{a: {{{}}}, b: {{uses: noop, after: [a]}}}}",
        team.held("a")
    ));
    team.started("a", 1);

    team.postgres.crash();
    team.api.get("runs").refuses(503, "it is a standby");
    standby.query("select pg_promote()");
    team.release("a");
    assert_eq!(
        team.api.check_ends(&id, "succeeded")["steps"]["a"]["attempts"],
        1
    );
}

#[test]
fn after_a_failover_that_lost_commits_unknown_leases_are_refused_and_the_work_is_redone() {
    let (mut team, mut standby) = team_with_standby();
    let id = team
        .api
        .submit(&format!("steps: {{a: {{{}}}}}", team.held("a")));
    let token = team.api.new_token("known-to-both", "executor");
    team.postgres
        .query("alter system set synchronous_standby_names = ''");
    team.postgres.query("select pg_reload_conf()");
    standby.crash();

    let executor = team.executor_with(&team.server.url, |command| {
        command.env("MILLRACE_TOKEN", &token)
    });
    let forgotten = team.started("a", 1);
    let lease = team.api.get("executors").is(200)[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    team.postgres.crash();
    standby.resume();
    standby.query("select pg_promote()");

    wait_for_death(forgotten);
    team.started("a", 2);
    team.api
        .with_token(&token)
        .post(&format!("executors/{lease}/heartbeat"), json!({}))
        .refuses(410, "lease has ended");
    team.release("a");
    team.api.check_ends(&id, "succeeded");
    assert!(team.has_joined(&executor));
}

#[test]
fn connections_that_never_answer_meet_a_deadline_and_are_replaced() {
    let postgres = Postgres::start();
    let proxy = Proxy::to(postgres.port);
    let team = Team::on(
        World::bare().with_env("MILLRACE_DATABASE_URL", url_of(&[proxy.port])),
        postgres,
        &[],
    );
    let _executor = team.executor();
    let id = team.api.submit(&format!(
        "steps: {{a: {{{}}}, b: {{uses: noop, after: [a]}}}}",
        team.held("a")
    ));
    team.started("a", 1);

    proxy.silence_connections();
    team.release("a");
    assert_eq!(
        team.api.check_ends(&id, "succeeded")["steps"]["a"]["attempts"],
        1
    );
}

#[test]
fn a_full_disk_is_named_leaves_nothing_partial_and_the_step_resumes_when_there_is_room() {
    let world = World::new();
    world.write("rows.csv", customers(20_000));
    world.write(
        "pipeline.yaml",
        "steps: {raw: {uses: read, with: {path: rows.csv}, retries: {count: 1000, delay: 50ms, backoff: 1}}}",
    );
    fs::create_dir(world.path("disk")).unwrap();
    let postgres = world.postgres();

    // A mount namespace of its own gives the command a small disk, which the test reaches through
    // /proc.
    let script = "mount -t tmpfs -o size=1m small disk && head -c 1000000 /dev/zero > disk/ballast && exec \"$0\" run pipeline.yaml";
    let mut unshare = world.program("unshare");
    let as_root: &[&str] = if rustix::process::geteuid().is_root() {
        &[]
    } else {
        &["--map-root-user"]
    };
    unshare
        .arg("--mount")
        .args(as_root)
        .args(["sh", "-c", script, MILLRACE]);
    unshare.env("MILLRACE_STORE", world.path("disk/store"));
    let mut run = Process::spawn(unshare.env("MILLRACE_DATABASE_URL", postgres.url()));
    let disk = std::path::PathBuf::from(format!(
        "/proc/{}/root{}",
        run.id(),
        world.path("disk").display()
    ));

    wait_until("the cause", || {
        world
            .millrace(&["status", "last", "--json"])
            .stdout
            .contains("No space left on device")
    });
    assert_eq!(fs::read_dir(disk.join("store/objects")).unwrap().count(), 0);
    fs::remove_file(disk.join("ballast")).unwrap();
    run.wait().ok();
}
