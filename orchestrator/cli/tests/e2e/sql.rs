//! `sql`, `derive` and `expect`, as users run them.

use std::fs;

use expect_test::expect;
use serde_json::{Value, json};

use crate::support::{Process, Team, World, customers, repository, wait_until};

/// `launch` is the command that runs a file to its end.
fn check_the_example(world: &World, launch: &[&str]) {
    for file in ["pipeline.yaml", "rows.sql", "fetch.py"] {
        let source = repository().join("examples/nycflights").join(file);
        world.write(file, fs::read(source).unwrap());
    }
    world.python(&["fetch.py"]);
    let args = [launch, &["pipeline.yaml", "-p", "rounds=20", "--json"]].concat();
    let ran = world.millrace(&args).ok().run();
    let registered = world.millrace(&["model", "show", "late-arrivals@production", "--json"]);
    assert_eq!(registered.ok().json()["digest"], ran.step("ship")["digest"]);

    world
        .millrace(&["export", "last/rows", "--to", "rows.parquet"])
        .ok();
    world.write("compare.py", include_str!("sql.py"));
    world
        .python(&["compare.py", "rows.parquet"])
        .prints("327346 equal rows");
}

#[test]
fn five_raw_tables_become_a_registered_model_by_the_join_that_duckdb_makes() {
    let world = World::new();
    let _postgres = world.postgres();
    check_the_example(&world, &["run"]);
}

#[test]
fn they_do_so_on_a_server_too() {
    let team = Team::start(&["--executors", "1", "--lease", "60s"]);
    check_the_example(&World::client_of(&team.server), &["submit", "--wait"]);
}

#[test]
fn a_row_with_derived_columns_scores_the_same_in_all_three_ways() {
    let world = World::new();
    let _postgres = world.postgres();
    world.write("customers.csv", customers(1000));
    let pipeline = "
params: {adult: 30}
steps:
  raw: {uses: read, with: {path: customers.csv, label: churned, id: id}}
  more:
    uses: derive
    in: raw
    with: {columns: {per_year: spend / age, group: \"lower(city) || (age > $adult)\"}}
  train: {uses: linear, in: more}
  ship: {uses: register, in: train, with: {name: churn}}
  scores: {uses: predict, in: {model: train, data: raw}}
  out: {uses: write, in: scores, with: {path: predicted.jsonl}}
  rows: {uses: write, in: raw, with: {path: rows.jsonl}}";
    world.run(pipeline, &[]);
    world
        .millrace(&["export", "last/train", "--to", "churn.millrace"])
        .ok();
    let score = [
        "model",
        "score",
        "churn.millrace",
        "customers.csv",
        "--to",
        "scored.jsonl",
    ];
    world.millrace(&score).ok();
    let lines = |file| -> Vec<Value> {
        let text = world.read(file);
        text.lines().map(|line| line.parse().unwrap()).collect()
    };
    let predicted = lines("predicted.jsonl");
    assert_eq!(predicted.len(), 1000);
    assert_eq!(lines("scored.jsonl"), predicted);

    let server = world.server(&["--executors", "0"]);
    let answer = server
        .api()
        .post("models/churn/predict", json!({"rows": lines("rows.jsonl")}));
    assert_eq!(answer.is(200)["predictions"], json!(predicted));
}

#[test]
fn check_shows_a_mistake_in_sql_at_its_line_and_column() {
    let world = World::bare();
    world.write("customers.csv", customers(10));
    world.write("rows.sql", "\u{feff}select id,\r\n  citty\r\nfrom data");
    world.write(
        "wrong.yaml",
        "params: {least: 1}
steps:
  raw: {uses: read, with: {path: customers.csv, label: churned}}
  inline:
    uses: sql
    in: {people: raw}
    with:
      query: |
        select id from people
        where spend > $least and agee > 3
  filed: {uses: sql, in: raw, with: {file: rows.sql}}
  fewer: {uses: sql, in: raw, with: {query: 'select age, churned from data'}}
  more: {uses: derive, in: fewer, with: {columns: {twice: 2 * spend}}}
  leak: {uses: derive, in: raw, with: {columns: {hint: not churned}}}
  sound: {uses: expect, in: fewer, with: {unique: id, where: [age > 0, avg(aeg) > 1]}}
",
    );
    let checked = world.millrace(&["check", "wrong.yaml"]).exits(2);
    expect![[r#"
        error: there is no column `agee`
          --> wrong.yaml:10:34
           |
        10 |         where spend > $least and agee > 3
           |                                  ^^^^
           |
           = help: did you mean `age`?

        error: rows.sql, line 2, column 3: there is no column `citty`
          --> wrong.yaml:11:44
           |
        11 |   filed: {uses: sql, in: raw, with: {file: rows.sql}}
           |                                            ^^^^^^^^
           |
           = help: did you mean `city`?

        error: there is no column `spend`
          --> wrong.yaml:13:63
           |
        13 |   more: {uses: derive, in: fewer, with: {columns: {twice: 2 * spend}}}
           |                                                               ^^^^^
           |
           = help: the columns are `age`, `churned`

        error: `churned` is the label, so a feature made from it would give the answer away
          --> wrong.yaml:14:60
           |
        14 |   leak: {uses: derive, in: raw, with: {columns: {hint: not churned}}}
           |                                                            ^^^^^^^
           |
           = help: to change the label itself, use a `sql` step

        error: there is no column `id`
          --> wrong.yaml:15:51
           |
        15 |   sound: {uses: expect, in: fewer, with: {unique: id, where: [age > 0, avg(aeg) > 1]}}
           |                                                   ^^
           |
           = help: the columns are `age`, `churned`

        error: there is no column `aeg`
          --> wrong.yaml:15:76
           |
        15 |   sound: {uses: expect, in: fewer, with: {unique: id, where: [age > 0, avg(aeg) > 1]}}
           |                                                                            ^^^
           |
           = help: did you mean `age`?
    "#]]
    .assert_eq(&checked.stderr);
}

#[test]
fn a_broken_rule_stops_what_follows_and_a_changed_parameter_or_file_runs_the_query_again() {
    let world = World::new();
    let _postgres = world.postgres();
    world.write("customers.csv", customers(100));
    world.write("rows.sql", "select * from data where id < $below");
    let pipeline = "
params: {below: 50, unused: 1}
steps:
  raw: {uses: read, with: {path: customers.csv, id: id}}
  rows: {uses: sql, in: raw, with: {file: rows.sql}}
  sound: {uses: expect, in: rows, with: {where: id < 60}, retries: 3}
  out: {uses: write, in: sound, with: {path: out.csv}}";
    world.run(pipeline, &[]);
    assert_eq!(world.run(pipeline, &["-p", "unused=2"]).computed(), ["out"]);
    let written = world.read("out.csv");

    let stopped = world.try_run(pipeline, &["-p", "below=62"]).exits(1);
    let stopped = stopped.says("`id < 60`: 2 rows").run();
    assert_eq!(stopped.state("out"), "skipped");
    assert_eq!(stopped.step("sound")["attempts"], 1);
    assert_eq!(world.read("out.csv"), written);

    world.write(
        "rows.sql",
        "select * from data where id < $below and id > 40",
    );
    world.run(pipeline, &[]);
    assert_eq!(world.read("out.csv").lines().count(), 10);
}

const STORED_ROWS: &str = "select value, sin(value) as x from generate_series(1, 400000)";

#[test]
fn a_query_that_fails_late_or_finds_the_disk_full_leaves_no_table() {
    let world = World::new();
    let _postgres = world.postgres();
    let late = "select value * 23058430092137 as big from generate_series(1, 400001)";
    let pipeline = |query| format!("steps:\n  rows: {{uses: sql, with: {{query: '{query}'}}}}");
    let failed = world
        .try_run(&pipeline(late), &[])
        .exits(1)
        .says("over 63 bits");
    assert_eq!(failed.run().step("rows")["digest"], Value::Null);

    // No file may grow past this, as on a disk with no more room.
    world.write("full.yaml", pipeline(STORED_ROWS));
    let script = "trap '' XFSZ; ulimit -f 1000; exec \"$0\" run full.yaml --json";
    let mut shell = world.program("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_millrace")]);
    let failed = Process::spawn(&mut shell)
        .wait()
        .exits(1)
        .says("artifact store");
    assert_eq!(failed.run().step("rows")["digest"], Value::Null);
    world
        .millrace(&["export", "last/rows", "--to", "rows.csv"])
        .says("rows");
    assert!(!world.path("rows.csv").exists());

    assert_eq!(world.run(&pipeline(STORED_ROWS), &[]).computed(), ["rows"]);
}

#[test]
fn an_endless_query_can_be_cancelled() {
    let team = Team::start(&["--executors", "1"]);
    let query = "select count(*) from generate_series(1, 9000000000000) a, generate_series(1, 9) b \
                 where a.value % 7 = b.value";
    let id = team.api.submit(&format!(
        "steps:\n  rows: {{uses: sql, with: {{query: '{query}'}}}}"
    ));
    wait_until("the query to start", || {
        !team.api.attempts(&id, "rows").is_empty()
    });
    team.api
        .post(&format!("runs/{id}/cancel"), json!({}))
        .is(200);
    team.api.check_ends(&id, "cancelled");
}
