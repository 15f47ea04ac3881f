//! Parting the rows by a column, to measure each part on its own.

mod numbers;
mod partition;
mod times;

use std::cmp::Reverse;

use foldhash::HashMap;
use millrace_contract::{Failure, Slice};

use self::partition::{MAX_SLICES, NULL, Partition};
use crate::{
    block::{Block, Cells},
    figures::Figures,
    scored::Scored,
};

/// The values that are too rare to have slices of their own.
const OTHER_VALUES: &str = "(other)";

/// A column with more different texts is free text or an id.
const MAX_TEXTS: usize = 100_000;

/// A longer name is cut short.
const MAX_NAME_CHARS: usize = 100;

/// Gathers the cells of one column.
pub struct SliceColumn {
    name: String,
    /// Each text's number, in the order in which they appeared.
    texts: HashMap<String, u32>,
    /// Only one of these three has rows.
    text_numbers: Vec<u32>,
    numbers: Vec<f64>,
    times: Vec<f64>,
}

impl SliceColumn {
    pub fn new(name: String) -> Self {
        Self {
            name,
            texts: HashMap::default(),
            text_numbers: Vec::new(),
            numbers: Vec::new(),
            times: Vec::new(),
        }
    }

    /// `cells` are among the `block`'s.
    pub fn add(&mut self, block: &Block, cells: &Cells) -> Result<(), Failure> {
        let rows = block.counted_rows();
        match cells {
            Cells::Numbers(cells) => self.numbers.extend(rows.map(|row| cells[row])),
            Cells::Times(cells) => self.times.extend(rows.map(|row| cells[row])),
            Cells::Texts(cells) => {
                for row in rows {
                    let number = cells[row]
                        .as_ref()
                        .map_or(NULL, |text| self.number_of(text));
                    self.text_numbers.push(number);
                }
            }
        }
        if self.texts.len() > MAX_TEXTS {
            return Err(Failure::bad_input(format!(
                "column `{}` has over {MAX_TEXTS} different values, which is too many for `slices`",
                self.name
            )));
        }
        Ok(())
    }

    /// `scored` was given the same blocks.
    pub fn measure(self, scored: &Scored) -> Vec<Slice> {
        let column = self.name.clone();
        let mut slices = Vec::new();
        for (name, rows) in members(self.partition()) {
            let Figures { metrics, intervals } = scored.take(&rows).figures();
            slices.push(Slice {
                column: column.clone(),
                value: name.map(shortened),
                rows: rows.len() as u64,
                metrics,
                intervals,
            });
        }
        slices
    }

    fn number_of(&mut self, text: &str) -> u32 {
        if let Some(&number) = self.texts.get(text) {
            return number;
        }
        let number = self.texts.len() as u32;
        self.texts.insert(text.to_owned(), number);
        number
    }

    fn partition(self) -> Partition {
        if !self.numbers.is_empty() {
            return numbers::partition(&self.numbers);
        }
        if !self.times.is_empty() {
            return times::partition(&self.times);
        }
        let mut texts = Vec::from_iter(self.texts);
        texts.sort_unstable();
        let mut places = vec![0; texts.len()];
        for (place, (_, number)) in (0..).zip(&texts) {
            places[*number as usize] = place;
        }
        let place = |&number: &u32| places.get(number as usize).copied().unwrap_or(NULL);
        Partition {
            of_row: self.text_numbers.iter().map(place).collect(),
            names: texts.into_iter().map(|(text, _)| text).collect(),
        }
    }
}

/// The name and rows of the largest parts in their own order, then of all the others together, and
/// last of the nulls. None is empty.
fn members(Partition { names, of_row }: Partition) -> Vec<(Option<String>, Vec<u32>)> {
    let mut sizes = vec![0_u64; names.len()];
    for &part in of_row.iter().filter(|&&part| part != NULL) {
        sizes[part as usize] += 1;
    }
    let mut largest = Vec::from_iter(0..names.len());
    largest.sort_by_key(|&part| Reverse(sizes[part]));
    largest.truncate(MAX_SLICES);
    largest.sort_unstable();

    let others = largest.len();
    let nulls = others + 1;
    let mut rows = vec![Vec::new(); nulls + 1];
    for (row, part) in (0..).zip(of_row) {
        let slice = match part {
            NULL => nulls,
            _ => largest.binary_search(&(part as usize)).unwrap_or(others),
        };
        rows[slice].push(row);
    }
    let named = largest.iter().map(|&part| Some(names[part].clone()));
    let named = named.chain([Some(OTHER_VALUES.to_owned()), None]);
    named.zip(rows).filter(|(_, of)| !of.is_empty()).collect()
}

fn shortened(name: String) -> String {
    // Postgres cannot store a NUL in JSON.
    let name = name.replace('\0', "\u{fffd}");
    match name.char_indices().nth(MAX_NAME_CHARS) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name,
    }
}
