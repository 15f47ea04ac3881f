//! Options come as JSON; states are kept in postcard's stable binary format.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

/// The end of a pass over the training rows.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done(Vec<u8>),
    Again(Vec<u8>),
}

pub(crate) fn parse_options<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::invalid(format!("invalid options: {error}")))
}

pub(crate) fn save<T: Serialize>(state: &T) -> Result<Vec<u8>> {
    postcard::to_allocvec(state)
        .map_err(|error| Error::invalid(format!("could not save the state: {error}")))
}

pub(crate) fn restore<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| {
        Error::invalid(format!(
            "could not restore the state: {error}. A state cannot hold JSON values, untagged \
             enums, or flattened or conditionally skipped fields"
        ))
    })
}
