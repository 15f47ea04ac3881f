//! From text, JSON and other programs' Arrow types to a table's values.

mod builder;
mod cast;
mod cell;
mod census;
mod digits;
mod escaping;
mod evidence;
pub(crate) mod import;
mod levels;
mod misfit;
mod notation;
mod number;
mod plain;
mod text;
mod texts;
pub(crate) mod time;
mod trained;
mod units;
mod words;

pub use self::{
    builder::ColumnBuilder,
    cast::cast,
    import::{array as import_array, data_type as import_type},
    misfit::Misfit,
    plain::{PlainCell, PlainReader},
    time::parse_timestamp,
    trained::TrainedColumn,
};
pub(crate) use self::{
    cast::cast_with,
    cell::Cell,
    census::Census,
    escaping::Escaping,
    evidence::{Dates, Doubt, Evidence, Example, Kind, Numbers, Place, Use},
    levels::CodeMerge,
    misfit::excerpt,
    notation::Notation,
    number::{
        has_leading_zero, is_canonical_int, overflowed, parse_float, parse_int, parse_whole, whole,
    },
    text::{TextRules, rewrite, tidy},
    units::{PERCENT, is_currency, is_known_unit, undecorate},
    words::{is_null_word, is_placeholder, parse_bit, parse_boolean, parse_boolean_word},
};
