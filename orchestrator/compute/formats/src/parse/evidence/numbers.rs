//! The cells of a column that are numbers.

use std::collections::BTreeMap;

use super::{Doubt, Example, Seen, keep_earlier};
use crate::parse::{has_leading_zero, overflowed, parse_float, parse_int, parse_whole, undecorate};

/// The ways in which a cell can be read. A column has those that all its cells have.
type Ways = u16;
const FLOAT_POINT: Ways = 1;
const FLOAT_COMMA: Ways = 1 << 1;
const INT_POINT: Ways = 1 << 2;
const INT_COMMA: Ways = 1 << 3;
/// An integer, perhaps written as `7.0`.
const WHOLE_POINT: Ways = 1 << 4;
const WHOLE_COMMA: Ways = 1 << 5;
/// Nothing but digits. Too many for an integer make an id, not a float.
const DIGITS: Ways = 1 << 6;
/// A spreadsheet's number for a day from 1927 to 2099; and for one from 2000 to 2034.
pub(super) const SERIAL_DATE: Ways = 1 << 7;
pub(super) const RECENT_SERIAL_DATE: Ways = 1 << 8;
const NUMBER: Ways = FLOAT_POINT | FLOAT_COMMA;

/// Enough to tell one unit from several.
const MAX_UNITS: usize = 8;

#[derive(Clone, Default)]
pub(crate) struct Numbers {
    pub count: u64,
    /// Those without a unit.
    pub(super) bare_count: u64,
    /// Those that some cell does not have.
    ruled_out: Ways,
    /// The first cell with each unit. The empty one stands for none, on a number other than zero.
    units: BTreeMap<String, Example>,
    /// The first cell of each of these kinds.
    pub(super) first: Option<Example>,
    pub(super) leading_zero: Option<Example>,
    with_point: Option<Example>,
    with_comma: Option<Example>,
    needs_point: Option<Example>,
    needs_comma: Option<Example>,
    /// An integer that a float would round.
    pub inexact: Option<Example>,
}

impl Numbers {
    /// Whether the cell is a number.
    pub(super) fn observe(&mut self, seen: Seen<'_>) -> bool {
        self.add(seen, seen.cell, "")
            || undecorate(seen.cell)
                .is_some_and(|parts| self.add(seen, &parts.number, &parts.unit.unwrap_or_default()))
    }

    fn add(&mut self, seen: Seen<'_>, number: &str, unit: &str) -> bool {
        let mut ways = ways_of(number);
        if ways & NUMBER == 0 {
            return false;
        }
        if unit.is_empty() {
            self.bare_count += 1;
        } else {
            ways &= !(SERIAL_DATE | RECENT_SERIAL_DATE);
        }
        self.count += 1;
        self.ruled_out |= !ways;
        let is_bare_zero = unit.is_empty() && number == "0";
        if !is_bare_zero && !self.units.contains_key(unit) {
            self.add_unit(unit.to_owned(), seen.example());
        }
        seen.note(&mut self.first);
        let is_whole = ways & (WHOLE_POINT | WHOLE_COMMA) != 0;
        let kinds = [
            (&mut self.leading_zero, has_leading_zero(number)),
            (&mut self.with_point, number.contains('.')),
            (&mut self.with_comma, number.contains(',')),
            (&mut self.needs_point, ways & FLOAT_COMMA == 0),
            (&mut self.needs_comma, ways & FLOAT_POINT == 0),
            (&mut self.inexact, is_whole && is_inexact(number)),
        ];
        for (first, holds) in kinds {
            if holds {
                seen.note(first);
            }
        }
        true
    }

    fn add_unit(&mut self, unit: String, example: Example) {
        let first = self.units.entry(unit).or_insert_with(|| example.clone());
        *first = example.min(first.clone());
        if self.units.len() > MAX_UNITS {
            self.units.pop_last();
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.bare_count += other.bare_count;
        self.ruled_out |= other.ruled_out;
        for (unit, example) in other.units {
            self.add_unit(unit, example);
        }
        keep_earlier(&mut self.first, other.first);
        keep_earlier(&mut self.leading_zero, other.leading_zero);
        keep_earlier(&mut self.with_point, other.with_point);
        keep_earlier(&mut self.with_comma, other.with_comma);
        keep_earlier(&mut self.needs_point, other.needs_point);
        keep_earlier(&mut self.needs_comma, other.needs_comma);
        keep_earlier(&mut self.inexact, other.inexact);
    }

    /// Whether the decimal mark is a comma, if these cells prove either.
    pub(crate) fn proof(&self) -> Result<Option<bool>, Doubt<'_>> {
        match (&self.needs_point, &self.needs_comma) {
            (Some(point), Some(comma)) => Err(Doubt::mixed_notations(point.max(comma))),
            (None, None) => Ok(None),
            (_, comma) => Ok(Some(comma.is_some())),
        }
    }

    /// The first cell whose value depends on the decimal mark, and whether it has a point.
    pub(crate) fn marked(&self) -> Option<(&Example, bool)> {
        let point = self.with_point.iter().map(|example| (example, true));
        let comma = self.with_comma.iter().map(|example| (example, false));
        point.chain(comma).min()
    }

    /// The first cell in which the other mark groups thousands.
    pub(crate) fn thousands(&self, decimal_comma: Option<bool>) -> Option<&Example> {
        if decimal_comma? {
            self.with_point.as_ref()
        } else {
            self.with_comma.as_ref()
        }
    }

    /// Whether all are written as integers.
    pub(crate) fn are_ints(&self, decimal_comma: Option<bool>) -> bool {
        let comma = decimal_comma == Some(true);
        self.has(if comma { INT_COMMA } else { INT_POINT })
    }

    /// Whether all are integers, some perhaps written as `7.0`.
    pub(crate) fn are_whole(&self, decimal_comma: Option<bool>) -> bool {
        let comma = decimal_comma == Some(true);
        self.has(if comma { WHOLE_COMMA } else { WHOLE_POINT })
    }

    /// Whether they have fractions, with a point as the decimal mark unless they rule that out.
    pub(crate) fn has_fractions(&self) -> bool {
        !self.has(DIGITS) && !self.are_whole(Some(self.needs_comma.is_some()))
    }

    pub(super) fn are_too_long(&self) -> bool {
        self.has(DIGITS) && !self.has(INT_POINT)
    }

    /// The one unit that any of them has.
    pub(crate) fn unit(&self) -> Result<Option<&str>, Doubt<'_>> {
        let mut named = self.units.iter().filter(|(unit, _)| !unit.is_empty());
        match (named.next(), named.next()) {
            (Some((_, one)), Some((_, other))) => {
                Err(Doubt::mixed_units(one.min(other), one.max(other)))
            }
            (only, _) => Ok(only.map(|(unit, _)| unit.as_str())),
        }
    }

    pub(super) fn units(&self) -> impl Iterator<Item = &str> {
        let units = self.units.keys().map(String::as_str);
        units.filter(|unit| !unit.is_empty())
    }

    pub(super) fn bare(&self) -> Option<&Example> {
        self.units.get("")
    }

    /// The first two cells that differ in their unit, or in having one. The rarer comes second.
    pub(super) fn unlike_units(&self) -> Option<(&Example, &Example)> {
        let mut examples: Vec<&Example> = self.units.values().collect();
        examples.sort();
        let [first, second, ..] = examples[..] else {
            return None;
        };
        let is_mostly_bare = self.bare_count * 2 > self.count;
        if is_mostly_bare && self.bare() == Some(second) {
            return Some((second, first));
        }
        Some((first, second))
    }

    pub(super) fn has(&self, way: Ways) -> bool {
        self.ruled_out & way == 0
    }
}

fn ways_of(cell: &str) -> Ways {
    let unsigned = cell.strip_prefix('-').unwrap_or(cell);
    if unsigned.is_empty() || !unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
        return ways_with_mark(cell, false, [FLOAT_POINT, INT_POINT, WHOLE_POINT])
            | ways_with_mark(cell, true, [FLOAT_COMMA, INT_COMMA, WHOLE_COMMA]);
    }
    const INTEGER: Ways = INT_POINT | INT_COMMA | WHOLE_POINT | WHOLE_COMMA;
    match cell.parse::<i64>() {
        Ok(value) => DIGITS | NUMBER | INTEGER | ways_as_date(value as f64),
        Err(_) => DIGITS | NUMBER,
    }
}

fn ways_with_mark(cell: &str, decimal_comma: bool, [float, int, whole]: [Ways; 3]) -> Ways {
    let comma = Some(decimal_comma);
    match parse_float::<f64>(cell, comma) {
        Some(value) if overflowed(value, cell) => 0,
        Some(value) if value.fract() != 0.0 => float | ways_as_date(value),
        Some(_) if parse_int(cell, comma).is_some() => float | int | whole,
        Some(value) if parse_whole(cell, comma).is_some() => float | whole | ways_as_date(value),
        Some(value) => float | ways_as_date(value),
        None => 0,
    }
}

fn ways_as_date(days: f64) -> Ways {
    match days {
        36_526.0..49_310.0 => SERIAL_DATE | RECENT_SERIAL_DATE,
        10_000.0..73_051.0 => SERIAL_DATE,
        _ => 0,
    }
}

fn is_inexact(cell: &str) -> bool {
    if cell.len() <= f64::DIGITS as usize {
        return false;
    }
    let value = parse_whole(cell, Some(false)).or_else(|| parse_whole(cell, Some(true)));
    value.is_some_and(|value| value as f64 as i128 != value.into())
}
