//! From text and JSON to typed values.

mod builder;
mod cast;
mod cell;
mod evidence;
mod levels;
mod number;
mod spellings;
mod text;
mod trained;
mod units;
mod words;

pub use builder::ColumnBuilder;
pub(crate) use builder::Notation;
pub use cast::Misfit;
pub(crate) use cast::excerpt;
pub(crate) use cell::Cell;
pub(crate) use evidence::{Dates, Doubt, Evidence, Example, Kind, Numbers, Place, Use};
pub(crate) use levels::{Census, CodeMerge};
pub(crate) use number::{is_canonical_int, parse_float, whole};
pub(crate) use spellings::ColumnSpelling;
pub use spellings::Spellings;
pub(crate) use text::{Escaping, NullWords, TextRules, tidy};
pub use trained::TrainedColumn;
pub(crate) use units::{is_known_unit, undecorate};
pub(crate) use words::{is_null_word, is_placeholder};
