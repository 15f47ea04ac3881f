//! A tree as either library has it.

use std::mem;

use millrace_learn::gbdt::{Child, Node};

use super::decision::Decision;

/// The most bounds and levels in all of a model's splits. A short file can describe a great many.
const MAX_SET_ENTRIES: usize = 100_000_000;

/// Laid out as [`millrace_learn::gbdt::Tree`] is.
#[derive(Default)]
pub(super) struct SourceTree {
    pub splits: Vec<SourceSplit<Child>>,
    pub leaves: Vec<Node>,
}

pub(super) struct SourceSplit<Link> {
    pub feature: usize,
    pub decision: Decision,
    /// The left, then the right.
    pub children: [Link; 2],
    pub gain: f64,
    pub node: Node,
}

/// A node of a library's tree, which links to others by their numbers.
pub(super) enum SourceNode {
    Leaf(Node),
    Split(SourceSplit<usize>),
}

/// Counts towards [`MAX_SET_ENTRIES`].
#[derive(Default)]
pub(super) struct Budget(usize);

impl SourceTree {
    /// Walks down from node 0 of `count`. Nodes that no row reaches, such as pruned ones, are left
    /// out.
    pub(super) fn walk(
        count: usize,
        mut read: impl FnMut(usize) -> Result<SourceNode, String>,
    ) -> Result<Self, String> {
        let mut tree = Self::default();
        let mut is_reached = vec![false; count];
        let mut pending = vec![(0, None::<(usize, usize)>)];
        while let Some((number, parent)) = pending.pop() {
            if is_reached
                .get_mut(number)
                .is_none_or(|it| mem::replace(it, true))
            {
                return Err("its nodes do not form a tree".to_owned());
            }
            let child = match read(number)? {
                SourceNode::Leaf(leaf) => tree.add_leaf(leaf)?,
                SourceNode::Split(split) => {
                    let index = tree.splits.len();
                    let [left, right] = split.children;
                    pending.extend([(right, Some((index, 1))), (left, Some((index, 0)))]);
                    tree.add_split(split)
                }
            };
            if let Some((index, side)) = parent {
                tree.splits[index].children[side] = child;
            }
        }
        Ok(tree)
    }

    fn add_leaf(&mut self, leaf: Node) -> Result<Child, String> {
        if !leaf.value.is_finite() {
            return Err(format!("a leaf has the value {}", leaf.value));
        }
        self.leaves.push(storable(leaf));
        Ok(Child::leaf(self.leaves.len() - 1))
    }

    /// Its children are linked as they are added.
    fn add_split(&mut self, split: SourceSplit<usize>) -> Child {
        self.splits.push(SourceSplit {
            feature: split.feature,
            decision: split.decision,
            children: [Child::leaf(0); 2],
            gain: finite_or_zero(split.gain),
            node: storable(split.node),
        });
        Child::split(self.splits.len() - 1)
    }
}

impl Budget {
    pub(super) fn spend(&mut self, entries: usize) -> Result<(), String> {
        self.0 = self.0.saturating_add(entries);
        if self.0 > MAX_SET_ENTRIES {
            return Err(format!(
                "the splits list more than the limit of {MAX_SET_ENTRIES} categories"
            ));
        }
        Ok(())
    }
}

/// The start of a word from the file, for a message.
pub(super) fn shown(word: &str) -> &str {
    &word[..word.floor_char_boundary(60)]
}

/// JSON holds only finite numbers, and no prediction depends on a split's value or on a weight.
fn storable(node: Node) -> Node {
    Node {
        value: finite_or_zero(node.value),
        weight: finite_or_zero(node.weight),
        ..node
    }
}

fn finite_or_zero(number: f64) -> f64 {
    if number.is_finite() { number } else { 0.0 }
}
