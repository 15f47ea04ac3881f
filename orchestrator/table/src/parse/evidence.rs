//! Works out a text column's type from its cells.

use super::{
    Notation, Spellings, excerpt,
    number::{has_leading_zero, parse_float, parse_int, parse_whole},
    spellings::{is_usual_null, parse_boolean_word},
};
use crate::{DataType, parse_timestamp};

/// The ways in which a cell can be read. A column has those that all its cells have.
type Ways = u16;
const INT_POINT: Ways = 1;
const INT_COMMA: Ways = 1 << 1;
const FLOAT_POINT: Ways = 1 << 2;
const FLOAT_COMMA: Ways = 1 << 3;
/// Nothing but digits. Too many for an integer make an id, not a float.
const DIGITS: Ways = 1 << 4;
const NO_LEADING_ZERO: Ways = 1 << 5;
const BOOLEAN: Ways = 1 << 6;
const MONTH_FIRST: Ways = 1 << 7;
const DAY_FIRST: Ways = 1 << 8;
const TRUE_OR_FALSE: Ways = 1 << 9;
/// An integer, perhaps written as `7.0`.
const WHOLE_POINT: Ways = 1 << 10;
const WHOLE_COMMA: Ways = 1 << 11;
/// A spreadsheet's number for a day from 1927 to 2099; and for one from 2000 to 2034.
const SERIAL_DATE: Ways = 1 << 12;
const RECENT_SERIAL_DATE: Ways = 1 << 13;
const NUMBER: Ways = FLOAT_POINT | FLOAT_COMMA;
const DATE: Ways = MONTH_FIRST | DAY_FIRST;
/// A column that has none of these is text.
const NOTATIONS: [Ways; 5] = [FLOAT_POINT, FLOAT_COMMA, MONTH_FIRST, DAY_FIRST, BOOLEAN];

/// A file's position among those read, and a line in it.
pub(crate) type Place = (usize, u64);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Example {
    pub place: Place,
    pub value: String,
}

/// What some of a column's cells allow. Merging is commutative, so the threads do not matter.
#[derive(Clone)]
pub(crate) struct Evidence {
    ways: Ways,
    values: u64,
    /// Cells that are numbers, dates or booleans.
    typed: u64,
    /// Cells such as `$5` and `12 kg`.
    decorated: u64,
    /// The first cell of each of these kinds.
    untyped: Option<Example>,
    marked: Option<Example>,
    ordered: Option<Example>,
    pub spelt_null: Option<Example>,
    /// An integer that a float would round.
    pub inexact: Option<Example>,
    number: Option<Example>,
    /// For each of [`NOTATIONS`], a cell that is not text, yet rules it out.
    against: [Option<Example>; NOTATIONS.len()],
}

/// A cell that reads in two ways, when nothing says which is meant.
pub(crate) enum Ambiguity<'a> {
    Decimal(&'a Example),
    DateOrder(&'a Example),
}

impl Default for Evidence {
    fn default() -> Self {
        Self {
            ways: Ways::MAX,
            values: 0,
            typed: 0,
            decorated: 0,
            untyped: None,
            marked: None,
            ordered: None,
            spelt_null: None,
            inexact: None,
            number: None,
            against: Default::default(),
        }
    }
}

impl Evidence {
    pub(crate) fn observe(&mut self, cell: &str, place: Place, spellings: &Spellings) {
        let cell = cell.trim();
        let note = |first: &mut Option<Example>| {
            first.get_or_insert_with(|| Example { place, value: excerpt(cell) });
        };
        if cell.is_empty() || spellings.lists(cell) {
            return;
        } else if is_usual_null(cell) {
            return note(&mut self.spelt_null);
        }
        let ways = ways_of(cell);
        let lost = self.ways & !ways;
        self.ways &= ways;
        self.values += 1;
        if ways & (NUMBER | DATE | BOOLEAN) == 0 {
            self.decorated += u64::from(is_decorated_number(cell));
            return note(&mut self.untyped);
        }
        self.typed += 1;
        if lost != 0 {
            let against = self.against.iter_mut().zip(NOTATIONS);
            against.filter(|(_, way)| lost & way != 0).for_each(|(first, _)| note(first));
        }
        if ways & NUMBER != 0 {
            note(&mut self.number);
        }
        if ways & (WHOLE_POINT | WHOLE_COMMA) != 0 && is_inexact(cell) {
            note(&mut self.inexact);
        }
        if ways & NUMBER != 0 && self.marked.is_none() && cell.contains(['.', ',']) {
            note(&mut self.marked);
        }
        if ways & DATE != 0
            && self.ordered.is_none()
            && parse_timestamp(cell, true) != parse_timestamp(cell, false)
        {
            note(&mut self.ordered);
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        fn earlier(first: &mut Option<Example>, other: Option<Example>) {
            *first = first.take().into_iter().chain(other).min();
        }
        self.ways &= other.ways;
        self.values += other.values;
        self.typed += other.typed;
        self.decorated += other.decorated;
        earlier(&mut self.untyped, other.untyped);
        earlier(&mut self.marked, other.marked);
        earlier(&mut self.ordered, other.ordered);
        earlier(&mut self.spelt_null, other.spelt_null);
        earlier(&mut self.inexact, other.inexact);
        earlier(&mut self.number, other.number);
        self.against.iter_mut().zip(other.against).for_each(|(first, other)| earlier(first, other));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.values == 0
    }

    /// The decimal mark, if this column proves it.
    pub(crate) fn decimal_comma(&self) -> Option<bool> {
        self.only(FLOAT_COMMA, FLOAT_POINT)
    }

    /// The order of day and month, if this column proves it.
    pub(crate) fn day_first(&self) -> Option<bool> {
        self.only(DAY_FIRST, MONTH_FIRST)
    }

    fn only(&self, yes: Ways, no: Ways) -> Option<bool> {
        let (yes, no) = (self.ways & yes != 0, self.ways & no != 0);
        (yes != no).then_some(yes)
    }

    /// The column's type, unless it is `given`, and how to read its cells. `usual` holds what to assume where
    /// the column proves nothing.
    pub(crate) fn settle(
        &self,
        given: Option<&DataType>,
        usual: Notation,
    ) -> Result<(DataType, Notation), Ambiguity<'_>> {
        let has = |ways: Ways| self.ways & ways != 0;
        let mut notation = Notation { guessed: given.is_none(), ..usual };
        let is_number = has(NUMBER) && has(NO_LEADING_ZERO) && (has(INT_POINT) || !has(DIGITS));
        if given.map_or(is_number, DataType::is_numeric) {
            notation.decimal_comma = self.decimal_comma().or(usual.decimal_comma);
            if let (None, Some(example), true) = (notation.decimal_comma, &self.marked, has(NUMBER)) {
                return Err(Ambiguity::Decimal(example));
            }
        }
        if given.is_none_or(|given| *given == DataType::Timestamp) {
            notation.day_first = self.day_first().or(usual.day_first);
            if let (None, Some(example), true) = (notation.day_first, &self.ordered, has(DATE)) {
                return Err(Ambiguity::DateOrder(example));
            }
        }
        let (int, whole) = if notation.decimal_comma == Some(true) {
            (INT_COMMA, WHOLE_COMMA)
        } else {
            (INT_POINT, WHOLE_POINT)
        };
        notation.zero_fractions = given.is_none() && !has(int) && has(whole) && self.inexact.is_some();
        let whole = has(int) || notation.zero_fractions;
        let data_type = match given {
            Some(given) => given.clone(),
            None if is_number && whole && !self.is_empty() => DataType::Int,
            None if is_number => DataType::F64,
            None if has(BOOLEAN) => DataType::Bool,
            None if has(DATE) => DataType::Timestamp,
            None => DataType::Text,
        };
        Ok((data_type, notation))
    }

    /// Whether [`Notation::decimal_comma`] decides any cell's value.
    pub(crate) fn has_decimal_marks(&self) -> bool {
        self.marked.is_some()
    }

    /// Whether [`Notation::day_first`] decides any cell's value.
    pub(crate) fn has_date_order(&self) -> bool {
        self.ordered.is_some()
    }

    /// In a boolean column.
    pub(crate) fn says_yes_or_no(&self) -> bool {
        self.ways & TRUE_OR_FALSE == 0
    }

    /// The first cell with a point or a comma, if that groups thousands.
    pub(crate) fn thousands(&self, notation: &Notation) -> Option<&Example> {
        let separator = if notation.decimal_comma == Some(true) { '.' } else { ',' };
        self.marked.as_ref().filter(|example| example.value.contains(separator))
    }

    /// The first cell, if all could be dates that a spreadsheet saved as numbers. `expected` widens their range.
    pub(crate) fn serial_date(&self, expected: bool) -> Option<&Example> {
        self.number
            .as_ref()
            .filter(|_| self.ways & if expected { SERIAL_DATE } else { RECENT_SERIAL_DATE } != 0)
    }

    /// The first cell that made a text column of one that looks meant for numbers, dates or booleans.
    pub(crate) fn spoiler(&self) -> Option<&Example> {
        self.untyped.as_ref().filter(|_| (self.typed + self.decorated) * 3 >= self.values * 2)
    }

    /// The cell that ruled out the last notation, in a column of nothing but numbers, dates and booleans.
    pub(crate) fn clash(&self) -> Option<&Example> {
        let is_mixed = self.untyped.is_none() && self.ways & (NUMBER | DATE | BOOLEAN) == 0;
        self.against.iter().flatten().max().filter(|_| is_mixed)
    }
}

fn ways_of(cell: &str) -> Ways {
    let flag = |holds: bool, way: Ways| if holds { way } else { 0 };
    let plain = flag(!has_leading_zero(cell), NO_LEADING_ZERO);
    let serial = |value: f64| {
        flag((10_000.0..73_051.0).contains(&value), SERIAL_DATE)
            | flag((36_526.0..49_310.0).contains(&value), RECENT_SERIAL_DATE)
    };
    let unsigned = cell.strip_prefix('-').unwrap_or(cell);
    if !unsigned.is_empty() && unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
        let int = |value: i64| INT_POINT | INT_COMMA | WHOLE_POINT | WHOLE_COMMA | serial(value as f64);
        return plain | DIGITS | NUMBER | cell.parse().map_or(0, int);
    }
    let number = |comma, float, int, whole| match parse_float::<f64>(cell, Some(comma)) {
        Some(value) if value.fract() != 0.0 => float | serial(value),
        Some(_) if parse_int(cell, Some(comma)).is_some() => float | int | whole,
        Some(value) => float | serial(value) | flag(parse_whole(cell, Some(comma)).is_some(), whole),
        None => 0,
    };
    let as_number = number(false, FLOAT_POINT, INT_POINT, WHOLE_POINT)
        | number(true, FLOAT_COMMA, INT_COMMA, WHOLE_COMMA);
    if as_number != 0 {
        return plain | as_number;
    }
    flag(parse_boolean_word(cell).is_some(), BOOLEAN | flag(cell.len() > "yes".len(), TRUE_OR_FALSE))
        | flag(parse_timestamp(cell, false).is_some(), MONTH_FIRST)
        | flag(parse_timestamp(cell, true).is_some(), DAY_FIRST)
}

fn is_inexact(cell: &str) -> bool {
    let value = || [false, true].into_iter().find_map(|comma| parse_whole(cell, Some(comma)));
    cell.len() > f64::DIGITS as usize && value().is_some_and(|value| value as f64 as i128 != value.into())
}

fn is_decorated_number(cell: &str) -> bool {
    let is_unit = |unit: &str| unit.chars().count() <= 3 && !unit.contains(|c: char| c.is_ascii_digit());
    let cell = cell.rsplit_once(' ').filter(|(_, unit)| is_unit(unit)).map_or(cell, |(number, _)| number);
    let bare = cell.trim_matches(['$', '€', '£', '¥', '₹', '%', '(', ')', '-', ' ', '\u{a0}']);
    [false, true].into_iter().any(|comma| parse_float::<f64>(bare, Some(comma)).is_some())
}
