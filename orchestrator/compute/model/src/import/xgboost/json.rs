//! The parts of XGBoost's JSON that predictions depend on. It writes its settings as text.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::value::RawValue;

const OLDEST: [u32; 2] = [1, 6];
const NEWEST_MAJOR: u32 = 3;

#[derive(Deserialize)]
struct Header {
    version: [u32; 3],
}

#[derive(Deserialize)]
struct Document {
    learner: Learner,
}

#[derive(Deserialize)]
pub(super) struct Learner {
    pub attributes: BTreeMap<String, String>,
    #[serde(default)]
    pub feature_names: Vec<String>,
    pub gradient_booster: Booster,
    pub learner_model_param: BTreeMap<String, String>,
    pub objective: Named,
}

#[derive(Deserialize)]
pub(super) struct Named {
    pub name: String,
}

#[derive(Deserialize)]
pub(super) struct Booster {
    pub name: String,
    #[serde(default)]
    pub model: Trees,
    /// `dart` keeps its trees in here.
    pub gbtree: Option<Box<Booster>>,
    /// A factor for each tree, after dropout.
    pub weight_drop: Option<Vec<Single>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Trees {
    pub gbtree_model_param: BTreeMap<String, String>,
    pub trees: Vec<Tree>,
    /// The output that each tree adds to.
    pub tree_info: Vec<usize>,
    /// Where each round's trees start.
    pub iteration_indptr: Option<Vec<usize>>,
    pub weight_drop: Option<Vec<Single>>,
    pub cats: Encoder,
}

/// From 3.1 on, the categories of each feature, if training was given a frame.
#[derive(Default, Deserialize)]
pub(super) struct Encoder {
    pub enc: Vec<Categories>,
}

#[derive(Deserialize)]
pub(super) struct Categories {
    /// For text, where each category starts among the bytes in `values`.
    pub offsets: Option<Vec<usize>>,
    pub values: Vec<i64>,
}

/// Each list but the categories' has an entry for every node.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Tree {
    pub tree_param: BTreeMap<String, String>,
    /// -1 for a leaf.
    pub left_children: Vec<i32>,
    pub right_children: Vec<i32>,
    pub split_indices: Vec<usize>,
    /// A split's threshold, or a leaf's value.
    pub split_conditions: Vec<Single>,
    pub split_type: Vec<u8>,
    pub default_left: Vec<u8>,
    pub loss_changes: Vec<Single>,
    pub sum_hessian: Vec<Single>,
    /// The sets of codes, end to end.
    pub categories: Vec<u32>,
    /// The nodes that have a set, in order. The next two lists place those sets.
    pub categories_nodes: Vec<usize>,
    pub categories_segments: Vec<usize>,
    pub categories_sizes: Vec<usize>,
}

/// Read straight from its digits, since a double on the way could round it twice.
#[derive(Clone, Copy)]
pub(super) struct Single(pub f32);

impl Learner {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let json = quote_non_finite(bytes);
        let invalid = |error: serde_json::Error| {
            format!("it is not the JSON that XGBoost's `save_model` writes: {error}")
        };
        let Header { version } = serde_json::from_slice(&json).map_err(invalid)?;
        let [major, minor, _] = version;
        if [major, minor] < OLDEST || major > NEWEST_MAJOR {
            return Err(format!(
                "it is from XGBoost {major}.{minor}, and only 1.6 to 3.x are known; load and save \
                 it with one of those"
            ));
        }
        let document: Document = serde_json::from_slice(&json).map_err(invalid)?;
        Ok(document.learner)
    }
}

impl<'de> Deserialize<'de> for Single {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let digits = <&RawValue>::deserialize(deserializer)?.get();
        let number = digits.trim_matches('"').parse();
        number.map(Self).map_err(D::Error::custom)
    }
}

/// XGBoost writes `NaN` and `Infinity` bare, which JSON does not allow.
fn quote_non_finite(mut rest: &[u8]) -> Vec<u8> {
    const WORDS: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];
    let mut json = Vec::with_capacity(rest.len());
    let mut is_in_text = false;
    while let Some(&byte) = rest.first() {
        let mut length = 1;
        if !is_in_text && let Some(word) = WORDS.iter().find(|word| rest.starts_with(word)) {
            length = word.len();
            json.extend([b"\"", *word, b"\""].concat());
        } else {
            is_in_text ^= byte == b'"';
            if is_in_text && byte == b'\\' {
                length = rest.len().min(2);
            }
            json.extend_from_slice(&rest[..length]);
        }
        rest = &rest[length..];
    }
    json
}
