//! What to tell the user about a value that does not fit its column.

use std::fmt;

use millrace_table::{DataType, DateOrder};

use super::{Notation, parse_float, time, undecorate};

/// A value that cannot be read as its column's.
#[derive(Debug)]
pub struct Misfit {
    /// Counted from 0.
    pub row: usize,
    problem: String,
    /// Whether the value is simply of another type. Otherwise the problem says what to do.
    pub is_of_another_type: bool,
}

impl Misfit {
    pub(crate) fn new(row: usize, value: &str, wanted: &DataType, notation: &Notation) -> Self {
        let doubt = match wanted {
            DataType::Timestamp => date_doubt(value.trim()).map(str::to_owned),
            _ if wanted.is_numeric() => number_doubt(value, notation),
            _ => None,
        };
        if let Some(doubt) = doubt {
            return Self::because(row, format!("`{}` {doubt}", excerpt(value)));
        }
        let wanted = match wanted {
            DataType::Bool => "true or false",
            DataType::Int => "a whole number",
            DataType::F32 | DataType::F64 => "a number",
            DataType::Timestamp => "an unambiguous date or time",
            DataType::Text => "text",
            DataType::List => "a list",
            DataType::Vector { .. } => "a vector",
        };
        Self {
            row,
            problem: format!("`{}` is not {wanted}", excerpt(value)),
            is_of_another_type: true,
        }
    }

    pub(super) fn because(row: usize, problem: String) -> Self {
        Self {
            row,
            problem,
            is_of_another_type: false,
        }
    }

    /// The problem, for a column whose type is a model's.
    pub fn in_scoring(&self) -> String {
        if self.is_of_another_type {
            format!("{self}, as it was in training")
        } else {
            self.to_string()
        }
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problem)
    }
}

/// Why a cell that may be a date was not taken.
fn date_doubt(cell: &str) -> Option<&'static str> {
    let readings = DateOrder::ALL.map(|order| time::parse_in_order(cell, order));
    if readings != [None; 3] {
        Some("does not have a known order of day and month; write it year first, as 2027-03-04")
    } else if cell.parse().ok().and_then(time::from_serial).is_some() {
        Some("is a number; if it is a spreadsheet's date, make the column `timestamp` with `types`")
    } else {
        None
    }
}

/// Why a cell that is a number was not taken.
fn number_doubt(cell: &str, notation: &Notation) -> Option<String> {
    let parts = undecorate(cell.trim())?;
    let with_point = parse_float::<f64>(&parts.number, Some(false));
    let with_comma = parse_float::<f64>(&parts.number, Some(true));
    let number = with_point.or(with_comma)?;
    let reads_both_ways = cell.contains('.') && with_point.is_some() && with_comma.is_some();
    let doubt = if parts.unit.is_some_and(|unit| !notation.takes_unit(&unit)) {
        if let Some(own) = &notation.unit {
            return Some(format!("is not in `{own}`, the column's unit; convert it"));
        }
        "has a unit, but the column's numbers have none; write it as they are"
    } else if notation.points_too && reads_both_ways {
        "could have decimals or thousands; give it as a number, not as text"
    } else if notation.is_percent() && !cell.contains('%') && !notation.takes_bare(number) {
        "could be a share or a percentage, in a column written with `%`; write it with its `%`"
    } else {
        return None;
    };
    Some(doubt.to_owned())
}

/// The start of a user's value, safe to put in a message.
pub(crate) fn excerpt(value: &str) -> String {
    const SHOWN: usize = 60;
    let mut shown = String::new();
    for (at, c) in value.chars().enumerate() {
        match c {
            _ if at == SHOWN => return shown + "…",
            _ if c.is_control() => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    shown
}
