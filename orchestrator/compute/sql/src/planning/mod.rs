//! From SQL to a logical plan, or to a mistake and its place.

mod arithmetic;
mod dialect;
mod intervals;
mod mistakes;
mod names;
mod origins;
mod planner;
mod sums;
mod syntax;
mod vetting;

pub(crate) use self::{
    dialect::DIALECT,
    mistakes::{Mistake, describe, written_range},
    names::respell,
    origins::{Origin, origins},
    planner::{Planner, reportable},
    syntax::{on_deep_stack, parse_expression, parse_query},
    vetting::{Scope, vet},
};
pub use self::{
    names::{TableNames, table_names},
    planner::{Heading, check_query},
    syntax::MAX_SQL_BYTES,
};
