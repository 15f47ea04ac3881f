use std::{env, fs, path::Path};

use millrace_contract::{Failure, FailureKind};

pub struct Target {
    /// May accept or refuse any bytes. It panics if what it accepted turns out unsound.
    pub(crate) parse: fn(&[u8]) -> Result<(), Failure>,
    /// Inputs that `parse` accepts.
    pub(crate) seeds: fn() -> Vec<Vec<u8>>,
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
    pub fn write_seeds(&self) {
        let Some(corpus) = env::var_os("MILLRACE_FUZZ_CORPUS") else {
            return;
        };
        for (number, seed) in (self.seeds)().into_iter().enumerate() {
            fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed)
                .expect("the corpus is writable");
        }
    }
}
