//! Which numbers a split sends left, in one form for every kind of split in both libraries.

use std::ops::Range;

use millrace_learn::gbdt::Rule;

/// Numbers up to the first bound go one way, and each bound that they pass changes the way.
pub(super) struct Decision {
    lowest_left: bool,
    /// Sorted and finite.
    bounds: Vec<f64>,
    nulls_left: bool,
}

/// One of our rules, which may send left what the library sends right.
pub(super) struct Restated {
    pub rule: Rule,
    pub is_mirrored: bool,
}

impl Decision {
    /// From a library's own test, which gets NaN for a null. Its answer may change only between one
    /// of the `cuts` and the next greater number.
    pub(super) fn of(mut cuts: Vec<f64>, goes_left: impl Fn(f64) -> bool) -> Self {
        cuts.retain(|cut| !cut.is_nan());
        for cut in &mut cuts {
            *cut = cut.clamp(f64::MIN, f64::MAX);
        }
        cuts.sort_by(f64::total_cmp);
        cuts.dedup();
        cuts.retain(|&cut| goes_left(cut) != goes_left(cut.next_up()));
        Self {
            lowest_left: goes_left(f64::MIN),
            bounds: cuts,
            nulls_left: goes_left(f64::NAN),
        }
    }

    /// Sends these numbers apart from the nulls, and all others with them.
    pub(super) fn apart(&self, mut numbers: Vec<f64>) -> Self {
        numbers.sort_by(f64::total_cmp);
        let cuts = numbers
            .iter()
            .flat_map(|&number| [number.next_down(), number]);
        Self::of(cuts.collect(), |value| {
            let next = numbers.get(numbers.partition_point(|&number| number < value));
            self.nulls_left != (next == Some(&value))
        })
    }

    /// Of the codes from 0 up to `count`, those that do not go where a null does.
    pub(super) fn codes_apart(&self, count: usize) -> Vec<Range<usize>> {
        let first_above = |bound: &f64| ((bound.floor() + 1.0) as usize).min(count);
        let ends = self.bounds.iter().map(first_above).chain([count]);
        let mut apart = Vec::new();
        let mut start = 0;
        let mut is_left = self.lowest_left;
        for end in ends {
            if is_left != self.nulls_left {
                apart.push(start..end);
            }
            start = end;
            is_left = !is_left;
        }
        apart
    }

    /// For a column of text, in which these sorted levels go apart from the nulls.
    pub(super) fn on_levels(&self, levels: Vec<u32>) -> Restated {
        Restated {
            rule: Rule::Levels(levels),
            is_mirrored: self.nulls_left,
        }
    }

    pub(super) fn on_numbers(self) -> Restated {
        let is_mirrored = !self.lowest_left;
        let nulls_left = self.nulls_left != is_mirrored;
        let bounds = self.bounds;
        let rule = match bounds[..] {
            [] if !nulls_left => Rule::Present,
            [threshold] => Rule::AtMost {
                threshold,
                nulls_left,
            },
            _ => Rule::Bands { bounds, nulls_left },
        };
        Restated { rule, is_mirrored }
    }
}
