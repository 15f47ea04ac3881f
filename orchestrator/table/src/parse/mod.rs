//! From text and JSON to typed values.

mod builder;
mod cast;
mod number;
mod spellings;

pub use builder::ColumnBuilder;
pub use cast::Misfit;
pub use spellings::Spellings;
