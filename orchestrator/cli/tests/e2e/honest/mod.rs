//! No figure that decides anything comes from rows that the model learnt from or was chosen on.

mod auto;
mod choosing;
mod commands;
mod continuing;
mod folds;
mod gates;
mod labels;
mod nightly;
mod property;
mod searching;
mod seen;

use millrace_contract::Digest;

use crate::support::{Ran, World};

/// Seeded random numbers.
struct Dice {
    seed: u64,
    throws: u64,
}

impl Dice {
    fn new(seed: u64) -> Self {
        Self { seed, throws: 0 }
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.throws += 1;
        let noise = Digest::of(&[self.seed.to_le_bytes(), self.throws.to_le_bytes()].concat());
        u64::from_le_bytes(*noise.as_bytes().first_chunk().unwrap()) % bound
    }

    /// From 0 to 1.
    fn share(&mut self) -> f64 {
        self.below(100_000) as f64 / 100_000.0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }
}

/// Rows for [`table`], whose label nothing predicts.
fn coin_flips(seed: u64, rows: usize) -> Vec<String> {
    labelled(seed, rows, |_, dice| dice.below(2).to_string())
}

/// Rows for [`table`], whose label `a` predicts with an AUC of about 0.83.
fn noisy(seed: u64, rows: usize) -> Vec<String> {
    labelled(seed, rows, |a, dice| u8::from(dice.share() < a).to_string())
}

/// Rows for [`table`], with a label made from the first column.
fn labelled(seed: u64, rows: usize, label: impl Fn(f64, &mut Dice) -> String) -> Vec<String> {
    let mut dice = Dice::new(seed);
    let row = |_| {
        let [a, b, c] = [(); 3].map(|()| dice.share());
        format!("{a},{b},{c},{}", label(a, &mut dice))
    };
    (0..rows).map(row).collect()
}

fn table(rows: &[String]) -> String {
    format!("a,b,c,y\n{}\n", rows.join("\n"))
}

/// A world whose rows.csv has these rows. Its Postgres stays up between runs.
fn world_with(rows: &[String]) -> (World, millrace_postgres::Cluster) {
    let world = World::new();
    world.write("rows.csv", table(rows));
    let postgres = world.postgres();
    (world, postgres)
}

/// Trees that learn their rows by heart.
const MEMORISE: &str =
    "objective: binary, num_iterations: 40, learning_rate: 0.3, min_data_in_leaf: 2";

#[track_caller]
fn count(run: &Ran, step: &str, of: &str, name: &str) -> u64 {
    let Some(count) = run.step(step)[of][name].as_u64() else {
        panic!("no {of}.{name} in {:#}", run.step(step))
    };
    count
}

/// Fails unless the AUC is within four standard errors of 0.5, for so many independent rows.
#[track_caller]
fn check_is_chance(auc: f64, rows: u64, context: &str) {
    let error = (1.0 / (3.0 * rows as f64)).sqrt();
    assert!(
        (auc - 0.5).abs() < 4.0 * error,
        "an AUC of {auc} on {rows} rows of coin flips: {context}"
    );
}
