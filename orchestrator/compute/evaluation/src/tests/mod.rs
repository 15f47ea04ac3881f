mod coverage;
mod figures;
mod slices;
mod thresholds;

use millrace_learn::LabelGain;
use millrace_sdk::splitmix64;

use crate::{Block, Scored, Tally, Task};

const BINARY: Task = Task::Binary {
    threshold: 0.5,
    costs: None,
};

const VALUES: Task = Task::Values {
    variance_power: None,
};

fn ranking(at: usize) -> Task {
    let gain = LabelGain::default();
    Task::Ranking { at, gain }
}

fn block(labels: &[f64], predictions: &[f64]) -> Block {
    Block {
        labels: labels.to_vec(),
        predictions: predictions.to_vec(),
        ..Block::default()
    }
}

fn weighted(block: Block, weights: &[f64]) -> Block {
    Block {
        weights: Some(weights.to_vec()),
        ..block
    }
}

fn scored(task: &Task, block: &Block) -> Scored {
    let mut tally = Tally::new(task.clone(), block.labels.len());
    tally.add(block).unwrap();
    tally.finish()
}

/// Seeded random numbers.
struct Dice {
    seed: u64,
    throws: u64,
}

impl Dice {
    fn new(seed: u64) -> Self {
        let seed = splitmix64(seed, 0);
        Self { seed, throws: 0 }
    }

    /// From 0 to 1.
    fn share(&mut self) -> f64 {
        self.throws += 1;
        (splitmix64(self.seed, self.throws) >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.share()).ln()).sqrt();
        radius * (std::f64::consts::TAU * self.share()).cos()
    }
}
