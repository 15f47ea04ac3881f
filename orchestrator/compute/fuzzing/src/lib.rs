//! What the fuzzer calls, and the inputs that it starts from.
//!
//! `scripts/fuzz` runs these targets through the shims in `fuzz/`. They live in the workspace so
//! that they are linted and tested without libFuzzer.

mod gang;
mod models;
mod tables;
mod target;

pub use self::{
    gang::GANG,
    models::MODEL,
    tables::{CSV, LIBSVM},
    target::Target,
};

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
