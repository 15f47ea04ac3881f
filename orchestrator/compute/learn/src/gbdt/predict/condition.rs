//! A split's rule, ready to apply to one value.

use crate::{gbdt::Rule, math::floor_to_f32};

#[derive(Clone, Debug)]
pub(super) struct Condition {
    /// The index of its feature among those that the forest tests.
    pub source: usize,
    pub threshold: f64,
    pub narrow_threshold: f32,
    pub nulls_left: bool,
    /// A bit for each code that goes left, then a word of zeros for all later codes.
    levels: Vec<u32>,
    /// Those of [`Rule::Bands`], which take the place of the threshold.
    pub bounds: Option<Box<[f64]>>,
}

impl Condition {
    pub(super) fn new(source: usize, rule: &Rule) -> Self {
        let (threshold, nulls_left, levels) = match *rule {
            Rule::AtMost {
                threshold,
                nulls_left,
            } => (threshold, nulls_left, Vec::new()),
            Rule::Present => (f64::INFINITY, false, Vec::new()),
            Rule::Levels(ref codes) => (0.0, false, [bitset(codes), vec![0]].concat()),
            Rule::Bands { nulls_left, .. } => (0.0, nulls_left, Vec::new()),
        };
        let bounds = match rule {
            Rule::Bands { bounds, .. } => Some(bounds[..].into()),
            Rule::AtMost { .. } | Rule::Present | Rule::Levels(_) => None,
        };
        Self {
            source,
            threshold,
            narrow_threshold: floor_to_f32(threshold),
            nulls_left,
            levels,
            bounds,
        }
    }

    #[inline(always)]
    pub(super) fn sends_left(&self, value: f64) -> bool {
        match &self.bounds {
            None => value <= self.threshold || (self.nulls_left && value.is_nan()),
            Some(_) if value.is_nan() => self.nulls_left,
            Some(bounds) => bounds.partition_point(|&bound| bound < value) % 2 == 0,
        }
    }

    #[inline(always)]
    pub(super) fn has_level(&self, code: u32) -> bool {
        self.levels[(code as usize / 32).min(self.levels.len() - 1)] >> (code % 32) & 1 == 1
    }
}

/// Sorted codes as words of bits, lowest first.
pub(crate) fn bitset(codes: &[u32]) -> Vec<u32> {
    let mut words = vec![0; codes.last().map_or(1, |last| *last as usize / 32 + 1)];
    for &code in codes {
        words[code as usize / 32] |= 1 << (code % 32);
    }
    words
}
