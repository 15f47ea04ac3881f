//! From text, JSON and other programs' Arrow types to a table's values.

mod builder;
mod cast;
mod cell;
mod census;
mod escaping;
mod evidence;
pub(crate) mod import;
mod levels;
mod misfit;
mod notation;
mod number;
mod text;
pub(crate) mod time;
mod trained;
mod units;
mod words;

pub use self::{
    builder::ColumnBuilder, cast::cast, misfit::Misfit, time::parse_timestamp,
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
    number::{is_canonical_int, parse_float, whole},
    text::{NullWords, TextRules, rewrite, tidy},
    units::{is_known_unit, undecorate},
    words::{is_null_word, is_placeholder},
};
