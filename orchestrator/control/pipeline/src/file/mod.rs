//! From the text of a pipeline file to a [`Plan`](crate::plan::Plan), or to every problem with it.
//!
//! Each stage reports what it finds and goes on with what is left, so that one pass finds all the
//! problems: `yaml` parses, `reader` makes a `draft` of each step, `order` sorts them, `flow`
//! follows their outputs, and `assemble` writes the plan. `document` calls them in that order.

mod assemble;
mod choosing;
mod diagnostic;
mod document;
mod draft;
mod flow;
mod given;
mod grants;
mod header;
mod kinds;
mod limits;
mod node;
mod options;
mod order;
mod outline;
mod params;
mod place;
mod placing;
mod ports;
mod queries;
mod reader;
mod scalar;
mod schema;
mod search;
mod secrets;
mod seeds;
mod settings;
mod substitute;
mod sweep;
#[cfg(test)]
mod tests;
pub mod typed;
mod yaml;

pub(crate) use self::diagnostic::suggestion;
pub use self::{
    diagnostic::{Diagnostic, Severity, StepProblem, render},
    document::{Compiled, Document},
    header::UNNAMED,
    kinds::{Environment, FindPlugin, is_plugin_path},
    limits::MAX_SOURCE_BYTES,
    outline::{Mentions, Outline},
    placing::{check_label, check_pool, check_taint},
    scalar::parse_duration,
    schema::json_schema,
};
