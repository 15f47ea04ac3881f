//! Decides from a column's values how to read it.

use arrow_array::{Array, ArrayRef};
use foldhash::HashMap;
use millrace_table::{DataType, arrays};

use super::{
    DatePart, Rule,
    vocabulary::Vocabulary,
    words::{Terms, words},
};

/// Rarer levels count as unseen.
const MAX_LEVELS: usize = 1 << 18;
/// With no more levels than this, their words would only repeat what the levels say.
const FEW_LEVELS: usize = 60;
/// Whether a column is free text is judged by so many of its cells in each block.
const SAMPLE_CELLS: usize = 200;

/// Some of these may give the same signal in every row.
pub(crate) fn choose(data_type: &DataType, blocks: &[ArrayRef]) -> Vec<Rule> {
    match data_type {
        DataType::Bool | DataType::Int | DataType::F32 | DataType::F64 => vec![number(blocks)],
        DataType::Timestamp => {
            let parts = DatePart::ALL.map(Rule::DatePart);
            [number(blocks)].into_iter().chain(parts).collect()
        }
        DataType::Text => text(blocks),
        DataType::List => terms(blocks),
        DataType::Vector { width, .. } => vec![Rule::Slots { width: *width }],
    }
}

/// Leaves numbers as they are, unless single precision would lose their differences or their size.
fn number(blocks: &[ArrayRef]) -> Rule {
    let values = blocks.iter().filter_map(|cells| arrays::to_f64(cells));
    let mut least = f64::INFINITY;
    let mut most = f64::NEG_INFINITY;
    for value in values.flatten().filter(|value| value.is_finite()) {
        least = least.min(value);
        most = most.max(value);
    }
    let spread = most - least;
    let size = least.abs().max(most.abs());
    // Values such as 0.3 and 0.1 + 0.2 differ only by rounding, and should stay one.
    let is_far_from_zero = spread < 0.2 * size && spread > 1e-14 * size;
    let origin = if is_far_from_zero { least } else { 0.0 };
    let is_extreme = size.is_normal() && !(1e-20..1e20).contains(&size);
    let scale = if is_extreme { 1.0 / size } else { 1.0 };
    Rule::Number { origin, scale }
}

/// Text that repeats is a category, and text of several words is free text. Some is both.
fn text(blocks: &[ArrayRef]) -> Vec<Rule> {
    let mut counts = HashMap::<&str, u32>::default();
    let mut filled = 0;
    for cells in blocks {
        for text in (0..cells.len()).filter_map(|row| arrays::text(cells, row)) {
            *counts.entry(text).or_default() += 1;
            filled += 1;
        }
    }
    let distinct = counts.len();
    let rows: usize = blocks.iter().map(|cells| cells.len()).sum();
    let mut rules = Vec::new();
    if distinct * 10 <= filled * 9 {
        let (levels, _) = Vocabulary::of_commonest(counts.into_iter().collect(), MAX_LEVELS);
        rules.push(Rule::Levels(levels));
    }
    if (distinct > FEW_LEVELS || distinct * 2 > filled) && has_several_words(blocks) {
        rules.extend(terms(blocks));
    } else if rules.is_empty() && filled < rows {
        // Names of rows say nothing, but whether a row has one may.
        rules.push(Rule::Length);
    }
    rules
}

fn has_several_words(blocks: &[ArrayRef]) -> bool {
    let mut texts = 0;
    let mut found = 0;
    for cells in blocks {
        let filled = (0..cells.len()).filter_map(|row| arrays::text(cells, row));
        for text in filled.take(SAMPLE_CELLS) {
            texts += 1;
            found += words(text).len();
        }
    }
    found * 2 >= texts * 3
}

fn terms(blocks: &[ArrayRef]) -> Vec<Rule> {
    let terms = Terms::of(blocks).map(Rule::Terms);
    terms.into_iter().chain([Rule::Length]).collect()
}
