//! What each release stored, as `scripts/freeze` kept it in `tests/released/`, opened by this
//! build.
//!
//! Other tests read what the same build wrote, so they pass when a writer and its reader change
//! together.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::support::{Api, Postgres, Process, World, repository, wait_until};

#[test]
fn what_a_release_stored_still_opens() {
    for release in releases() {
        let (postgres, world) = restore(&release);
        let server = world.server(&["--no-retention", "--data-root", "."]);
        let token = world.read("token").trim().to_owned();
        let api = Api::new(&server.url, &token);
        let world = world
            .with_env("MILLRACE_SERVER", &server.url)
            .with_env("MILLRACE_TOKEN", token);
        let [succeeded, failed, unfinished] = [1, 2, 3].map(|number| {
            postgres.query(&format!(
                "select id from millrace.runs where number = {number}"
            ))
        });

        for (path, then) in world
            .read("answers.txt")
            .lines()
            .map(|line| line.split_once(' ').unwrap())
        {
            let now = match path.split('/').collect::<Vec<_>>()[..] {
                ["runs", id, "events"] => api.events(id, None).into(),
                _ => api.get(path).is(200),
            };
            check_only_grew(path, &serde_json::from_str(then).unwrap(), &now);
        }
        world
            .millrace(&["runs"])
            .ok()
            .prints(&succeeded[..8])
            .prints(&failed[..8])
            .prints(&unfinished[..8]);
        world
            .millrace(&["schedule", "list"])
            .ok()
            .prints("0 3 29 2 *")
            .prints("Europe/Paris");

        world
            .millrace(&["export", &format!("{succeeded}/raw"), "--to", "raw.csv"])
            .ok();
        check_same_table(&world.read("rows.csv"), &world.read("raw.csv"));
        world
            .millrace(&[
                "model",
                "score",
                "churn@production",
                "rows.csv",
                "--to",
                "scores.csv",
            ])
            .ok();
        check_same_table(&world.read("linear.csv"), &world.read("scores.csv"));

        // It failed for want of rows.csv, which this data root has.
        world.millrace(&["retry", &failed, "--wait"]).ok();
        check_same_table(&world.read("linear.csv"), &world.read("nightly.csv"));
        api.check_ends(&unfinished, "succeeded");
        // Trains on the release's encoded table, with the recipe and plugins that it names.
        world
            .millrace(&["retry", &succeeded, "--from", "linear", "--wait"])
            .ok();
    }
}

#[test]
fn a_command_in_a_released_plan_still_needs_an_executor_that_allows_it() {
    let (postgres, world) = restore(&releases()[0]);
    // The sample has no `exec`, so the step that its unfinished run waits for becomes one.
    let unfinished = postgres.query("select id from millrace.runs where number = 3");
    postgres.query(&format!(
        r#"update millrace.run_specs
           set spec = replace(spec::text, '{{"builtin":"read"}}', '{{"builtin":"exec"}}')::json
           where run_id = '{unfinished}'"#
    ));
    let server = world.server(&["--no-retention", "--data-root", "."]);
    let api = Api::new(&server.url, world.read("token").trim());
    wait_until("the step to wait for --allow-exec", || {
        let run = api.get(&format!("runs/{unfinished}")).is(200);
        run["steps"]["raw"]["reason"] == "needs an executor started with --allow-exec"
    });
}

#[test]
fn a_released_model_file_gives_the_same_scores() {
    for release in releases() {
        let world = copy_of(&release);
        for model in ["gbdt", "linear"] {
            world
                .millrace(&[
                    "model",
                    "score",
                    &format!("{model}.millrace"),
                    "rows.csv",
                    "--to",
                    "scores.csv",
                ])
                .ok();
            check_same_table(
                &world.read(&format!("{model}.csv")),
                &world.read("scores.csv"),
            );
        }
    }
}

#[test]
fn a_released_migration_is_never_edited() {
    let applied = "select format('%s  %s_%s.sql', encode(checksum, 'hex'), to_char(version, 'FM0000'), \
                   replace(description, ' ', '_')) from millrace._sqlx_migrations";
    for release in releases() {
        let (postgres, world) = restore(&release);
        let checksums = world.write("checksums", postgres.query(applied));
        let mut check = world.program("sha384sum");
        check
            .args(["--check", "--strict"])
            .arg(checksums)
            .current_dir(repository().join("migrations"));
        let checked = Process::spawn(&mut check).wait();
        assert!(
            checked.code == 0,
            "undo the edit, and add a migration instead: {checked}"
        );
    }
}

#[test]
fn a_database_from_a_newer_release_is_refused() {
    let (postgres, world) = restore(&releases()[0]);
    postgres.query("update millrace._sqlx_migrations set version = 9000 where version = 1");
    for command in [&["runs"][..], &["server", "--listen", "127.0.0.1:0"]] {
        world
            .millrace(command)
            .exits(1)
            .says("schema version 9000, from a newer millrace");
    }
}

#[test]
fn the_migrated_schema_takes_every_state_role_and_level_and_nothing_else() {
    let (postgres, world) = restore(&releases()[0]);
    world.millrace(&["runs"]).ok();
    postgres.query(
        "create function accepts(statement text) returns boolean language plpgsql as $$
         begin execute statement; return true;
         exception when check_violation then return false; end $$",
    );

    // The OpenAPI document lists the variants of each Rust type.
    let document: Value = serde_json::from_str(millrace_server::openapi()).unwrap();
    for (rust_type, statement) in [
        ("RunState", "update millrace.runs set state = %L"),
        ("Role", "update millrace.tokens set role = %L"),
        (
            "Level",
            "insert into millrace.log_chunks
             values (gen_random_uuid(), 1, 1, 'a', 0, 1, -1, now(), left(%L, 1), 'a line')",
        ),
    ] {
        let accepts = |value: &str| {
            postgres.query(&format!(
                "select accepts(format($${statement}$$, '{value}'))"
            )) == "t"
        };
        let variants = &document["components"]["schemas"][rust_type]["enum"];
        for variant in variants.as_array().unwrap() {
            assert!(accepts(variant.as_str().unwrap()), "{rust_type}: {variant}");
        }
        assert!(!accepts("nonsense"), "{rust_type}");
    }
}

pub(crate) fn releases() -> Vec<PathBuf> {
    let entries = fs::read_dir(repository().join("orchestrator/cli/tests/released")).unwrap();
    let folders: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
        .collect();
    assert!(
        !folders.is_empty(),
        "no release has been frozen; run scripts/freeze"
    );
    folders
}

fn copy_of(release: &Path) -> World {
    eprintln!("opening {}", release.display());
    let world = World::bare();
    Process::spawn(
        world
            .program("cp")
            .arg("-r")
            .arg(release.join("."))
            .arg("."),
    )
    .wait()
    .ok();
    world
}

/// The clock is put back to when the sample was made, so that it never ages.
pub(crate) fn restore(release: &Path) -> (Postgres, World) {
    let postgres = Postgres::start();
    let world = copy_of(release);
    postgres.query(&format!(
        "\\include '{}'",
        world.path("database.sql").display()
    ));
    postgres.set_clock(&postgres.query("select max(created_at) from millrace.runs"));
    let store = world.path("store");
    let world = world
        .with_env("MILLRACE_DATABASE_URL", postgres.url())
        .with_env("MILLRACE_STORE", store);
    (postgres, world)
}

/// Objects may have gained fields. A stored field that is no longer read shows here as its default.
fn check_only_grew(place: &str, then: &Value, now: &Value) {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => {
            for (name, value) in then {
                let Some(found) = now.get(name) else {
                    panic!("{place} has lost `{name}`")
                };
                check_only_grew(&format!("{place}.{name}"), value, found);
            }
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            for (index, (then, now)) in then.iter().zip(now).enumerate() {
                check_only_grew(&format!("{place}[{index}]"), then, now);
            }
        }
        _ => assert!(then == now, "{place} was {then}, and is now {now}"),
    }
}

/// Compares CSV without quoted cells. Numbers may differ by 1e-6.
#[track_caller]
fn check_same_table(then: &str, now: &str) {
    let is_same = |(then, now): (&str, &str)| match (then.parse::<f64>(), now.parse::<f64>()) {
        (Ok(then), Ok(now)) => (then - now).abs() <= 1e-6,
        _ => then == now,
    };
    assert_eq!(then.lines().count(), now.lines().count());
    for (then, now) in then.lines().zip(now.lines()) {
        let is_as_wide = then.split(',').count() == now.split(',').count();
        assert!(
            is_as_wide && then.split(',').zip(now.split(',')).all(is_same),
            "`{then}` is now `{now}`"
        );
    }
}
