//! Gradient-boosted decision trees: histogram-based, grown leaf by leaf.
//!
//! Two passes over the source choose each feature's `bins` and fill a `matrix` of bin numbers, so
//! the raw table is never in memory. Each round of `train` then has the `booster` take `gradients`,
//! round them to integers (`quantize`), and have a `grower` make a tree from `histogram`s, a
//! `search` of each for its best split and a `partition` of the `rows`. On a wide table a `draft` of
//! the tree comes first. In a gang each rank does this for its own rows, and `ranks` joins their
//! histograms and splits.

mod aliases;
mod bag;
mod bins;
mod booster;
mod boosting;
mod categorical;
mod draft;
mod encode;
mod export;
mod foresight;
mod frame;
mod gain;
mod gradients;
mod grower;
mod histogram;
mod ladder;
mod lambdarank;
mod layout;
mod matrix;
mod numeric;
mod options;
mod partition;
mod predict;
mod quantile;
mod quantize;
mod ranks;
mod reducer;
mod rows;
mod sample;
mod search;
mod split;
mod stopping;
mod symmetric;
#[cfg(test)]
mod tests;
mod train;
mod tree;
mod wire;

pub use aliases::ALIASES;
pub use boosting::Boosting;
pub use export::to_lightgbm_text;
pub use frame::last_to_round_below;
pub use options::Options;
pub(crate) use predict::ForestScorer;
pub use train::train;
pub use tree::{Child, Forest, Importance, Node, Rule, Split, Tree};
