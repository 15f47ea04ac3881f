//! The `python` step, with a real interpreter.

mod caching;
mod calling;
mod faults;
mod models;
mod shipping;

use millrace_postgres::Cluster;

use crate::support::{Ran, World, customers, python};

const READ: &str = "
steps:
  raw: {uses: read, with: {path: rows.csv, label: churned, id: [id]}}";

/// A folder with rows.csv, and with this as features.py. Its Postgres stays up between runs.
fn project(features: &str) -> (World, Cluster) {
    let world = World::new().with_env("MILLRACE_PYTHON", python());
    world.write("rows.csv", customers(600));
    world.write("features.py", features);
    let postgres = world.postgres();
    (world, postgres)
}

/// A step that calls the function of its own name in features.py.
fn step(name: &str, input: &str) -> String {
    format!("\n  {name}: {{uses: python, in: {input}, with: {{function: 'features.py:{name}'}}}}")
}

/// The same without an input, as a whole pipeline. `more` are further options.
fn alone(name: &str, more: &str) -> String {
    format!("steps:\n  {name}: {{uses: python, with: {{function: 'features.py:{name}', {more}}}}}")
}

/// The metric `n` of the step `count`, and whether it came from the cache.
#[track_caller]
fn counted(run: &Ran) -> (f64, bool) {
    let is_cached = run.step("count")["cached"] == true;
    (run.metric("count", "n"), is_cached)
}
