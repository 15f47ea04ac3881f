use std::sync::OnceLock;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// Texts that are known by their index, the commonest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Vocabulary {
    entries: Vec<String>,
    #[serde(skip)]
    indexes: OnceLock<HashMap<String, u32>>,
}

impl Vocabulary {
    /// The `most` commonest of these texts, and their counts in the same order.
    pub(super) fn of_commonest(mut counted: Vec<(&str, u32)>, most: usize) -> (Self, Vec<u32>) {
        counted.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(b.0)));
        counted.truncate(most);
        let vocabulary = Self {
            entries: counted.iter().map(|&(text, _)| text.to_owned()).collect(),
            indexes: OnceLock::new(),
        };
        (vocabulary, counted.iter().map(|&(_, rows)| rows).collect())
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn index(&self, text: &str) -> Option<u32> {
        let make = || self.entries.iter().cloned().zip(0..).collect();
        self.indexes.get_or_init(make).get(text).copied()
    }
}
