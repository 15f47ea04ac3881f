//! The contract between the engine and the work it runs.
//!
//! The engine sees steps only through [`Catalog`] (before a run) and [`StepRunner`] (during one),
//! and steps see the engine only through [`Context`]. Neither side depends on the other's crates,
//! and this one depends on neither. So an edit to the engine never recompiles Arrow or wasmtime.
//!
//! Start at [`StepKind`], in which a step declares all that the engine must know of it.

mod blobs;
mod catalog;
mod code;
mod describer;
mod digest;
mod distribution;
mod failure;
mod gang;
mod given;
mod inquiry;
mod measurement;
mod model_summary;
mod output;
mod params;
mod query;
mod runner;
mod scorer;
mod suggest;

pub use blobs::{BlobWriter, Blobs};
pub use catalog::{
    Caching, Catalog, Flow, Port, PortKind, Powers, Problem, Shape, StepKind, StepPreview,
};
pub use code::{CodeUsed, Installed, content_at, split_function};
pub use describer::{Describer, PluginInfo};
pub use digest::{Digest, ParseDigestError};
pub use distribution::{Bin, Distribution, Distributions, Histogram, LevelCount, Levels};
pub use failure::{BrokenRule, Failure, FailureKind};
pub use gang::{Channel, Gang};
pub use given::{EarlierReading, GivenTable};
pub use inquiry::{
    Answer, Inquiry, Querier, QueryColumn, QueryResult, StepTable, Wanted, Workspace,
};
pub use measurement::{
    Comparison, Difference, Finding, Fold, Intervals, MadeFeatures, Measurement, Metrics, Slice,
    ToBeat, implied,
};
pub use model_summary::{ModelKind, ModelSummary};
pub use output::{Artifact, ArtifactKind, Output};
pub use params::{Params, Reference};
pub use query::{Bindings, Query, quote_name};
pub use runner::{
    Checkpoint, Context, Grants, Implementation, Input, InputItem, Invocation, Level, Options,
    Progress, Rendezvous, StepRunner, parse_options, pick_by_name,
};
pub use scorer::{Scorer, Scores};
pub use suggest::nearest;
