use serde::{Deserialize, Serialize};

use crate::NO_LEVEL;

/// One column that a model reads. Inputs give the model its features, numbered in order: one for a
/// number or a category, and `width` for a sparse column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    pub kind: InputKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputKind {
    Number,
    /// `levels` are sorted by their bytes, and a level's code is its place among them.
    Category {
        levels: Vec<String>,
    },
    /// `names` has one name for each slot, or is empty when the slots are only numbered.
    Sparse {
        width: u32,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        names: Vec<String>,
    },
}

impl Input {
    /// How many features this input gives.
    pub fn width(&self) -> usize {
        match self.kind {
            InputKind::Number | InputKind::Category { .. } => 1,
            InputKind::Sparse { width, .. } => width as usize,
        }
    }

    /// The levels in code order; none unless this is a category.
    pub fn levels(&self) -> &[String] {
        match &self.kind {
            InputKind::Category { levels } => levels,
            InputKind::Number | InputKind::Sparse { .. } => &[],
        }
    }

    /// The code of a level, or [`NO_LEVEL`] for one that training never saw.
    pub fn code(&self, level: &str) -> u32 {
        self.levels()
            .binary_search_by(|known| known.as_str().cmp(level))
            .map_or(NO_LEVEL, |code| code as u32)
    }

    /// The name of this input's feature number `slot`: its own name, or `tags[red]` if it is sparse.
    pub fn feature_name(&self, slot: usize) -> String {
        match &self.kind {
            InputKind::Number | InputKind::Category { .. } => self.name.clone(),
            InputKind::Sparse { names, .. } => match names.get(slot) {
                Some(name) => format!("{}[{name}]", self.name),
                None => format!("{}[{slot}]", self.name),
            },
        }
    }
}

/// Maps between feature numbers and the inputs that they come from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FeatureMap {
    /// Each input's first feature, then the number of features.
    starts: Vec<usize>,
}

impl FeatureMap {
    pub(crate) fn new(inputs: &[Input]) -> Self {
        let mut starts = vec![0];
        for input in inputs {
            starts.push(starts[starts.len() - 1] + input.width());
        }
        Self { starts }
    }

    pub(crate) fn len(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    pub(crate) fn first_of(&self, input: usize) -> usize {
        self.starts[input]
    }

    /// A feature's input, and its slot there.
    pub(crate) fn locate(&self, feature: usize) -> (usize, usize) {
        let input = self.starts.partition_point(|&start| start <= feature) - 1;
        (input, feature - self.starts[input])
    }
}
