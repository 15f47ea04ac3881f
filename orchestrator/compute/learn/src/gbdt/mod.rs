//! Gradient-boosted decision trees: histogram-based, grown leaf by leaf.
//!
//! Two passes over the source choose each feature's `bins` and fill a `matrix` of bin numbers. Each round
//! of the `booster` then takes `gradients`, rounds them to integers (`quantize`), and has a `grower` make a
//! tree from `histogram`s, the best `split` of each and a `partition` of the rows. In a gang each rank does
//! this for its own rows, and `ranks` joins their histograms and splits.

mod bins;
mod booster;
mod categorical;
mod encode;
mod export;
mod frame;
mod gain;
mod gradients;
mod grower;
mod histogram;
mod ladder;
mod layout;
mod matrix;
mod options;
mod partition;
mod predict;
mod quantile;
mod quantize;
mod ranks;
mod sample;
mod split;
mod stopping;
#[cfg(test)]
mod tests;
mod tree;
mod wire;

pub use booster::train;
pub use export::to_lightgbm_text;
pub use options::{ALIASES, Options};
pub(crate) use predict::ForestScorer;
pub use tree::{Child, Forest, Importance, Node, Rule, Split, Tree};
