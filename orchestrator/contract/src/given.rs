use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Digest, Options, implied};

/// Rows that a submitter has put in the store, to stand in for what a step would read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GivenTable {
    /// A Parquet or Arrow file, or with `read` the root of a stored table.
    pub digest: Digest,
    /// Present if the submitter has read the rows itself, so that they are stored only once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read: Option<EarlierReading>,
}

/// How a submitter made a stored table of its rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EarlierReading {
    /// The step refuses the table unless these are its own.
    #[schema(value_type = Object)]
    pub options: Options,
    /// The table's other objects.
    pub parts: Vec<Digest>,
    /// For the step's log.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl GivenTable {
    /// The one among a step's options, if it has one.
    pub fn of(options: &Options) -> Option<Self> {
        Self::deserialize(options.get(implied::GIVEN)?).ok()
    }

    /// A step's options apart from its given table.
    pub fn left_out_of(options: &Options) -> Options {
        let mut others = options.clone();
        others.remove(implied::GIVEN);
        others
    }

    /// Every stored object that it needs.
    pub fn objects(self) -> Vec<Digest> {
        let mut objects = vec![self.digest];
        objects.extend(self.read.into_iter().flat_map(|read| read.parts));
        objects
    }
}
