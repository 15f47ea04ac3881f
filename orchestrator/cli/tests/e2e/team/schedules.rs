//! Saved pipelines and their ticks. Time moves only when a test moves it.

use serde_json::{Value, json};

use crate::support::{Team, World, customers, wait_until};

/// A team whose clock says 2027-01-01T00:30Z.
fn team() -> Team {
    let team = Team::start(&[]);
    team.postgres.set_clock("2027-01-01T00:30:00Z");
    team
}

fn apply(team: &Team, schedule: &str, step: &str) -> Value {
    team.api
        .post_yaml(
            "pipelines",
            &format!("name: job\nschedule: {schedule}\nsteps: {{a: {{{step}}}}}"),
            None,
        )
        .is(200)
}

/// The ticks that have runs, oldest first, as the time of day, once the schedule has dealt with
/// `until`.
fn ticks(team: &Team, until: &str) -> Vec<String> {
    let dealt_with = format!("select fired_until >= '2027-01-01T{until}Z' from millrace.pipelines");
    wait_until("the schedule to catch up", || {
        team.postgres.query(&dealt_with) == "t"
    });
    let mut ticks: Vec<_> = team
        .api
        .items("runs")
        .iter()
        .filter_map(|run| Some(run["scheduled_for"].as_str()?[11..16].to_owned()))
        .collect();
    ticks.sort();
    ticks
}

#[test]
fn apply_saves_revisions_shows_the_next_times_and_each_run_sees_new_data() {
    let team = team();
    let client = World::client_of(&team.server);
    let pipeline = "name: nightly
params: {out: out}
schedule: {cron: '0 3 * * *', timezone: Europe/Paris}
steps:
  raw: {uses: read, with: {path: rows.csv}}
  out: {uses: write, in: raw, with: {path: '${out}/${scheduled_for}.csv'}}";
    client.write("nightly.yaml", pipeline);
    team.world.write("rows.csv", customers(10));
    let applied = client.millrace(&["apply", "nightly.yaml"]).ok();
    assert_eq!(
        format!("{}{}", applied.stdout, applied.stderr)
            .matches("2027-01-0")
            .count(),
        5,
        "{applied}"
    );
    let revision = |pipeline: &str| {
        team.api.post_yaml("pipelines", pipeline, None).is(200)["revision"].clone()
    };
    assert_eq!(
        [
            revision(pipeline),
            revision(&format!("{pipeline}\n# edited"))
        ],
        [1, 2]
    );
    assert_eq!(
        team.api.get("pipelines/nightly").is(200)["next"][0],
        "2027-01-01T02:00:00Z"
    );

    team.world.write("rows.csv", customers(20));
    team.postgres.set_clock("2027-01-01T02:00:01Z");
    assert_eq!(ticks(&team, "02:00"), ["02:00"]);
    let _executor = team.executor();
    assert_eq!(team.api.ended("last")["submitted_by"], "schedule");
    assert_eq!(
        team.world.read("out/2027-01-01T02:00:00Z.csv"),
        customers(20)
    );

    let by_name = team
        .api
        .post(
            "pipelines/nightly/runs",
            json!({"params": {"out": "by-hand"}}),
        )
        .is(201);
    team.api
        .check_ends(by_name["id"].as_str().unwrap(), "succeeded");
    assert!(team.world.path("by-hand").exists());
}

#[test]
fn editing_a_cron_line_or_resuming_fires_no_past_tick() {
    let team = team();
    apply(
        &team,
        "{cron: '0 12 * * *', catchup: all, overlap: allow}",
        "uses: noop",
    );
    team.postgres.set_clock("2027-01-01T05:30:00Z");
    apply(
        &team,
        "{cron: '0 * * * *', catchup: all, overlap: allow}",
        "uses: noop",
    );
    team.postgres.set_clock("2027-01-01T06:30:00Z");
    assert_eq!(ticks(&team, "06:00"), ["06:00"]);

    assert_eq!(
        team.api.post("pipelines/job/pause", json!({})).is(200)["next"],
        json!([])
    );
    team.postgres.set_clock("2027-01-01T09:30:00Z");
    team.api.post("pipelines/job/resume", json!({})).is(200);
    team.postgres.set_clock("2027-01-01T10:30:00Z");
    assert_eq!(ticks(&team, "10:00"), ["06:00", "10:00"]);

    let client = World::client_of(&team.server);
    client
        .millrace(&[
            "backfill",
            "job",
            "--from",
            "2027-01-01T05:00:00Z",
            "--to",
            "2027-01-01T08:00:00Z",
        ])
        .ok();
    assert_eq!(
        ticks(&team, "10:00"),
        ["05:00", "06:00", "07:00", "08:00", "10:00"]
    );
}

#[test]
fn a_tick_whose_run_has_been_removed_can_be_backfilled_again() {
    let team = team();
    apply(&team, "{cron: '0 * * * *'}", "uses: noop");
    team.api.post("pipelines/job/pause", json!({})).is(200);
    let span = json!({"from": "2026-12-31T05:00:00Z", "to": "2026-12-31T05:30:00Z"});
    let backfill = || {
        team.api
            .post("pipelines/job/backfill", span.clone())
            .is(200)["existing"]
            .clone()
    };
    assert_eq!([backfill(), backfill()], [0, 1]);
    team.api.post("runs/last/cancel", json!(null)).is(200);
    team.postgres.set_clock("2027-01-02T00:00:00Z");
    assert_eq!(
        team.api.post("gc", json!({"runs_seconds": 0})).is(200)["runs"],
        1
    );
    assert_eq!(backfill(), 0);
}

#[test]
fn by_default_only_the_latest_missed_tick_runs_and_none_while_a_run_is_going() {
    let team = team();
    apply(&team, "{cron: '0 * * * *'}", "uses: noop");
    team.postgres.set_clock("2027-01-01T03:30:00Z");
    assert_eq!(ticks(&team, "03:00"), ["03:00"]);

    // With no executor, that run is still going.
    team.postgres.set_clock("2027-01-01T04:30:00Z");
    assert_eq!(ticks(&team, "04:00"), ["03:00"]);
    assert_eq!(
        team.api.get("pipelines/job").is(200)["last_skip"],
        "2027-01-01T04:00:00Z: the run before was still going"
    );
}

#[test]
fn two_servers_and_a_restart_run_a_hundred_queued_ticks_once_each_and_one_at_a_time() {
    let mut team = team();
    let other = team.another_server();
    apply(
        &team,
        "{cron: '*/10 * * * *', overlap: queue, catchup: all}",
        "uses: noop, with: {tick: $scheduled_for}",
    );
    team.postgres.set_clock("2027-01-01T17:11:00Z");
    let _executor = team.executor_with(&format!("{},{}", team.server.url, other.url), |command| {
        command
    });
    let succeeded = || other.api().items("runs?state=succeeded&limit=200").len();
    wait_until("some runs", || succeeded() >= 10);
    team.restart_server();
    wait_until("all runs", || succeeded() >= 100);

    assert_eq!(
        team.postgres
            .query("select count(*), count(distinct scheduled_for) from millrace.runs"),
        "100|100"
    );
    let overlapping = "select count(*) from millrace.runs earlier, millrace.runs later join millrace.attempts on run_id = later.id
        where earlier.scheduled_for < later.scheduled_for and started_at < earlier.finished_at";
    assert_eq!(team.postgres.query(overlapping), "0");
}
