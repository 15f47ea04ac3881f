//! Guesses whether a label has classes or is a quantity.

use std::collections::BTreeMap;

use millrace_contract::Failure;
use millrace_table::{DataType, Table, arrays};

use crate::labels::{self, Counted};

/// Whole numbers with more values than this are a quantity, unless their name says otherwise.
const MAX_NUMBERED_CLASSES: usize = 20;
/// A label with more values than this is most likely numbers with a flaw, or the wrong column.
const MAX_NAMED_CLASSES: usize = 200;

const CLASS_WORDS: [&str; 9] = [
    "category", "class", "cluster", "code", "digit", "kind", "segment", "species", "type",
];
const QUANTITY_WORDS: [&str; 15] = [
    "amount", "cnt", "count", "days", "n", "nb", "num", "number", "qty", "quantity", "rating",
    "score", "stars", "total", "units",
];

/// The rows with each value of a numeric label, by the value.
type Tally = Vec<(f64, u64)>;

/// Each class with its number of training rows; none when the label is a quantity.
pub(crate) fn guess_classes(table: &Table) -> Result<Vec<Counted>, Failure> {
    let label = &table.schema().fields[labels::column(table)?];
    let data_type = &label.data_type;
    if matches!(data_type, DataType::Int | DataType::F32 | DataType::F64)
        && !tally(table)?.is_some_and(|tally| has_classes(&label.name, &tally))
    {
        return Ok(Vec::new());
    }
    let classes = labels::counted_classes(table)?;
    match classes.len() {
        1 => labels::refuse(table, "has only one value"),
        count if count > MAX_NAMED_CLASSES => labels::refuse(
            table,
            format!("is {data_type} with {count} different values, which is too many for classes"),
        ),
        _ => Ok(classes),
    }
}

/// `None` if there are too many values for classes.
fn tally(table: &Table) -> Result<Option<Tally>, Failure> {
    let mut counts = BTreeMap::<u64, u64>::new();
    for block in 0..table.blocks() {
        let cells = table.read_column(block, labels::column(table)?)?;
        let rows = labels::training_rows(table, block)?.into_iter();
        for value in rows.filter_map(|row| arrays::number(&cells, row as usize)) {
            *counts.entry((value + 0.0).to_bits()).or_default() += 1;
        }
        if counts.len() > MAX_NAMED_CLASSES {
            return Ok(None);
        }
    }
    let mut tally = Tally::from_iter(
        counts
            .into_iter()
            .map(|(bits, rows)| (f64::from_bits(bits), rows)),
    );
    tally.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(Some(tally))
}

fn has_classes(name: &str, tally: &[(f64, u64)]) -> bool {
    if tally.len() <= 2 {
        return true;
    }
    let rows: u64 = tally.iter().map(|(_, rows)| rows).sum();
    if rows < 5 * tally.len() as u64 || tally.iter().any(|(value, _)| value.fract() != 0.0) {
        return false;
    }
    let words = words_of(name);
    let has_one_of = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
    match (has_one_of(&CLASS_WORDS), has_one_of(&QUANTITY_WORDS)) {
        (true, false) => true,
        (false, true) => false,
        _ => tally.len() <= MAX_NUMBERED_CLASSES && !is_shaped_like_a_count(tally, rows),
    }
}

/// In lower case. They are parted by punctuation, or by a capital as in `NumClaims`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in name.chars() {
        if character.is_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        follows_lower_case = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    let words = spaced.split(|character: char| !character.is_alphabetic());
    words.map(str::to_owned).collect()
}

/// Counts rise smoothly to one peak, perhaps after a heap of zeros, and then thin out to almost
/// nothing. The sizes of numbered classes are even, or jump about.
fn is_shaped_like_a_count(tally: &[(f64, u64)], rows: u64) -> bool {
    let [(first, _), .., (_, last_rows)] = *tally else {
        return false;
    };
    let sizes = Vec::from_iter(tally.iter().map(|&(_, rows)| rows as f64));
    let peak_rows = sizes.iter().copied().fold(0.0, f64::max);
    let thins_out = last_rows <= (rows / 40).max(3) && 5.0 * last_rows as f64 <= peak_rows;
    let starts_densely = first >= 0.0 && tally.len() >= 4 && tally[2].0 - first <= 4.0;

    let mut has_fallen = false;
    let mut is_smooth = true;
    for pair in sizes[1..].windows(2) {
        let noise = 3.0 * (pair[0] + pair[1]).sqrt();
        let rises = pair[1] - pair[0] > noise;
        is_smooth &= !(rises && has_fallen) && pair[1] <= 12.0 * (pair[0] + 5.0);
        has_fallen |= pair[0] - pair[1] > noise;
    }
    thins_out && starts_densely && is_smooth
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guess(name: &str, first: i32, sizes: &[u64]) -> &'static str {
        let tally = Tally::from_iter((first..).map(f64::from).zip(sizes.iter().copied()));
        if has_classes(name, &tally) {
            "classes"
        } else {
            "number"
        }
    }

    #[test]
    fn a_count_is_a_number_and_numbered_classes_are_classes() {
        assert_eq!(guess("y", 0, &[368, 368, 184, 61, 15, 3, 1]), "number");
        assert_eq!(guess("y", 0, &[950, 42, 7, 1]), "number");
        assert_eq!(guess("y", 0, &[700, 45, 67, 67, 50, 30, 15, 6]), "number");
        assert_eq!(guess("y", 3, &[20, 163, 1457, 2198, 880, 175, 5]), "number");

        assert_eq!(guess("y", 0, &[900, 100]), "classes");
        assert_eq!(guess("y", 0, &[50; 10]), "classes");
        assert_eq!(guess("y", 0, &[59, 71, 48]), "classes");
        assert_eq!(
            guess("y", 1, &[45586, 50, 171, 8903, 3267, 10, 13]),
            "classes"
        );
        assert_eq!(
            guess("y", 1, &[2118, 2833, 357, 27, 94, 173, 205]),
            "classes"
        );
    }

    #[test]
    fn a_telling_name_overrules_the_shape() {
        assert_eq!(guess("NumRooms", 1, &[50; 5]), "number");
        assert_eq!(guess("n_children", 0, &[50, 40, 30]), "number");
        assert_eq!(guess("fault_type", 0, &[950, 42, 7, 1]), "classes");
        assert_eq!(guess("class", 0, &[50; 26]), "classes");
        assert_eq!(guess("y", 0, &[50; 26]), "number");
    }
}
