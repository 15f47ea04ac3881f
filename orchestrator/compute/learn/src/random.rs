//! Randomness as a pure function of a seed and an index, so that no result depends on who draws it,
//! or when.

/// One stream of random numbers, which can be read in any order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stream(u64);

/// Keeps the streams of one seed apart.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    BinSample = 1,
    Rounding,
    Bagging,
    Features,
    Shuffle,
    Cuts,
}

impl Stream {
    pub(crate) fn new(seed: i64, purpose: Purpose) -> Self {
        Self(Self(seed as u64).bits(purpose as usize))
    }

    /// An independent stream for a tree, a node or an epoch.
    pub(crate) fn branch(self, index: usize) -> Self {
        Self(self.bits(index))
    }

    /// SplitMix64's output at `index`.
    #[inline(always)]
    pub(crate) fn bits(self, index: usize) -> u64 {
        millrace_sdk::splitmix64(self.0, index as u64)
    }

    /// Weaker bits from 32-bit arithmetic, which vectorises.
    #[inline(always)]
    pub(crate) fn noise(self, index: u32) -> u32 {
        let x = index.wrapping_mul(0x9e37_79b9).wrapping_add(self.0 as u32);
        let x = (x ^ (x >> 16)).wrapping_mul(0x85eb_ca6b);
        let x = (x ^ (x >> 13)).wrapping_mul(0xc2b2_ae35);
        x ^ (x >> 16)
    }

    /// One of the numbers below `count`, or 0 if there is none.
    #[inline(always)]
    pub(crate) fn below(self, index: usize, count: usize) -> usize {
        ((u128::from(self.bits(index)) * count as u128) >> 64) as usize
    }

    /// Uniform in [0, 1).
    #[inline(always)]
    pub(crate) fn uniform(self, index: usize) -> f64 {
        (self.bits(index) >> 11) as f64 / (1u64 << 53) as f64
    }
}
