//! Two databases with one store: neither's retention takes what the other refers to.

use std::ffi::OsString;

use serde_json::Value;

use crate::support::{Minio, Postgres, Process, World, customers, wait_until};

const TRAINING: &str = "steps:
  raw: {uses: read, with: {path: rows.csv, label: churned, id: id}}
  filled: {uses: impute, in: raw, with: {columns: [age]}}
  train: {uses: gbdt, in: filled, with: {objective: binary, num_iterations: 3}}";

const PUBLISH: &str = "\n  publish: {uses: register, in: train, with: {name: churn}}";

fn user_of(store: impl Into<OsString>) -> World {
    let world = World::new().with_env("MILLRACE_STORE", store);
    world.write("rows.csv", customers(200));
    world
}

/// Keeps nothing that it need not.
fn collect(world: &World, args: &[&str]) -> Value {
    world
        .millrace(
            &[
                &["gc", "--keep-artifacts", "0", "--grace", "0", "--json"],
                args,
            ]
            .concat(),
        )
        .ok()
        .json()
}

/// Waits until the objects are old enough to be judged, and gives the claim that kept some.
fn collect_until_claimed(world: &World) -> Value {
    let mut claim = Value::Null;
    wait_until("a claim to keep something", || {
        claim = collect(world, &[])["claimed"][0].clone();
        !claim.is_null()
    });
    claim
}

#[track_caller]
fn check_scores(world: &World, model: &str) {
    world
        .millrace(&["model", "score", model, "rows.csv", "--to", "scores.csv"])
        .ok();
}

fn check_sharing(ours: &World, theirs: &World) {
    ours.run(&format!("{TRAINING}{PUBLISH}"), &[]);
    let claim = collect_until_claimed(theirs);
    check_scores(ours, "churn");
    assert_eq!(ours.run(TRAINING, &[]).computed(), [""; 0]);

    // They had only looked, so they hold nothing up.
    let collected = collect(ours, &[]);
    assert!(
        collected["objects"] != 0 && collected["claimed"].is_null(),
        "{collected}"
    );

    // They make the very same model, and then have no more use for it.
    theirs.run(TRAINING, &[]);
    collect(theirs, &[]);
    check_scores(ours, "churn");

    // Once both have said what they need, the rest goes.
    wait_until("the tables to go", || {
        [collect(ours, &[]), collect(theirs, &[])]
            .iter()
            .any(|collected| collected["objects"] != 0)
    });
    check_scores(ours, "churn");

    let id = claim["id"].as_str().unwrap();
    ours.millrace(&["gc", "--forget", id])
        .exits(1)
        .says("this database's own");
    theirs.millrace(&["gc", "--forget", "../store"]).exits(2);
    assert_ne!(collect(theirs, &["--forget", id])["objects"], 0);
}

#[test]
fn a_folder_keeps_what_either_database_needs() {
    let store = tempfile::tempdir().unwrap();
    check_sharing(&user_of(store.path()), &user_of(store.path()));
}

#[test]
fn a_bucket_keeps_what_either_database_needs() {
    let minio = Minio::start();
    let user = || Minio::known_to(user_of("s3://lake/millrace"), minio.port);
    check_sharing(&user(), &user());
}

#[test]
fn a_server_on_a_copy_of_the_database_spares_what_the_original_has_registered_since() {
    let postgres = Postgres::start();
    let store = tempfile::tempdir().unwrap();
    let database = |name: &str| {
        let url = postgres.url().replace("/postgres?", &format!("/{name}?"));
        let world =
            World::bare().with_env("MILLRACE_DATABASE_URL", url.replace("millrace@", "plain@"));
        world.with_env("MILLRACE_STORE", store.path())
    };
    postgres.query("create role plain login");
    postgres.query("create database original owner plain");
    let original = database("original");
    let copy = database("staging");
    original.write("rows.csv", customers(200));
    original.run("steps: {only: {uses: noop}}", &[]);
    postgres.query("create database staging template original owner plain");
    original.run(&format!("{TRAINING}{PUBLISH}"), &[]);

    let server = copy.server(&[]);
    let claim = collect_until_claimed(&World::client_of(&server));
    assert_eq!(claim["holder"], "the database `original`");
    check_scores(&original, "churn");
}

#[test]
fn a_copy_of_a_home_is_another_database() {
    let store = tempfile::tempdir().unwrap();
    let original = user_of(store.path());
    original.run("steps: {only: {uses: noop}}", &[]);
    wait_until("Postgres to stop", || original.postgres_pid().is_none());
    let copy = World::bare().with_env("MILLRACE_STORE", store.path());
    Process::spawn(
        copy.program("cp")
            .arg("-a")
            .arg(original.home().join("postgres"))
            .arg(copy.home()),
    )
    .wait()
    .ok();

    original.run(&format!("{TRAINING}{PUBLISH}"), &[]);
    collect_until_claimed(&copy);
    check_scores(&original, "churn");
}

#[test]
fn what_a_release_stored_is_kept_from_a_database_that_comes_later() {
    let (_postgres, owner) = crate::released::restore(&crate::released::releases()[0]);
    let stranger = user_of(owner.path("store"));
    stranger.run(TRAINING, &[]);
    assert_eq!(collect_until_claimed(&stranger)["id"], "earlier");
    check_scores(&owner, "churn@production");

    // With its own claim in place, the owner is safe without the other one.
    owner.millrace(&["gc"]).ok();
    collect(&stranger, &["--forget", "earlier"]);
    check_scores(&owner, "churn@production");
}

#[test]
fn a_database_that_is_upgraded_goes_on_freeing_its_store() {
    let (_postgres, world) = crate::released::restore(&crate::released::releases()[0]);
    collect_until_claimed(&world);
    world
        .millrace(&["gc", "--keep-artifacts", "0", "--grace", "0"])
        .ok()
        .prints("millrace gc --forget earlier");
    let collected = collect(&world, &["--forget", "earlier"]);
    assert!(
        collected["objects"] != 0 && collected["claimed"].is_null(),
        "{collected}"
    );
    check_scores(&world, "churn@production");
}

#[test]
fn a_claim_that_cannot_be_read_stops_the_collection() {
    let world = user_of("store");
    world.run(TRAINING, &[]);
    world.write("store/claims/0123456789ab", "millrace claim 2\n");
    world
        .millrace(&["gc", "--keep-artifacts", "0", "--grace", "0"])
        .exits(1)
        .says("claims/0123456789ab");
    world
        .millrace(&["export", "last/train", "--to", "m.millrace"])
        .ok();
}
