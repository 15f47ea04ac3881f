//! Finds the rows that sum up others. Reading only looks for signs of them, and the search takes a pass of its own.

use foldhash::HashSet;
use memchr::memmem;
use millrace_contract::Failure;

use super::{cells::Syntax, sample::readings};
use crate::read::scanner::Scanner;

/// No spreadsheet has more rows, so in a longer file only a last row that is named as totals starts a search.
const SPREADSHEET_ROWS: u64 = 1 << 20;

/// A row without a name is totals only if it sums up at least this many.
const MIN_UNNAMED_ADDENDS: u64 = 4;

const TOTAL_WORDS: [&str; 22] = [
    "total",
    "totals",
    "subtotal",
    "sum",
    "average",
    "avg",
    "mean",
    "gesamt",
    "gesamtergebnis",
    "summe",
    "totale",
    "totaal",
    "totalt",
    "suma",
    "razem",
    "итого",
    "всего",
    "合計",
    "合计",
    "总计",
    "합계",
    "총계",
];

/// These are also names of people and things, so they count only beneath a row of totals.
const FOLLOWING_WORDS: [&str; 7] = ["min", "minimum", "max", "maximum", "median", "count", "std"];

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
    if rows.iter().any(|row| row.is_named(&TOTAL_WORDS)) {
        return Some(
            if last.is_named(&TOTAL_WORDS) || last.is_named(&FOLLOWING_WORDS) {
                Sign::Named
            } else {
                Sign::Faint
            },
        );
    }
    let mut sums = Sums::default();
    above.iter().for_each(|row| sums.add(row));
    (sums.rows >= MIN_UNNAMED_ADDENDS && sums.most_of(last, Sum::is_dwarfed_by))
        .then_some(Sign::Faint)
}

/// Whether a column's text may name subtotals.
pub(super) fn mentions_totals(text: &str) -> bool {
    ["otal", "OTAL"]
        .iter()
        .any(|word| memmem::find(text.as_bytes(), word.as_bytes()).is_some())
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
            row.is_named(&TOTAL_WORDS) || self.is_after_totals && row.is_named(&FOLLOWING_WORDS);
        if !self.is_after_totals {
            for (_, data) in std::mem::take(&mut self.unproven) {
                self.add_data(&data);
                self.names_of_data.extend(data.name);
            }
            let adds_up =
                self.all.rows >= MIN_UNNAMED_ADDENDS && self.all.most_of(&row, Sum::is_surely);
            self.unnamed = adds_up.then_some(line);
            return self.add_data(&row);
        }
        self.unnamed = None;
        let is_summary =
            |sums: &Sums| sums.most_of(&row, |sum, cell| sum.is(cell) || sum.has_mean(cell));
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
        let last = self
            .unproven
            .iter()
            .map(|(line, _)| *line)
            .filter(|_| ends_in_totals);
        let mut lines: Vec<u64> = self
            .proven
            .iter()
            .map(|(line, _)| *line)
            .chain(last)
            .chain(self.unnamed)
            .collect();
        lines.sort_unstable();
        lines
    }
}

struct Row {
    /// The first cell that is not empty, in lower case, if it has letters.
    name: Option<String>,
    cells: Vec<Cell>,
}

enum Cell {
    Empty,
    Text,
    Number(Number),
}

struct Number {
    /// With a decimal point, and with a decimal comma.
    readings: [Option<f64>; 2],
    /// In each reading, half a unit of the last digit.
    rounding: [f64; 2],
}

impl Row {
    fn new(record: &[u8], syntax: Syntax) -> Self {
        let text = String::from_utf8_lossy(record);
        let texts: Vec<_> = syntax.cells(&text).flatten().collect();
        let mut cells: Vec<Cell> = texts.iter().map(|text| Cell::new(text.trim())).collect();
        let first = texts.iter().position(|text| !text.trim().is_empty());
        let named = first.filter(|&at| texts[at].contains(char::is_alphabetic));
        let mut row = Self {
            name: named.map(|at| texts[at].to_lowercase()),
            cells: Vec::new(),
        };
        // `2026 Total` would pass for a number with its unit.
        if let Some(at) = named.filter(|_| row.is_named(&TOTAL_WORDS)) {
            cells[at] = Cell::Text;
        }
        row.cells = cells;
        row
    }

    /// Whether the name starts or ends with one of the words, as `Total:` and `North total` do.
    fn is_named(&self, words: &[&str]) -> bool {
        let Some(name) = &self.name else { return false };
        let mut own = name
            .split(|c: char| !c.is_alphabetic())
            .filter(|word| !word.is_empty());
        [own.next(), own.next_back()]
            .into_iter()
            .flatten()
            .any(|word| words.contains(&word))
    }
}

impl Cell {
    fn new(text: &str) -> Self {
        let rounding = |mark: char| {
            let decimals = text.rsplit_once(mark).map_or(0, |(_, rest)| {
                rest.bytes().take_while(u8::is_ascii_digit).count()
            });
            0.5 / 10_f64.powi(decimals as i32)
        };
        match readings(text) {
            _ if text.is_empty() => Self::Empty,
            [None, None] => Self::Text,
            readings => Self::Number(Number {
                readings,
                rounding: ['.', ','].map(rounding),
            }),
        }
    }
}

/// By the position of a cell.
#[derive(Default)]
struct Sums {
    rows: u64,
    columns: Vec<Sum>,
}

/// Of a column's numbers, in each of their two readings.
#[derive(Clone, Default)]
struct Sum {
    count: u64,
    filled: u64,
    total: [f64; 2],
    largest: [f64; 2],
    /// The most that any of them may have been rounded by.
    rounding: [f64; 2],
}

impl Sums {
    fn add(&mut self, row: &Row) {
        self.rows += 1;
        self.columns
            .resize(self.columns.len().max(row.cells.len()), Sum::default());
        for (sum, cell) in self.columns.iter_mut().zip(&row.cells) {
            sum.filled += u64::from(!matches!(cell, Cell::Empty));
            if let Cell::Number(number) = cell {
                sum.add(number);
            }
        }
    }

    /// Whether more than half of the row's numbers pass the test.
    fn most_of(&self, row: &Row, test: impl Fn(&Sum, &Number) -> bool) -> bool {
        let mut margin = 0;
        for (sum, cell) in self.columns.iter().zip(&row.cells) {
            if let Cell::Number(number) = cell {
                margin += if sum.count > 0 && test(sum, number) {
                    1
                } else {
                    -1
                };
            }
        }
        margin > 0
    }

    /// Whether the row has a gap or a word where no other has, or far larger numbers.
    fn is_unlike(&self, row: &Row) -> bool {
        let stands_out = |(at, sum): (usize, &Sum)| match row.cells.get(at) {
            None | Some(Cell::Empty) => sum.filled == self.rows,
            Some(Cell::Text) => sum.count > 0 && sum.count == sum.filled,
            Some(Cell::Number(_)) => false,
        };
        self.columns.iter().enumerate().any(stands_out) || self.most_of(row, Sum::is_dwarfed_by)
    }
}

impl Sum {
    fn add(&mut self, number: &Number) {
        self.count += 1;
        for (way, value) in number.readings.into_iter().enumerate() {
            let value = value.unwrap_or(f64::NAN);
            self.total[way] += value;
            self.largest[way] = self.largest[way].max(value.abs());
            if value.fract() != 0.0 {
                self.rounding[way] = self.rounding[way].max(number.rounding[way]);
            }
        }
    }

    /// Whether the test holds for a reading that all the column's numbers have.
    fn in_any_way(&self, number: &Number, test: impl Fn(usize, f64) -> bool) -> bool {
        (0..2).any(|way| {
            !self.total[way].is_nan() && number.readings[way].is_some_and(|value| test(way, value))
        })
    }

    fn is(&self, number: &Number) -> bool {
        self.in_any_way(number, |way, value| {
            // A spreadsheet adds what it holds, and saves what it shows.
            let slack =
                number.rounding[way] + 2.0 * self.rounding[way] * (self.count as f64).sqrt();
            (value - self.total[way]).abs() <= slack + value.abs() * 1e-9
        })
    }

    /// A small sum, as of ones and minus ones, may be met by chance.
    fn is_surely(&self, number: &Number) -> bool {
        self.is(number) && self.is_dwarfed_by(number)
    }

    fn has_mean(&self, number: &Number) -> bool {
        self.in_any_way(number, |way, value| {
            let slack = number.rounding[way] + self.rounding[way] + value.abs() * 1e-9;
            (value - self.total[way] / self.count as f64).abs() <= slack
        })
    }

    fn is_dwarfed_by(&self, number: &Number) -> bool {
        self.in_any_way(number, |way, value| {
            self.largest[way] > 0.0 && value.abs() > 1.5 * self.largest[way]
        })
    }
}
