//! Free text as the words and pairs of words that it has, and lists as their items.

use arrow_array::{Array, ArrayRef, cast::AsArray};
use foldhash::HashMap;
use millrace_learn::math::ln;
use millrace_table::arrays::{self, VectorsBuilder};
use serde::{Deserialize, Serialize};

use super::vocabulary::Vocabulary;

const MAX_TERMS: usize = 30_000;
/// The rest of a longer text is not read.
const MAX_WORDS: usize = 1000;
/// Terms are chosen from about so many rows.
const SAMPLE_ROWS: usize = 50_000;
/// A term that only one row has can say nothing about another.
const MIN_ROWS_WITH_TERM: u32 = 2;

/// Weighs each term of a row by its rarity, and scales the row to a length of 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Terms {
    vocabulary: Vocabulary,
    rarities: Vec<f32>,
}

impl Terms {
    /// `None` if no two rows share a term.
    pub(super) fn of(blocks: &[ArrayRef]) -> Option<Self> {
        let rows: usize = blocks.iter().map(|cells| cells.len()).sum();
        let stride = rows.div_ceil(SAMPLE_ROWS).max(1);
        let mut rows_with = HashMap::<String, u32>::default();
        let mut sampled = 0.0;
        for cells in blocks {
            for row in (0..cells.len()).step_by(stride) {
                sampled += 1.0;
                for term in terms(cells, row) {
                    *rows_with.entry(term).or_default() += 1;
                }
            }
        }
        let shared = (rows_with.iter())
            .filter(|&(_, &rows)| rows >= MIN_ROWS_WITH_TERM)
            .map(|(term, &rows)| (term.as_str(), rows));
        let (vocabulary, counts) = Vocabulary::of_commonest(shared.collect(), MAX_TERMS);
        let rarity = |rows: u32| 1.0 + ln(sampled / f64::from(rows)) as f32;
        (!counts.is_empty()).then(|| Self {
            vocabulary,
            rarities: counts.into_iter().map(rarity).collect(),
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.vocabulary.len()
    }

    pub(super) fn is_whole(&self) -> bool {
        self.rarities.len() == self.len()
    }

    pub(super) fn read(&self, cells: &ArrayRef) -> ArrayRef {
        let mut vectors = VectorsBuilder::default();
        for row in 0..cells.len() {
            let terms = terms(cells, row);
            let known = terms.iter().filter_map(|term| self.vocabulary.index(term));
            let mut slots: Vec<u32> = known.collect();
            slots.sort_unstable();
            let rarities = slots.iter().map(|&slot| self.rarities[slot as usize]);
            let length = rarities.clone().map(|x| x * x).sum::<f32>().sqrt();
            for (&slot, rarity) in slots.iter().zip(rarities) {
                vectors.push(slot, rarity / length);
            }
            vectors.end_row();
        }
        vectors.finish(None)
    }
}

/// The characters of a text or the items of a list; NaN for a null.
pub(super) fn length(cells: &ArrayRef, row: usize) -> f32 {
    match cells.as_list_opt::<i32>() {
        _ if cells.is_null(row) => f32::NAN,
        Some(lists) => lists.value_length(row) as f32,
        None => arrays::text(cells, row).map_or(0, |text| text.chars().count()) as f32,
    }
}

/// The distinct terms of one row.
fn terms(cells: &ArrayRef, row: usize) -> Vec<String> {
    let mut terms = Vec::new();
    if let Some(text) = arrays::text(cells, row) {
        let words = words(text);
        terms.extend(words.windows(2).map(|pair| pair.join(" ")));
        terms.extend(words);
    } else if let Some(lists) = cells.as_list_opt::<i32>()
        && lists.is_valid(row)
    {
        let items = arrays::span(lists.value_offsets(), row);
        let items = items.filter_map(|item| arrays::text(lists.values(), item));
        terms.extend(items.map(str::to_owned));
    }
    terms.sort_unstable();
    terms.dedup();
    terms
}

/// Runs of letters, digits and underscores, in lower case.
pub(super) fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    for character in text.chars() {
        let stands_alone = is_written_without_spaces(character);
        let is_part = character.is_alphanumeric() || character == '_';
        if is_part && !stands_alone {
            word.extend(character.to_lowercase());
            continue;
        }
        if !word.is_empty() {
            words.push(std::mem::take(&mut word));
        }
        if stands_alone {
            words.push(character.into());
        }
        if words.len() >= MAX_WORDS {
            return words;
        }
    }
    words.extend((!word.is_empty()).then_some(word));
    words
}

/// Thai, Japanese and Chinese. Each character counts as a word, so that pairs of them are terms.
pub fn is_written_without_spaces(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}
