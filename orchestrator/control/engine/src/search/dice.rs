use millrace_contract::Digest;

/// Random numbers that are hashes of a search's seed, a wave and a count.
pub(super) struct Dice {
    seed: u32,
    wave: usize,
    throws: u64,
}

impl Dice {
    pub(super) fn new(seed: u32, wave: usize) -> Self {
        Self {
            seed,
            wave,
            throws: 0,
        }
    }

    /// At least 0 and below 1.
    pub(super) fn uniform(&mut self) -> f64 {
        self.throws += 1;
        let words = [self.seed.into(), self.wave as u64, self.throws].map(u64::to_le_bytes);
        let hash = Digest::of(words.as_flattened());
        let bits = u64::from_le_bytes(std::array::from_fn(|byte| hash.as_bytes()[byte]));
        (bits >> 11) as f64 / (1u64 << 53) as f64
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        (self.uniform() * bound as f64) as usize
    }
}
