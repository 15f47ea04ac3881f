//! Write millrace plugins in Rust.
//!
//! Implement one of four traits, and name the type in [`export!`]:
//!
//! | Trait | Does |
//! |---|---|
//! | [`Transform`], or [`Mapping`] if there is nothing to learn | turns columns into other columns |
//! | [`Trainer`] | learns a model |
//! | [`Metric`] | judges predictions |
//! | [`Task`] | turns JSON into JSON |
//!
//! ```
//! use millrace_sdk::{Batch, Column, DataType, Field, Mapping, NoOptions, Result};
//!
//! struct Log(Vec<Field>);
//!
//! impl Mapping for Log {
//!     type Options = NoOptions;
//!     const ACCEPTS: &[DataType] = DataType::NUMBERS;
//!
//!     fn new(_: NoOptions, fields: &[Field]) -> Result<Self> {
//!         Ok(Self(fields.to_vec()))
//!     }
//!
//!     fn outputs(&self) -> Vec<Field> {
//!         self.0.iter().map(|field| field.with_type(DataType::Float64)).collect()
//!     }
//!
//!     fn apply(&self, batch: Batch) -> Result<Vec<Column>> {
//!         let log = |column: &Column| Ok(column.numbers()?.map(|x| x.map(f64::ln_1p)).collect());
//!         batch.columns.iter().map(log).collect()
//!     }
//! }
//!
//! millrace_sdk::export!(transform: Log);
//! ```
//!
//! `millrace plugin build` compiles the crate to WebAssembly. It also compiles natively, so
//! `cargo test` and a debugger work as usual: see [`testing`].
//!
//! Columns cross the boundary as typed records in Arrow's layout, a batch at a time, so a plugin
//! needs no Arrow library and pays one copy each way. The host uses these same column types, and
//! the same code checks whatever comes off the wire on either side.

mod batch;
mod column;
mod description;
mod error;
mod export;
mod field;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod guest;
pub mod host;
pub mod http;
mod level;
mod metric;
mod random;
mod state;
pub mod stats;
mod task;
pub mod testing;
mod trainer;
mod transform;
mod vocabulary;
mod wire;

pub use batch::Batch;
pub use column::{Bits, Categories, Column, Strings, Values, Vectors};
pub use description::{About, Description, Exported, Kind, NoOptions};
pub use error::{Error, Result};
pub use field::{DataType, Field, Target};
pub use metric::{Metric, Report, Scored};
pub use random::splitmix64;
pub use serde_json::{Value, json};
pub use state::Outcome;
pub use task::{Input, Inputs, Task};
pub use trainer::{Pass, Problem, Trainer, TrainerSession};
pub use transform::{Layout, Mapping, Transform, TransformSession};
pub use vocabulary::Vocabulary;
