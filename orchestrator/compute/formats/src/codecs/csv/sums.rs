//! Whether a row is named as totals, and whether its numbers sum up others.

use super::{cells::Syntax, sample::readings};

pub(super) const TOTAL_WORDS: &str = "total totals subtotal sum average avg mean gesamt \
    gesamtergebnis summe totale totaal totalt suma razem итого всего 合計 合计 总计 합계 총계";

/// These are also names of people and things, so they count only beneath a row of totals.
pub(super) const FOLLOWING_WORDS: &str = "min minimum max maximum median count std";

pub(super) struct Row {
    /// The first cell that is not empty, in lower case, if it has letters.
    pub name: Option<String>,
    cells: Vec<Cell>,
}

enum Cell {
    Empty,
    Text,
    Number(Number),
}

pub(super) struct Number {
    /// With a decimal point, and with a decimal comma.
    readings: [Option<f64>; 2],
    /// In each reading, half a unit of the last digit.
    rounding: [f64; 2],
}

impl Row {
    pub(super) fn new(record: &[u8], syntax: Syntax) -> Self {
        let text = String::from_utf8_lossy(record);
        let texts: Vec<_> = syntax.cells(&text).flatten().collect();
        let first = texts.iter().position(|text| !text.trim().is_empty());
        let named = first.filter(|&at| texts[at].contains(char::is_alphabetic));
        let mut row = Self {
            name: named.map(|at| texts[at].to_lowercase()),
            cells: texts.iter().map(|text| Cell::new(text.trim())).collect(),
        };
        // `2026 Total` would pass for a number with its unit.
        if let Some(at) = named
            && row.is_named(TOTAL_WORDS)
        {
            row.cells[at] = Cell::Text;
        }
        row
    }

    /// Whether the name starts or ends with one of the words, as `Total:` and `North total` do.
    pub(super) fn is_named(&self, words: &str) -> bool {
        let Some(name) = &self.name else { return false };
        let pieces = name.split(|c: char| !c.is_alphabetic());
        let mut own = pieces.filter(|word| !word.is_empty());
        let ends = [own.next(), own.next_back()];
        words.split(' ').any(|word| ends.contains(&Some(word)))
    }
}

impl Cell {
    fn new(text: &str) -> Self {
        match readings(text) {
            _ if text.is_empty() => Self::Empty,
            [None, None] => Self::Text,
            readings => Self::Number(Number {
                readings,
                rounding: ['.', ','].map(|mark| rounding(text, mark)),
            }),
        }
    }
}

/// Half a unit of the number's last digit.
fn rounding(number: &str, mark: char) -> f64 {
    let fraction = number.rsplit_once(mark).map_or("", |(_, rest)| rest);
    let decimals = fraction.bytes().take_while(u8::is_ascii_digit).count();
    0.5 / 10_f64.powi(decimals as i32)
}

/// By the position of a cell.
#[derive(Default)]
pub(super) struct Sums {
    pub rows: u64,
    columns: Vec<Sum>,
}

/// Of a column's numbers, in each of their two readings.
#[derive(Clone, Default)]
pub(super) struct Sum {
    count: u64,
    filled: u64,
    total: [f64; 2],
    largest: [f64; 2],
    /// The most that any of them may have been rounded by.
    rounding: [f64; 2],
}

impl Sums {
    pub(super) fn add(&mut self, row: &Row) {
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
    pub(super) fn most_of(&self, row: &Row, test: impl Fn(&Sum, &Number) -> bool) -> bool {
        let mut margin = 0;
        for (sum, cell) in self.columns.iter().zip(&row.cells) {
            if let Cell::Number(number) = cell {
                let passes = sum.count > 0 && test(sum, number);
                margin += if passes { 1 } else { -1 };
            }
        }
        margin > 0
    }

    /// Whether the row has a gap or a word where no other has, or far larger numbers.
    pub(super) fn is_unlike(&self, row: &Row) -> bool {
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
    fn in_any_reading(&self, number: &Number, test: impl Fn(usize, f64) -> bool) -> bool {
        (0..2).any(|way| {
            !self.total[way].is_nan() && number.readings[way].is_some_and(|value| test(way, value))
        })
    }

    pub(super) fn is_total(&self, number: &Number) -> bool {
        self.in_any_reading(number, |way, value| {
            // A spreadsheet adds what it holds, and saves what it shows.
            let slack =
                number.rounding[way] + 2.0 * self.rounding[way] * (self.count as f64).sqrt();
            (value - self.total[way]).abs() <= slack + value.abs() * 1e-9
        })
    }

    /// A small sum, as of ones and minus ones, may be met by chance.
    pub(super) fn is_surely_total(&self, number: &Number) -> bool {
        self.is_total(number) && self.is_dwarfed_by(number)
    }

    pub(super) fn has_mean(&self, number: &Number) -> bool {
        self.in_any_reading(number, |way, value| {
            let slack = number.rounding[way] + self.rounding[way] + value.abs() * 1e-9;
            (value - self.total[way] / self.count as f64).abs() <= slack
        })
    }

    pub(super) fn is_dwarfed_by(&self, number: &Number) -> bool {
        self.in_any_reading(number, |way, value| {
            self.largest[way] > 0.0 && value.abs() > 1.5 * self.largest[way]
        })
    }
}
