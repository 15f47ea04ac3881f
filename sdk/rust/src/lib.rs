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
//! `millrace plugin build` compiles the crate to WebAssembly. It also compiles natively, so `cargo test`
//! and a debugger work as usual: see [`testing`].

mod batch;
mod column;
mod description;
mod error;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod guest;
pub mod host;
pub mod http;
mod metric;
mod state;
mod task;
pub mod testing;
mod trainer;
mod transform;
mod vocabulary;
mod wire;

pub use batch::{Batch, DataType, Field, Target};
pub use column::{Bits, Categories, Column, Strings, Values, Vectors};
pub use description::{About, Description, Exported, Kind, Layout, NoOptions, Problem};
pub use error::{Error, Result};
pub use metric::{Metric, Report, Scored};
pub use serde_json::{Value, json};
pub use state::Outcome;
pub use task::{Input, Inputs, Task};
pub use trainer::{Pass, Trainer, TrainerSession};
pub use transform::{Mapping, Transform, TransformSession};
pub use vocabulary::Vocabulary;

/// Makes a type the crate's plugin. The kind is `transform`, `trainer`, `metric` or `task`.
///
/// The plugin's name, version and summary are the package's `name`, `version` and `description`.
/// `export!(task: Greet, name: "greet")` gives it another name.
///
/// ```
/// # use millrace_sdk::{Inputs, NoOptions, Result, Task};
/// struct Greet;
///
/// impl Task for Greet {
///     type Options = NoOptions;
///     type Output = &'static str;
///
///     fn run(_: NoOptions, _: Inputs) -> Result<&'static str> {
///         Ok("hello")
///     }
/// }
///
/// millrace_sdk::export!(task: Greet);
/// ```
#[macro_export]
macro_rules! export {
    ($kind:ident: $plugin:ty) => {
        $crate::export!($kind: $plugin, name: env!("CARGO_PKG_NAME"));
    };
    ($kind:ident: $plugin:ty, name: $name:expr) => {
        impl $crate::Exported for $plugin {
            fn description() -> $crate::Description {
                $crate::Description::$kind::<Self>($name, env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"))
            }
        }

        // Nothing else uses the type in a native build, which would call it dead code.
        const _: fn() -> $crate::Description = <$plugin as $crate::Exported>::description;

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            type Component = $crate::guest::Component<$plugin>;
            $crate::guest::$kind::export!(Component with_types_in $crate::guest::$kind);
        };
    };
}
