//! Finds the rows that sum up others. That takes a pass, so reading only looks for signs of them.

use foldhash::HashSet;
use memchr::memmem;
use millrace_contract::Failure;

use super::{
    cells::Syntax,
    sums::{FOLLOWING_WORDS, Row, Sum, Sums, TOTAL_WORDS},
};
use crate::read::Scanner;

/// No spreadsheet has more, so a longer file is searched only if its last row is named as totals.
const SPREADSHEET_ROWS: u64 = 1 << 20;

/// A row without a name is totals only if it sums up at least this many.
const MIN_UNNAMED_ADDENDS: u64 = 4;

/// A reason to search a file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sign {
    Named,
    Faint,
}

/// From a file's last rows.
pub(super) fn sign_at_end(tail: &[Vec<u8>], syntax: Syntax) -> Option<Sign> {
    let rows: Vec<Row> = tail.iter().map(|record| Row::new(record, syntax)).collect();
    let (last, above) = rows.split_last()?;
    if rows.iter().any(|row| row.is_named(TOTAL_WORDS)) {
        let is_last = last.is_named(TOTAL_WORDS) || last.is_named(FOLLOWING_WORDS);
        return Some(if is_last { Sign::Named } else { Sign::Faint });
    }
    let mut sums = Sums::default();
    for row in above {
        sums.add(row);
    }
    let is_large = sums.rows >= MIN_UNNAMED_ADDENDS && sums.most_of(last, Sum::is_dwarfed_by);
    is_large.then_some(Sign::Faint)
}

/// Whether a column's text may name subtotals.
pub(super) fn mentions_totals(text: &str) -> bool {
    let text = text.as_bytes();
    memmem::find(text, b"otal").is_some() || memmem::find(text, b"OTAL").is_some()
}

/// The lines of the file's rows of totals, in order. `is_row` tells the records that would be read.
pub(super) fn search(
    mut scanner: Scanner<'_>,
    syntax: Syntax,
    sign: Sign,
    is_row: impl Fn(&[u8]) -> bool,
) -> Result<Vec<u64>, Failure> {
    let mut search = Search::default();
    while let Some(record) = scanner.next()? {
        if record.line > SPREADSHEET_ROWS && sign == Sign::Faint {
            return Ok(Vec::new());
        } else if is_row(record.bytes) {
            search.take(record.line, Row::new(record.bytes, syntax));
        }
    }
    Ok(search.finish())
}

#[derive(Default)]
struct Search {
    /// Of the data so far, and of that since the latest totals.
    all: Sums,
    group: Sums,
    /// The named rows that add up, with their names.
    proven: Vec<(u64, String)>,
    /// The named rows since the latest data that do not.
    unproven: Vec<(u64, Row)>,
    /// Whether the latest row was named as totals.
    is_after_totals: bool,
    /// Names that a row of data has, such as `Total` among oil companies.
    names_of_data: HashSet<String>,
    /// The latest row, if it adds up without a name.
    unnamed: Option<u64>,
}

impl Search {
    fn take(&mut self, line: u64, row: Row) {
        self.is_after_totals =
            row.is_named(TOTAL_WORDS) || self.is_after_totals && row.is_named(FOLLOWING_WORDS);
        if !self.is_after_totals {
            for (_, data) in std::mem::take(&mut self.unproven) {
                self.add_data(&data);
                self.names_of_data.extend(data.name);
            }
            let adds_up = self.all.rows >= MIN_UNNAMED_ADDENDS
                && self.all.most_of(&row, Sum::is_surely_total);
            self.unnamed = adds_up.then_some(line);
            return self.add_data(&row);
        }
        self.unnamed = None;
        let is_summary =
            |sums: &Sums| sums.most_of(&row, |sum, cell| sum.is_total(cell) || sum.has_mean(cell));
        // One row proves little, unless totals have been seen before.
        let group_counts = self.group.rows > 1 || !self.proven.is_empty();
        if group_counts && is_summary(&self.group) || self.all.rows > 1 && is_summary(&self.all) {
            self.proven.push((line, row.name.unwrap_or_default()));
            self.group = Sums::default();
        } else {
            self.unproven.push((line, row));
        }
    }

    fn add_data(&mut self, row: &Row) {
        self.all.add(row);
        self.group.add(row);
    }

    fn finish(mut self) -> Vec<u64> {
        let is_data = |name: &String| self.names_of_data.contains(name);
        self.proven.retain(|(_, name)| !is_data(name));
        self.unproven
            .retain(|(_, row)| !row.name.as_ref().is_some_and(is_data));
        // At the very end, a name is enough if the row is also unlike the data.
        let ends_in_totals =
            self.is_after_totals && self.group.rows == 0 && !self.proven.is_empty()
                || self.unproven.iter().any(|(_, row)| self.all.is_unlike(row));
        let mut lines: Vec<u64> = self.proven.iter().map(|(line, _)| *line).collect();
        if ends_in_totals {
            lines.extend(self.unproven.iter().map(|(line, _)| *line));
        }
        lines.extend(self.unnamed);
        lines.sort_unstable();
        lines
    }
}
