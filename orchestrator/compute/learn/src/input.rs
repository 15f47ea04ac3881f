use std::{ops::Deref, sync::OnceLock};

use arrow_array::RecordBatch;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::{
    Error,
    block::{Block, Column},
};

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
    /// Read from `Boolean`, `Int64`, `Float32`, `Float64` or `Timestamp(Microsecond, _)`.
    Number,
    /// Read from `Utf8` or `Dictionary(UInt32, Utf8)`. `levels` are sorted by their bytes, and a
    /// level's code is its place among them. `UInt32` gives the codes themselves.
    Category { levels: Vec<String> },
    /// Read from `List<Struct<index: UInt32, value: Float32>>`, in which a null row is empty.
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

    /// The code of a level, unless training never saw it.
    pub(crate) fn code(&self, level: &str) -> Option<u32> {
        let levels = self.levels();
        let code = levels.binary_search_by(|known| known.as_str().cmp(level));
        code.ok().map(|code| code as u32)
    }

    /// The name of this input's feature number `slot`: its own name, or `tags[red]` if it is
    /// sparse.
    pub fn feature_name(&self, slot: usize) -> String {
        let InputKind::Sparse { names, .. } = &self.kind else {
            return self.name.clone();
        };
        match names.get(slot) {
            Some(name) => format!("{}[{name}]", self.name),
            None => format!("{}[{slot}]", self.name),
        }
    }
}

/// The inputs of a model or a dataset. A record batch has a column for each, in the same order.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Inputs {
    inputs: Vec<Input>,
    /// For each input, the code of each level. Made on first use: there may be a million levels.
    #[serde(skip)]
    codes: OnceLock<Vec<HashMap<String, u32>>>,
}

impl Inputs {
    /// Converts the columns that are `wanted`, which must suit their inputs.
    pub(crate) fn view(
        &self,
        batch: RecordBatch,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<Block, Error> {
        let (_, arrays, rows) = batch.into_parts();
        if arrays.len() != self.len() {
            return Err(Error::Data(format!(
                "the model has {} input columns, but was given {}",
                self.len(),
                arrays.len()
            )));
        }
        let mut columns = Vec::with_capacity(arrays.len());
        for (index, (array, input)) in arrays.into_iter().zip(&self.inputs).enumerate() {
            if !wanted(index) {
                columns.push(Column::Unread);
                continue;
            }
            let column = match input.kind {
                InputKind::Number => Column::numbers(array).ok_or("numbers"),
                InputKind::Category { .. } => {
                    Column::codes(&array, self.codes(index)).ok_or("categories")
                }
                InputKind::Sparse { .. } => Column::sparse(&array).ok_or("sparse vectors"),
            };
            columns.push(column.map_err(|kind| {
                Error::Data(format!("column `{}` must hold {rows} {kind}", input.name))
            })?);
        }
        Ok(Block { rows, columns })
    }

    pub(crate) fn codes(&self, input: usize) -> &HashMap<String, u32> {
        let levels = self.iter().map(Input::levels);
        let maps = levels.map(|levels| levels.iter().cloned().zip(0..).collect());
        let codes = self.codes.get_or_init(|| maps.collect());
        &codes[input]
    }
}

impl From<Vec<Input>> for Inputs {
    fn from(inputs: Vec<Input>) -> Self {
        let codes = OnceLock::new();
        Self { inputs, codes }
    }
}

impl Deref for Inputs {
    type Target = [Input];

    fn deref(&self) -> &[Input] {
        &self.inputs
    }
}

impl PartialEq for Inputs {
    fn eq(&self, other: &Self) -> bool {
        self.inputs == other.inputs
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
