//! Slices of a column of numbers: each value if they are few, and else bands.

use super::partition::{MAX_SLICES, Partition};
use crate::rounding::{roundest, sorted_sample};

const BANDS: usize = 5;

pub(super) fn partition(values: &[f64]) -> Partition {
    if let Some(distinct) = few_distinct(values) {
        let names = distinct.iter().copied().map(spelt).collect();
        return Partition::at_edges(values, distinct.get(1..).unwrap_or_default(), names);
    }
    let mut edges = edges(&sorted_sample(values));
    let names = band_names(&edges);
    // In single precision, 0.7 is a little under 0.7.
    if values.iter().all(|&it| it.is_nan() || single(it) == it) {
        edges = edges.into_iter().map(single).collect();
    }
    Partition::at_edges(values, &edges, names)
}

/// The different values in ascending order, unless there are too many for a slice each.
fn few_distinct(values: &[f64]) -> Option<Vec<f64>> {
    let mut distinct: Vec<f64> = Vec::new();
    for &value in values.iter().filter(|value| !value.is_nan()) {
        let place = distinct.partition_point(|&known| known < value);
        if distinct.get(place) != Some(&value) {
            if distinct.len() == MAX_SLICES {
                return None;
            }
            distinct.insert(place, value);
        }
    }
    Some(distinct)
}

/// Round numbers that part a `sorted` sample into bands of about equal size.
fn edges(sorted: &[f64]) -> Vec<f64> {
    let Some(&least) = sorted.first() else {
        return Vec::new();
    };
    let leeway = sorted.len() / (4 * BANDS);
    let mut edges = Vec::new();
    for band in 1..BANDS {
        let place = sorted.len() * band / BANDS;
        let low = sorted[place - leeway];
        let high = sorted[place + leeway];
        edges.push(roundest(sorted[place], low, high));
        // One value fills all the leeway, as 0 often does, so it gets a band to itself.
        if leeway > 0 && low == high {
            let next = sorted.iter().find(|&&value| value > high);
            edges.extend(next.map(|&next| roundest(next, high.midpoint(next), next)));
        }
    }
    edges.retain(|&edge| edge > least);
    edges.sort_unstable_by(f64::total_cmp);
    edges.dedup();
    edges
}

fn band_names(edges: &[f64]) -> Vec<String> {
    let (Some(&first), Some(&last)) = (edges.first(), edges.last()) else {
        return vec!["any number".to_owned()];
    };
    let mut names = vec![format!("under {}", spelt(first))];
    for &[from, until] in edges.array_windows() {
        names.push(format!("{} to under {}", spelt(from), spelt(until)));
    }
    names.push(format!("{} or more", spelt(last)));
    names
}

/// Without the digits that a fraction gains on its way from single precision.
fn spelt(value: f64) -> String {
    if value.fract() != 0.0 && single(value) == value {
        return (value as f32).to_string();
    }
    // Adding zero turns -0 into 0.
    (value + 0.0).to_string()
}

fn single(value: f64) -> f64 {
    f64::from(value as f32)
}
