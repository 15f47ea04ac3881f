//! Features as *planes* of one byte a row, so that one instruction tests dozens of rows.
//!
//! A number's plane has its rank among some thresholds. A category's has a bit for each of some
//! levels. A feature has as many planes as its thresholds or levels need.

use std::{collections::BTreeMap, iter::zip, ops::Range};

use super::values::Values;
use crate::{gbdt::Rule, math::floor_to_f32};

/// Bytes stay positive, since x86 compares only signed ones.
const THRESHOLDS_IN_PLANE: usize = i8::MAX as usize;
const LEVELS_IN_PLANE: usize = 7;

/// For `LANES` rows, which is a multiple of 32.
pub(super) type Plane<const LANES: usize> = [i8; LANES];

/// Holds for the rows whose byte, in the bits of `mask`, is greater than `floor`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Question {
    pub plane: u32,
    pub mask: i8,
    pub floor: i8,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Planes {
    /// By source, and by whether nulls go left.
    numbers: BTreeMap<(usize, bool), Thresholds>,
    categories: BTreeMap<usize, Levels>,
    count: usize,
}

#[derive(Clone, Debug, Default)]
struct Thresholds {
    first_plane: usize,
    sorted: Vec<f64>,
    /// The same for values in single precision.
    narrow: Vec<f32>,
}

#[derive(Clone, Debug, Default)]
struct Levels {
    planes: Range<usize>,
    /// By code, up to the last that is tested: its bit, counted over all the planes.
    bits: Vec<Option<u32>>,
}

impl Planes {
    /// For these rules, each with its source. None may be [`Rule::Bands`].
    pub(super) fn new<'a>(rules: impl Iterator<Item = (usize, &'a Rule)>) -> Self {
        let mut planes = Self::default();
        for (source, rule) in rules {
            if let Rule::Levels(codes) = rule {
                planes.categories.entry(source).or_default().add(codes);
            } else {
                let (threshold, nulls_left) = threshold_of(rule);
                let thresholds = planes.numbers.entry((source, nulls_left)).or_default();
                thresholds.sorted.push(threshold);
            }
        }
        for thresholds in planes.numbers.values_mut() {
            thresholds.sorted.sort_unstable_by(f64::total_cmp);
            thresholds.sorted.dedup();
            thresholds.sorted.shrink_to_fit();
            thresholds.narrow = thresholds
                .sorted
                .iter()
                .map(|&it| floor_to_f32(it))
                .collect();
            thresholds.first_plane = planes.count;
            planes.count += thresholds.sorted.len().div_ceil(THRESHOLDS_IN_PLANE);
        }
        for levels in planes.categories.values_mut() {
            let first = planes.count;
            planes.count += levels.number_bits().div_ceil(LEVELS_IN_PLANE);
            levels.planes = first..planes.count;
        }
        planes
    }

    pub(super) fn len(&self) -> usize {
        self.count
    }

    /// Adds questions for one of the rules. If any holds for a row, then a rule on levels sends it
    /// left, and any other sends it right.
    pub(super) fn ask(&self, source: usize, rule: &Rule, questions: &mut Vec<Question>) {
        let Rule::Levels(codes) = rule else {
            let (threshold, nulls_left) = threshold_of(rule);
            let thresholds = &self.numbers[&(source, nulls_left)];
            let rank = thresholds.sorted.partition_point(|&it| it < threshold);
            return questions.push(Question {
                plane: (thresholds.first_plane + rank / THRESHOLDS_IN_PLANE) as u32,
                mask: i8::MAX,
                floor: (rank % THRESHOLDS_IN_PLANE) as i8,
            });
        };
        let levels = &self.categories[&source];
        let places = Vec::from_iter(codes.iter().filter_map(|&code| levels.place(code)));
        for in_plane in places.chunk_by(|a, b| a.0 == b.0) {
            questions.push(Question {
                plane: in_plane[0].0 as u32,
                mask: in_plane.iter().fold(0, |mask, (_, bit)| mask | bit),
                floor: 0,
            });
        }
    }

    /// Fills every plane for some of a tile's rows. There are at most `LANES`.
    #[inline(always)]
    pub(super) fn fill<const LANES: usize>(
        &self,
        values: &[Values<'_>],
        rows: Range<usize>,
        planes: &mut [Plane<LANES>],
    ) {
        for (&(source, nulls_left), thresholds) in &self.numbers {
            let planes = &mut planes[thresholds.first_plane..];
            match values[source] {
                Values::F32(all) => {
                    rank(&all[rows.clone()], &thresholds.narrow, nulls_left, planes)
                }
                Values::F64(all) => {
                    rank(&all[rows.clone()], &thresholds.sorted, nulls_left, planes)
                }
                Values::Codes(_) => unreachable!("a threshold is for numbers"),
            }
        }
        for (&source, levels) in &self.categories {
            let Values::Codes(codes) = values[source] else {
                unreachable!("levels are those of a category");
            };
            planes[levels.planes.clone()].fill([0; LANES]);
            for (lane, &code) in codes[rows.clone()].iter().enumerate() {
                if let Some((plane, bit)) = levels.place(code) {
                    planes[plane][lane] = bit;
                }
            }
        }
    }
}

impl Levels {
    fn add(&mut self, codes: &[u32]) {
        let needed = codes.last().map_or(0, |&last| last as usize + 1);
        self.bits.resize(self.bits.len().max(needed), None);
        for &code in codes {
            self.bits[code as usize] = Some(0);
        }
    }

    /// Returns how many there are.
    fn number_bits(&mut self) -> usize {
        let tested = self.bits.iter_mut().flatten();
        zip(tested, 0..).map(|(bit, number)| *bit = number).count()
    }

    /// A level's plane, and its bit there.
    #[inline(always)]
    fn place(&self, code: u32) -> Option<(usize, i8)> {
        let bit = (*self.bits.get(code as usize)?)? as usize;
        let plane = self.planes.start + bit / LEVELS_IN_PLANE;
        Some((plane, 1 << (bit % LEVELS_IN_PLANE)))
    }
}

/// With whether nulls go left.
fn threshold_of(rule: &Rule) -> (f64, bool) {
    match *rule {
        Rule::AtMost {
            threshold,
            nulls_left,
        } => (threshold, nulls_left),
        Rule::Present => (f64::INFINITY, false),
        Rule::Levels(_) | Rule::Bands { .. } => unreachable!("the rule has no threshold"),
    }
}

/// Counts the thresholds below each value. A null is below them all, or else above.
#[inline(always)]
fn rank<T: Copy + Default + PartialOrd, const LANES: usize>(
    values: &[T],
    thresholds: &[T],
    nulls_left: bool,
    planes: &mut [Plane<LANES>],
) {
    /// Values and counts for so many rows fit the vector registers.
    const RUN: usize = 32;
    let of_null = if nulls_left { 0 } else { i32::from(i8::MAX) };
    for (thresholds, plane) in zip(thresholds.chunks(THRESHOLDS_IN_PLANE), planes) {
        for (values, ranks) in zip(values.chunks(RUN), plane.as_chunks_mut::<RUN>().0) {
            let mut run = [T::default(); RUN];
            match values.first_chunk() {
                Some(whole) => run = *whole,
                None => run[..values.len()].copy_from_slice(values),
            }
            let mut counts = [0; RUN];
            for (count, value) in zip(&mut counts, &run) {
                *count = of_null * i32::from(value.partial_cmp(value).is_none());
            }
            for threshold in thresholds {
                for (count, value) in zip(&mut counts, &run) {
                    *count += i32::from(value > threshold);
                }
            }
            for (rank, count) in zip(ranks, counts) {
                *rank = count as i8;
            }
        }
    }
}
