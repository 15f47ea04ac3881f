//! A model that replaces itself each night, unattended.

use std::fs;

use crate::support::{Process, World, repository};

const NIGHTLY: &str = "
params: {drop: [conditions]}
steps:
  raw: {uses: read, with: {path: window.csv, label: late, drop: $drop}}
  split: {uses: split, in: raw, with: {fraction: 0.15, test: 0.15, group: date}}
  train: {uses: gbdt, in: split, with: {objective: binary, num_leaves: 7, early_stopping_rounds: 10}}
  report: {uses: evaluate, in: {model: train, data: split}}
  gate: {uses: gate, in: report, with: {baseline: flights@production, max_drop: 0.01}}
  publish: {uses: register, in: gate, with: {name: flights, alias: production}}";

const WINDOW_DAYS: usize = 120;
const NIGHTS: usize = 30;

#[test]
fn thirty_retrains_on_a_rolling_window_publish_and_a_crippled_one_does_not() {
    let world = World::new();
    let _postgres = world.postgres();
    fs::copy(
        repository().join("examples/flights/flights.csv.gz"),
        world.path("flights.csv.gz"),
    )
    .unwrap();
    Process::spawn(world.program("gunzip").arg("flights.csv.gz"))
        .wait()
        .ok();
    let flights = world.read("flights.csv");
    let (header, rows) = flights.split_once('\n').unwrap();
    let rows: Vec<&str> = rows.lines().collect();
    let days: Vec<&[&str]> = rows
        .chunk_by(|a, b| a.split(',').nth(1) == b.split(',').nth(1))
        .collect();
    assert_eq!(days.len(), 365);

    for window in days.windows(WINDOW_DAYS).take(NIGHTS) {
        world.write(
            "window.csv",
            format!("{header}\n{}", window.concat().join("\n")),
        );
        world.run(NIGHTLY, &[]);
    }
    world
        .try_run(NIGHTLY, &["-p", "drop=[conditions, dep_delay]"])
        .exits(3)
        .says("no column `dep_delay`");

    // The same again, where the baseline can still score: the column is in the table, but the
    // trainer ignores it.
    let blinded = NIGHTLY
        .replace("in: split, with: {objective", "in: blind, with: {objective")
        .replace("  train:", "  blind: {uses: hash, in: split, with: {columns: [dep_delay], n_features: 1, alternate_sign: false}}\n  train:");
    world.try_run(&blinded, &[]).exits(3).says("worse than");
    assert_eq!(
        world
            .millrace(&["model", "show", "flights@production", "--json"])
            .ok()
            .json()["version"],
        NIGHTS
    );
}
