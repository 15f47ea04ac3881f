//! A table's root object, in JSON.

use std::collections::BTreeMap;

use arrow_array::ArrayRef;
use millrace_contract::{Digest, Failure};
use serde::{Deserialize, Serialize};

use super::{chunk, fill::Fill};
use crate::{
    BLOCK_ROWS, Basis, Command, Field, PARTITION_BLOCKS, RawColumn, Roles, Spellings, Split, Stage,
    Versioned, limits,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub rows: u64,
    /// A checksum of each column as it was read. Every table derived from this one keeps them.
    pub origin: BTreeMap<String, u64>,
    pub columns: Vec<StoredColumn>,
    pub roles: Roles,
    pub spellings: Spellings,
    pub split: Option<StoredSplit>,
    /// The columns as they were before the recipe. Empty while there is none.
    pub raw: Vec<RawColumn>,
    /// Where each of `raw` lies. Keeping them costs nothing, since the label lies in the same
    /// layer. Version 1 did not.
    #[serde(default)]
    pub raw_sources: Vec<Vec<Source>>,
    pub recipe: Vec<Stage>,
    #[serde(default)]
    pub commands: Vec<Command>,
    pub layers: Vec<Layer>,
}

impl Versioned for Manifest {
    const FORMAT: &str = "millrace table";
    const VERSION: u32 = 2;
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredColumn {
    #[serde(flatten)]
    pub field: Field,
    pub nulls: u64,
    /// Newest first. A block comes from the first source that has a chunk for it.
    pub sources: Vec<Source>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fill: Option<Fill>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredSplit {
    pub rows: Split,
    /// A hidden column of [`Part`](crate::Part)s.
    pub source: Source,
    #[serde(default)]
    pub identities: Option<StoredIdentities>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<StoredBasis>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folds: Option<StoredFolds>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredBasis {
    pub column: Basis,
    /// A hidden column with each row's key.
    pub keys: Source,
}

/// [`Folds`](crate::Folds), with its rows in a hidden column.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredFolds {
    pub count: usize,
    pub forward: bool,
    pub source: Source,
}

/// What a split has worked out about its rows. They are hashed once, and the trials of a sweep
/// share one record and only name it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredIdentities {
    /// A hidden column with the print of each row's raw features.
    pub prints: Source,
    /// A hidden column that marks the validation rows that `train` has too.
    pub repeats: Source,
    pub train: StoredRecord,
    pub valid: StoredRecord,
    /// The records stand for every row of the ids in them.
    pub by_id: bool,
}

/// A record of some rows in the store: enough to know them again, and too little to rebuild them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredRecord {
    pub object: Digest,
    /// The id columns that it knows rows by.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ids: Vec<String>,
    /// It has rows that can be known only by their number among their twins, so
    /// [`StoredRecord::find`] needs the prints of a whole table.
    pub has_twins: bool,
}

/// A layer, and a column within it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Source(pub usize, pub usize);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Layer {
    pub columns: usize,
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Partition {
    pub object: Digest,
    pub index_at: u64,
    pub index_hash: Digest,
}

impl Manifest {
    /// Forgets the layers that no column lives in any more, so that retention can remove them.
    pub(crate) fn prune(&mut self) {
        let sources = self.sources_mut();
        let mut used: Vec<usize> = sources.iter().map(|Source(layer, _)| *layer).collect();
        used.sort_unstable();
        used.dedup();
        for Source(layer, _) in sources {
            *layer = used.partition_point(|earlier| earlier < layer);
        }
        self.layers = used.iter().map(|&at| self.layers[at].clone()).collect();
    }

    /// Checks what readers index by, since a manifest can be uploaded like any other object.
    pub(crate) fn check(&mut self) -> Result<(), Failure> {
        let partitions = self.rows.div_ceil((BLOCK_ROWS * PARTITION_BLOCKS) as u64);
        let layers_are_whole = self.layers.iter().all(|layer| {
            layer.partitions.len() as u64 == partitions && layer.columns <= limits::COLUMNS
        });
        let columns_have_sources = self.columns.iter().all(|column| !column.sources.is_empty());
        let widths: Vec<usize> = self.layers.iter().map(|layer| layer.columns).collect();
        let sources_exist = self
            .sources_mut()
            .iter()
            .all(|Source(layer, slot)| widths.get(*layer).is_some_and(|width| slot < width));
        let folds = self.split.as_ref().and_then(|split| split.folds.as_ref());
        let folds_are_sound = folds.is_none_or(|it| (2..=limits::FOLDS).contains(&it.count));
        if layers_are_whole && columns_have_sources && sources_exist && folds_are_sound {
            return Ok(());
        }
        let problem = "the table's manifest does not match its layers";
        Err(Failure::bad_input(problem))
    }

    fn sources_mut(&mut self) -> Vec<&mut Source> {
        let mut sources: Vec<_> = self.raw_sources.iter_mut().flatten().collect();
        for column in &mut self.columns {
            sources.extend(&mut column.sources);
        }
        if let Some(split) = &mut self.split {
            sources.push(&mut split.source);
            sources.extend(split.basis.iter_mut().map(|basis| &mut basis.keys));
            sources.extend(split.folds.iter_mut().map(|folds| &mut folds.source));
            if let Some(identities) = &mut split.identities {
                sources.extend([&mut identities.prints, &mut identities.repeats]);
            }
        }
        sources
    }
}

impl StoredColumn {
    /// One of its chunks, unless that is not sound.
    pub(crate) fn decode(&self, chunk: &[u8], rows: usize) -> Option<ArrayRef> {
        let array = chunk::decode(chunk, &self.field.data_type, rows)?;
        Some(match self.fill {
            Some(fill) => fill.apply(array),
            None => array,
        })
    }
}

impl Layer {
    pub(crate) fn digest(&self) -> Digest {
        let objects = self.partitions.iter().map(|partition| partition.object);
        let bytes: Vec<u8> = objects.flat_map(|object| *object.as_bytes()).collect();
        Digest::of(&bytes)
    }
}
