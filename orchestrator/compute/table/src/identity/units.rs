//! Which rows must stay together in a split.

use foldhash::HashMap;
use rayon::prelude::*;

use super::prints::{NOTHING, NUMBER_BITS, Prints, mix};

/// Copies may join groups or ids into one unit of at most this share of the rows. Past that the
/// table could not be split, so none are joined, and a model's record of its rows keeps the copies
/// out of its figures.
const MAX_JOINED_SHARE: f64 = 0.1;

/// In a table of any size, a unit may have this many rows.
const FEW_ROWS: usize = 20;

pub(super) fn of(prints: &Prints, twins: &[Option<u64>], groups: Option<&[u64]>) -> Vec<u64> {
    let own_unit = |row: usize| match groups {
        Some(groups) if groups[row] != NOTHING => groups[row],
        _ if prints.ids[row] != NOTHING => prints.ids[row],
        _ => {
            // The first of some twins has the unit that it would have alone.
            let number = twins[row].map_or(0, |key| key % (1 << NUMBER_BITS));
            mix(prints.features[row] ^ mix(prints.labels[row])).wrapping_add(number)
        }
    };
    let units: Vec<u64> = (0..prints.rows()).into_par_iter().map(own_unit).collect();

    let not_twins = (0..units.len()).filter(|&row| twins[row].is_none());
    let mut by_features = Vec::from_iter(not_twins.map(|row| (prints.features[row], units[row])));
    by_features.par_sort_unstable();
    let mut unions = Unions::default();
    for [(features, unit), (next_features, next_unit)] in by_features.array_windows() {
        if features == next_features {
            unions.join(*unit, *next_unit);
        }
    }
    if unions.parents.is_empty() {
        return units;
    }

    let joined: Vec<u64> = units.iter().map(|&unit| unions.root(unit)).collect();
    let mut gained_rows = HashMap::<u64, usize>::default();
    for (root, unit) in joined.iter().zip(&units) {
        if root != unit {
            *gained_rows.entry(*root).or_default() += 1;
        }
    }
    let most = FEW_ROWS.max((units.len() as f64 * MAX_JOINED_SHARE) as usize);
    let can_be_split = gained_rows.values().all(|&rows| rows <= most);
    if can_be_split { joined } else { units }
}

/// Sets of units, each named by its lowest, so that the order of joining makes no difference.
#[derive(Default)]
struct Unions {
    parents: HashMap<u64, u64>,
}

impl Unions {
    fn root(&mut self, mut unit: u64) -> u64 {
        while let Some(&parent) = self.parents.get(&unit) {
            if let Some(&grandparent) = self.parents.get(&parent) {
                self.parents.insert(unit, grandparent);
            }
            unit = parent;
        }
        unit
    }

    fn join(&mut self, one: u64, other: u64) {
        let one = self.root(one);
        let other = self.root(other);
        if one != other {
            self.parents.insert(one.max(other), one.min(other));
        }
    }
}
