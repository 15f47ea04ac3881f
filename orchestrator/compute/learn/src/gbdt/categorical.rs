//! Splits on a set of levels. The bin of nulls and rare levels always goes right.

use super::{
    quantize::Sums,
    split::{Candidate, Cut, Search},
};

pub(super) fn best(search: &Search<'_>, feature: usize, cells: &[Sums]) -> Option<Candidate> {
    let levels = &cells[..cells.len() - 1];
    if cells.len() <= search.options.max_cat_to_onehot {
        one_against_the_rest(search, feature, levels)
    } else {
        best_set(search, feature, levels)
    }
}

fn one_against_the_rest(search: &Search<'_>, feature: usize, levels: &[Sums]) -> Option<Candidate> {
    let penalty = &search.penalty;
    let bins = match search.drawn_cut(feature, levels.len()) {
        Some(bin) => bin..bin + 1,
        None => 0..levels.len(),
    };
    let gains = bins.filter_map(|bin| Some((bin, search.gain_of(penalty, levels[bin], 0)?)));
    let (bin, gain) = gains.reduce(|best, next| if next.1 > best.1 { next } else { best })?;
    search.candidate(feature, Cut::Among(vec![bin]), levels[bin], gain, penalty)
}

/// Orders the levels by their mean gradient, and tries the sets at either end of that order.
fn best_set(search: &Search<'_>, feature: usize, levels: &[Sums]) -> Option<Candidate> {
    let options = search.options;
    let enough = |sums: Sums, rows: f64| sums.hessian as f64 * search.rows_per_unit + 0.5 >= rows;
    let mut order = Vec::new();
    for (bin, &sums) in levels.iter().enumerate() {
        if sums.hessian > 0 && enough(sums, options.cat_smooth) {
            let (gradient, hessian) = search.units.of(sums);
            order.push((gradient / (hessian + options.cat_smooth), bin));
        }
    }
    let most = options.max_cat_threshold.min(order.len().div_ceil(2));
    // The sizes of set to try, less one.
    let tried = match search.drawn_cut(feature, most) {
        Some(place) => place..most.min(place + 1),
        None => 0..most,
    };
    sort_ends(&mut order, tried.end);

    let mut penalty = search.penalty;
    penalty.l2 += options.cat_l2;
    let group_rows = options.min_data_per_group as f64;
    let bin_at = |from_top: bool, place: usize| match from_top {
        true => order[order.len() - 1 - place].1,
        false => order[place].1,
    };
    let mut best: Option<(f64, bool, usize, Sums)> = None;
    for from_top in [false, true] {
        let mut left = Sums::default();
        let mut group = Sums::default();
        for place in 0..tried.end {
            left += levels[bin_at(from_top, place)];
            group += levels[bin_at(from_top, place)];
            if enough(group, group_rows)
                && enough(search.total - left, group_rows)
                && let Some(gain) = search.gain_of(&penalty, left, 0)
            {
                group = Sums::default();
                if tried.contains(&place) && best.is_none_or(|(to_beat, ..)| gain > to_beat) {
                    best = Some((gain, from_top, place, left));
                }
            }
        }
    }
    let (gain, from_top, last, left) = best?;
    let bins = (0..=last).map(|place| bin_at(from_top, place)).collect();
    search.candidate(feature, Cut::Among(bins), left, gain, &penalty)
}

/// Puts the lowest and the highest `count` in their sorted places.
fn sort_ends(order: &mut [(f64, usize)], count: usize) {
    let compare = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
    if order.len() <= 3 * count {
        return order.sort_unstable_by(compare);
    }
    let (lowest, _, rest) = order.select_nth_unstable_by(count, compare);
    lowest.sort_unstable_by(compare);
    let (_, _, highest) = rest.select_nth_unstable_by(rest.len() - count - 1, compare);
    highest.sort_unstable_by(compare);
}
