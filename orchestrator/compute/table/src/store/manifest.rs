//! A table's root object, in JSON.

use std::collections::BTreeMap;

use millrace_contract::{Digest, Failure};
use serde::{Deserialize, Serialize};

use super::WrittenLayer;
use crate::{Command, Field, RawColumn, Roles, Spellings, Split, Stage, StoredRecord, Versioned};

#[derive(Clone, Serialize, Deserialize)]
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
    /// Where each of `raw` lies. Version 1 did not keep them.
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
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredSplit {
    pub rows: Split,
    /// A hidden column of [`Part`](crate::Part)s.
    pub source: Source,
    #[serde(default)]
    pub identities: Option<StoredIdentities>,
}

/// What a split has worked out about its rows, so that no trial of a sweep has to.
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

impl StoredSplit {
    fn sources_mut(&mut self) -> impl Iterator<Item = &mut Source> {
        let hidden = self
            .identities
            .iter_mut()
            .flat_map(|stored| [&mut stored.prints, &mut stored.repeats]);
        hidden.chain([&mut self.source])
    }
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
    /// A table of raw rows, all in one layer.
    pub(crate) fn new(fields: Vec<Field>, roles: Roles, rows: u64, written: WrittenLayer) -> Self {
        let column = |(slot, field)| StoredColumn {
            field,
            nulls: written.nulls[slot],
            sources: vec![Source(0, slot)],
        };
        Self {
            rows,
            origin: fields
                .iter()
                .map(|field| field.name.clone())
                .zip(written.checksums)
                .collect(),
            columns: fields.into_iter().enumerate().map(column).collect(),
            roles,
            spellings: Spellings::default(),
            split: None,
            raw: Vec::new(),
            raw_sources: Vec::new(),
            recipe: Vec::new(),
            commands: Vec::new(),
            layers: vec![written.layer],
        }
    }

    /// Forgets the layers that no column lives in any more, so that retention can remove them.
    pub(crate) fn prune(&mut self) {
        let sources: Vec<&mut Source> = self.sources_mut().collect();
        let mut used: Vec<usize> = sources.iter().map(|source| source.0).collect();
        used.sort_unstable();
        used.dedup();
        for source in sources {
            source.0 = used.partition_point(|&layer| layer < source.0);
        }
        self.layers = used
            .iter()
            .map(|&layer| self.layers[layer].clone())
            .collect();
    }

    /// Checks what readers index by, since a manifest can be uploaded like any other object.
    pub(crate) fn check(&mut self) -> Result<(), Failure> {
        let partitions = self
            .rows
            .div_ceil((crate::BLOCK_ROWS * crate::PARTITION_BLOCKS) as u64);
        let sources: Vec<Source> = self.sources_mut().map(|source| *source).collect();
        let exists = |Source(layer, slot)| {
            self.layers
                .get(layer)
                .is_some_and(|layer: &Layer| slot < layer.columns)
        };
        let whole = |layer: &Layer| {
            layer.partitions.len() as u64 == partitions && layer.columns <= crate::limits::COLUMNS
        };
        let sound = self.layers.iter().all(whole)
            && self.columns.iter().all(|column| !column.sources.is_empty())
            && sources.into_iter().all(exists);
        if sound {
            Ok(())
        } else {
            Err(Failure::bad_input(
                "the table's manifest does not match its layers",
            ))
        }
    }

    fn sources_mut(&mut self) -> impl Iterator<Item = &mut Source> {
        let of_columns = self
            .columns
            .iter_mut()
            .flat_map(|column| &mut column.sources);
        let of_split = self.split.iter_mut().flat_map(StoredSplit::sources_mut);
        of_columns
            .chain(self.raw_sources.iter_mut().flatten())
            .chain(of_split)
    }
}

impl Layer {
    pub(crate) fn digest(&self) -> Digest {
        Digest::of(
            &self
                .partitions
                .iter()
                .flat_map(|partition| *partition.object.as_bytes())
                .collect::<Vec<_>>(),
        )
    }
}
