//! Splits at a threshold. Nulls are tried on either side.

use std::iter::zip;

use super::{
    quantize::Sums,
    split::{Candidate, Cut, Search},
};

/// Running sums over a feature's bins that are not empty, and the gain of cutting after each.
#[derive(Default)]
pub(super) struct Scan {
    /// How much of each vector is in use.
    count: usize,
    bins: Vec<u16>,
    gradients: Vec<f64>,
    hessians: Vec<f64>,
    gains: Vec<f64>,
    /// The sums up to each bin, empty or not.
    running: Vec<Sums>,
}

impl Scan {
    /// With `has_nulls`, the last of `cells` is theirs.
    #[inline(always)]
    pub(super) fn best(
        &mut self,
        search: &Search<'_>,
        feature: usize,
        monotone: i8,
        cells: &[Sums],
        has_nulls: bool,
        to_beat: f64,
    ) -> Option<Candidate> {
        let none = Sums::default();
        let drawn = search.drawn_cut(feature, cells.len() - 1);
        let (cells, nulls) = match cells {
            [cells @ .., nulls] if has_nulls => (cells, *nulls),
            _ => (cells, none),
        };
        if let Some(bin) = drawn {
            return cut_after(search, feature, monotone, cells, nulls, bin);
        }
        let is_plain = search.penalty.is_plain() && monotone == 0;
        if is_plain && to_beat > 0.0 && !self.may_reach(search, cells, nulls, to_beat) {
            return None;
        }
        self.accumulate(cells);
        let mut best = self.best_cut(search, none, monotone, to_beat);
        let mut nulls_left = nulls == none;
        if nulls != none {
            let with_nulls = self.best_cut(search, nulls, monotone, to_beat);
            if with_nulls.0 > best.0 {
                best = with_nulls;
                nulls_left = true;
            }
        }
        let (gain, Some(bin)) = best else {
            return None;
        };
        let start = if nulls_left { nulls } else { none };
        let left = cells[..=bin].iter().fold(start, |sum, &cell| sum + cell);
        let cut = Cut::UpTo { bin, nulls_left };
        search.candidate(feature, cut, left, gain, &search.penalty)
    }

    /// Whether some cut may gain `to_beat`, with a plain penalty. Most features fail this test, which
    /// takes a fraction of the time of a search, since it divides nothing and keeps nothing.
    #[inline(always)]
    fn may_reach(
        &mut self,
        search: &Search<'_>,
        cells: &[Sums],
        nulls: Sums,
        to_beat: f64,
    ) -> bool {
        /// Far more than rounding can move a gain by.
        const MARGIN: f64 = 1.0 - 1e-9;
        if self.running.len() < cells.len() {
            self.running.resize(cells.len(), Sums::default());
        }
        let running = &mut self.running[..cells.len()];
        let mut sum = Sums::default();
        for (running, &cell) in zip(&mut *running, cells) {
            sum += cell;
            *running = sum;
        }
        let Search { units, penalty, .. } = *search;
        let total = units.of(search.total);
        let least = search.least_hessian as f64 * units.hessian;
        let needed = (search.leaf_gain + to_beat) * MARGIN;
        let extras = [Sums::default(), nulls];
        let mut reaching = 0u64;
        for &extra in &extras[..1 + usize::from(nulls != Sums::default())] {
            let extra = units.of(extra);
            for &sums in &*running {
                let own = units.of(sums);
                let left = (own.0 + extra.0, own.1 + extra.1);
                let right = (total.0 - left.0, total.1 - left.1);
                let (numerator, denominator) = penalty.plain_fraction(left, right);
                let is_allowed = (left.1 >= least) & (right.1 >= least);
                reaching += u64::from(is_allowed & (numerator >= needed * denominator));
            }
        }
        reaching > 0
    }

    #[inline(always)]
    fn accumulate(&mut self, cells: &[Sums]) {
        if self.bins.len() < cells.len() {
            self.bins.resize(cells.len(), 0);
            for values in [&mut self.gradients, &mut self.hessians, &mut self.gains] {
                values.resize(cells.len(), 0.0);
            }
        }
        let bins = &mut self.bins[..cells.len()];
        let gradients = &mut self.gradients[..cells.len()];
        let hessians = &mut self.hessians[..cells.len()];
        let mut sum = Sums::default();
        let mut count = 0;
        for (bin, &cell) in cells.iter().enumerate() {
            sum += cell;
            bins[count] = bin as u16;
            gradients[count] = sum.gradient as f64;
            hessians[count] = sum.hessian as f64;
            count += usize::from(cell.gradient | cell.hessian != 0);
        }
        self.count = count;
    }

    /// The highest gain of a cut with `extra` on its left, and its bin if that is at least
    /// `to_beat`.
    #[inline(always)]
    fn best_cut(
        &mut self,
        search: &Search<'_>,
        extra: Sums,
        monotone: i8,
        to_beat: f64,
    ) -> (f64, Option<usize>) {
        let penalty = search.penalty;
        let top = if penalty.is_plain() && monotone == 0 {
            self.fill_gains(search, extra, |left, right| penalty.plain_gain(left, right))
        } else {
            self.fill_gains(search, extra, |left, right| {
                penalty.gain(left, right, monotone)
            })
        };
        if top > 0.0 && top - search.leaf_gain >= to_beat {
            let place = self.gains[..self.count].iter().position(|&x| x == top);
            return (top, place.map(|place| self.bins[place].into()));
        }
        (top, None)
    }

    /// Returns the highest.
    #[inline(always)]
    fn fill_gains(
        &mut self,
        search: &Search<'_>,
        extra: Sums,
        gain_of: impl Fn((f64, f64), (f64, f64)) -> f64,
    ) -> f64 {
        let units = search.units;
        let extra = units.of(extra);
        let total = units.of(search.total);
        let least = search.least_hessian as f64 * units.hessian;
        // Positive floats order as their bits do, and an integer maximum vectorises.
        let mut top = 0;
        let sums = zip(&self.gradients, &self.hessians);
        for (gain, (gradient, hessian)) in zip(&mut self.gains[..self.count], sums) {
            let left_gradient = gradient * units.gradient + extra.0;
            let left = (left_gradient, hessian * units.hessian + extra.1);
            let right = (total.0 - left.0, total.1 - left.1);
            let found = gain_of(left, right);
            let is_allowed = (left.1 >= least) & (right.1 >= least);
            *gain = if is_allowed { found } else { 0.0 };
            top = top.max(gain.to_bits() as i64);
        }
        f64::from_bits(top as u64)
    }
}

/// The split after `bin`, with the nulls on their better side.
#[inline(always)]
fn cut_after(
    search: &Search<'_>,
    feature: usize,
    monotone: i8,
    cells: &[Sums],
    nulls: Sums,
    bin: usize,
) -> Option<Candidate> {
    let none = Sums::default();
    // Only the shorter side is added up.
    let (below, above) = cells.split_at(bin + 1);
    let values = if below.len() <= above.len() {
        below.iter().fold(none, |sum, &cell| sum + cell)
    } else {
        search.total - above.iter().fold(nulls, |sum, &cell| sum + cell)
    };
    let penalty = &search.penalty;
    let mut gain = search.gain_of(penalty, values, monotone);
    let mut nulls_left = nulls == none;
    if nulls != none {
        let with_nulls = search.gain_of(penalty, values + nulls, monotone);
        if with_nulls > gain {
            gain = with_nulls;
            nulls_left = true;
        }
    }
    let left = if nulls_left { values + nulls } else { values };
    let cut = Cut::UpTo { bin, nulls_left };
    search.candidate(feature, cut, left, gain?, penalty)
}
