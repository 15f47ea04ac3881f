use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Input, InputKind, input::FeatureMap};

/// A sum of trees. Tree `i` adds to output `i % base.len()`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forest {
    /// Each output's score before the first tree.
    pub base: Vec<f64>,
    pub trees: Vec<Tree>,
    /// Each sum and each prediction is rounded to single precision, as XGBoost's are.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub single_precision: bool,
}

/// Split 0 is the root, and a split always comes after its parent. A lone leaf has no splits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    pub splits: Vec<Split>,
    pub leaves: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub feature: u32,
    pub rule: Rule,
    pub left: Child,
    pub right: Child,
    pub gain: f64,
    pub node: Node,
}

/// What training saw at a leaf or a split.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// What a row that ends here adds to its score, the learning rate included.
    pub value: f64,
    pub rows: u64,
    /// The sum of the rows' hessians.
    pub weight: f64,
}

/// Which rows go left.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// Those with `x <= threshold`.
    AtMost { threshold: f64, nulls_left: bool },
    /// Those that are not null.
    Present,
    /// Those with one of these codes, which are sorted. Nulls and unseen levels go right.
    Levels(Vec<u32>),
    /// Those up to the first of these sorted bounds, those above the second and up to the third,
    /// and so on. Only imported trees have it, for sets of codes and for zeros that count as null.
    Bands { bounds: Vec<f64>, nulls_left: bool },
}

/// A split's index, or the bitwise complement of a leaf's, as in LightGBM's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Child(pub i32);

/// How much a forest relies on one feature.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Importance {
    pub gain: f64,
    pub splits: u64,
}

impl Child {
    pub fn leaf(index: usize) -> Self {
        Self(!(index as i32))
    }

    pub fn split(index: usize) -> Self {
        Self(index as i32)
    }

    #[inline]
    pub fn as_leaf(self) -> Option<usize> {
        (self.0 < 0).then_some(!self.0 as usize)
    }

    pub(super) fn as_split(self) -> Option<usize> {
        usize::try_from(self.0).ok()
    }
}

impl Tree {
    pub fn root(&self) -> Child {
        if self.splits.is_empty() {
            Child::leaf(0)
        } else {
            Child::split(0)
        }
    }

    /// How many training rows came to a leaf or a split.
    pub(super) fn rows_at(&self, at: Child) -> u64 {
        match at.as_leaf() {
            Some(leaf) => self.leaves[leaf].rows,
            None => self.splits[at.0 as usize].node.rows,
        }
    }

    /// Whether every way down the tree ends at one of its leaves.
    fn is_well_linked(&self) -> bool {
        let leads_on = |parent: usize, child: Child| match child.as_leaf() {
            Some(leaf) => leaf < self.leaves.len(),
            None => (parent + 1..self.splits.len()).contains(&(child.0 as usize)),
        };
        let mut splits = self.splits.iter().enumerate();
        self.leaves.len() == self.splits.len() + 1
            && splits.all(|(at, split)| leads_on(at, split.left) && leads_on(at, split.right))
    }
}

impl Split {
    pub(super) fn children(&self) -> [Child; 2] {
        [self.left, self.right]
    }

    pub(super) fn replace_child(&mut self, old: Child, new: Child) {
        if self.left == old {
            self.left = new;
        } else {
            self.right = new;
        }
    }

    fn suits(&self, inputs: &[Input], features: &FeatureMap) -> bool {
        if self.feature as usize >= features.len() {
            return false;
        }
        let (input, _) = features.locate(self.feature as usize);
        match (&inputs[input].kind, &self.rule) {
            (InputKind::Category { levels }, Rule::Levels(codes)) => {
                codes.is_sorted() && codes.iter().all(|&code| (code as usize) < levels.len())
            }
            (InputKind::Category { .. }, _) | (_, Rule::Levels(_)) => false,
            (_, Rule::Bands { bounds, .. }) => bounds.is_sorted(),
            _ => true,
        }
    }
}

impl Forest {
    /// How many boosting rounds the forest holds. Each has one tree for every output.
    pub fn rounds(&self) -> usize {
        self.trees.len() / self.base.len()
    }

    /// By number, for the features that are split on.
    pub fn importances(&self) -> BTreeMap<usize, Importance> {
        let mut importances = BTreeMap::<usize, Importance>::new();
        for split in self.trees.iter().flat_map(|tree| &tree.splits) {
            let importance = importances.entry(split.feature as usize).or_default();
            importance.gain += split.gain;
            importance.splits += 1;
        }
        importances
    }

    /// The same trees for inputs `to`, which must be `from` with nothing changed but more levels.
    pub(super) fn recoded(&self, from: &[Input], to: &[Input]) -> Result<Self, String> {
        if from.len() != to.len() {
            return Err(format!(
                "it has {} feature columns, and these rows have {}",
                from.len(),
                to.len()
            ));
        }
        let new_codes = from.iter().zip(to).map(|(old, new)| new_codes(old, new));
        let new_codes = new_codes.collect::<Result<Vec<_>, _>>()?;
        let features = FeatureMap::new(from);
        let mut forest = self.clone();
        for split in forest.trees.iter_mut().flat_map(|tree| &mut tree.splits) {
            if let Rule::Levels(codes) = &mut split.rule {
                let (input, _) = features.locate(split.feature as usize);
                for code in codes {
                    *code = new_codes[input][*code as usize];
                }
            }
        }
        Ok(forest)
    }

    /// Checks all that prediction relies on to end, and to stay within bounds.
    pub(crate) fn check(
        &self,
        outputs: usize,
        inputs: &[Input],
        features: &FeatureMap,
    ) -> Result<(), String> {
        if self.base.len() != outputs || !self.trees.len().is_multiple_of(outputs) {
            return Err("its trees do not match its classes".to_owned());
        }
        for (number, tree) in self.trees.iter().enumerate() {
            let mut splits = tree.splits.iter();
            if !(tree.is_well_linked() && splits.all(|split| split.suits(inputs, features))) {
                return Err(format!("tree {number} is malformed"));
            }
        }
        Ok(())
    }
}

/// For each level of `old`, its code in `new`.
fn new_codes(old: &Input, new: &Input) -> Result<Vec<u32>, String> {
    let name = &old.name;
    if *name != new.name {
        let other = &new.name;
        return Err(format!(
            "it has column `{name}` where these rows have `{other}`"
        ));
    }
    let codes = match (&old.kind, &new.kind) {
        (InputKind::Category { levels }, InputKind::Category { .. }) => {
            levels.iter().map(|level| new.code(level)).collect()
        }
        (old, new) => (old == new).then(Vec::new),
    };
    codes.ok_or_else(|| format!("its column `{name}` has another type or other slots"))
}
