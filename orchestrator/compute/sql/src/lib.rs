//! SQL over stored tables, and expressions over one row. Only this crate knows DataFusion.
//!
//! A [`Session`] runs queries, a [`Derivation`] is what `derive` leaves in a model, and
//! [`check_query`] finds mistakes when only the columns' names are known. `planning` turns text
//! into a logical plan, and `running` turns that into rows.
//!
//! - **A query sees its tables and nothing else.** No file format, URL or statement is registered.
//! - **The same tables give the same bytes on any number of threads.** Each operator takes all its
//!   rows in one order, and has a share of memory that no other can touch. Threads only let
//!   operators work at the same time, like stations on a line, or the lanes of an aggregate.

mod condition;
mod derivation;
mod expression;
mod planning;
mod running;
mod session;
mod spellings;
#[cfg(test)]
mod tests;
mod types;

pub use condition::{Breaches, check_condition};
pub use derivation::Derivation;
pub use expression::{Mention, columns_in};
pub use planning::{Heading, MAX_SQL_BYTES, TableNames, check_query, table_names};
pub use running::{Limits, Rows};
pub use session::Session;
pub use spellings::{Source as ColumnSource, inherited as inherited_spellings};
