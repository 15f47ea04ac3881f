//! Trees in a tenth of their usual room, since a blend has tens of thousands.

use millrace_learn::{
    gbdt::{Child, Forest, Node, Rule, Split, Tree},
    math::floor_to_f32,
};
use serde::{Deserialize, Serialize};

/// A tree over single-precision features. Of what training saw, it keeps only each leaf's rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PackedTree {
    /// A feature, its test, and the left and the right child.
    splits: Vec<(u32, Test, [i32; 2])>,
    leaves: Vec<(f32, u32)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Test {
    AtMost(f32),
    AtMostOrNull(f32),
    Present,
    Levels(Vec<u32>),
}

impl PackedTree {
    /// With its leaves' values multiplied by `factor`.
    pub(crate) fn new(tree: &Tree, factor: f64) -> Self {
        let split = |it: &Split| (it.feature, Test::new(&it.rule), [it.left.0, it.right.0]);
        let leaf = |leaf: &Node| ((leaf.value * factor) as f32, leaf.rows as u32);
        Self {
            splits: tree.splits.iter().map(split).collect(),
            leaves: tree.leaves.iter().map(leaf).collect(),
        }
    }

    fn unpack(&self) -> Tree {
        let split = |(feature, test, [left, right]): &(u32, Test, [i32; 2])| Split {
            feature: *feature,
            rule: test.rule(),
            left: Child(*left),
            right: Child(*right),
            gain: 0.0,
            node: Node::default(),
        };
        let leaf = |&(value, rows): &(f32, u32)| Node {
            value: value.into(),
            rows: rows.into(),
            weight: 0.0,
        };
        Tree {
            splits: self.splits.iter().map(split).collect(),
            leaves: self.leaves.iter().map(leaf).collect(),
        }
    }
}

/// A forest whose scores start from 0.
pub(crate) fn unpack(trees: &[PackedTree], outputs: usize) -> Forest {
    Forest {
        base: vec![0.0; outputs],
        trees: trees.iter().map(PackedTree::unpack).collect(),
        single_precision: false,
    }
}

impl Test {
    fn new(rule: &Rule) -> Self {
        match *rule {
            Rule::AtMost {
                threshold,
                nulls_left: false,
            } => Self::AtMost(floor_to_f32(threshold)),
            Rule::AtMost { threshold, .. } => Self::AtMostOrNull(floor_to_f32(threshold)),
            Rule::Present => Self::Present,
            Rule::Levels(ref codes) => Self::Levels(codes.clone()),
            Rule::Bands { .. } => unreachable!("only imported trees have bands"),
        }
    }

    fn rule(&self) -> Rule {
        let at_most = |threshold: f32, nulls_left| Rule::AtMost {
            threshold: threshold.into(),
            nulls_left,
        };
        match *self {
            Self::AtMost(threshold) => at_most(threshold, false),
            Self::AtMostOrNull(threshold) => at_most(threshold, true),
            Self::Present => Rule::Present,
            Self::Levels(ref codes) => Rule::Levels(codes.clone()),
        }
    }
}
