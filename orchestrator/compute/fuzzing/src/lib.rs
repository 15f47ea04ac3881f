//! What the fuzzer calls, and the inputs that it starts from. `scripts/fuzz` runs it through the shims in `fuzz/`.
//!
//! The targets live in the workspace so that they are linted and tested without libFuzzer.

// These two are compiled from their source, because their crate would bring wasmtime into the fuzzer's build.
#[allow(dead_code)]
#[path = "../../builtins/src/bundle.rs"]
mod bundle;
#[allow(dead_code)]
#[path = "../../builtins/src/model.rs"]
mod model;

mod gang;
mod memory;
mod models;
mod tables;

use std::{env, fs, path::Path};

use millrace_contract::{Failure, FailureKind};

pub use self::{
    gang::GANG,
    models::MODEL,
    tables::{CSV, LIBSVM},
};

pub struct Target {
    /// May accept or refuse any bytes. It panics if what it accepted turns out unsound.
    parse: fn(&[u8]) -> Result<(), Failure>,
    /// Inputs that `parse` accepts.
    seeds: fn() -> Vec<Vec<u8>>,
}

impl Target {
    pub fn run(&self, input: &[u8]) {
        if let Err(failure) = (self.parse)(input) {
            let blames_input =
                matches!(failure.kind, FailureKind::BadInput | FailureKind::RankLost);
            assert!(blames_input, "{failure:?}");
        }
    }

    /// Writes the seeds into the folder that `MILLRACE_FUZZ_CORPUS` names, if it names one.
    pub fn sow(&self) {
        let Some(corpus) = env::var_os("MILLRACE_FUZZ_CORPUS") else {
            return;
        };
        for (number, seed) in (self.seeds)().into_iter().enumerate() {
            fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed)
                .expect("the corpus is writable");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_seed_is_accepted_and_survives_being_cut_or_changed() {
        for target in [CSV, GANG, LIBSVM, MODEL] {
            for seed in (target.seeds)() {
                assert_eq!(
                    (target.parse)(&seed),
                    Ok(()),
                    "{}",
                    String::from_utf8_lossy(&seed)
                );
                for at in (0..seed.len()).step_by(1 + seed.len() / 40) {
                    target.run(&seed[..at]);
                    target.run(&[&seed[..at], &[seed[at] ^ 1], &seed[at + 1..]].concat());
                }
            }
        }
    }
}
