//! A table's root object, in JSON.

use std::collections::BTreeMap;

use millrace_step::{Digest, Failure};
use serde::{Deserialize, Serialize};

use super::WrittenLayer;
use crate::{Field, RawColumn, Roles, Spellings, Split, Stage, Versioned};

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
    pub recipe: Vec<Stage>,
    pub layers: Vec<Layer>,
}

impl Versioned for Manifest {
    const FORMAT: &str = "millrace table";
    const VERSION: u32 = 1;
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
            origin: fields.iter().map(|field| field.name.clone()).zip(written.checksums).collect(),
            columns: fields.into_iter().enumerate().map(column).collect(),
            roles,
            spellings: Spellings::default(),
            split: None,
            raw: Vec::new(),
            recipe: Vec::new(),
            layers: vec![written.layer],
        }
    }

    /// Forgets the layers that no column lives in any more, so that retention can remove them.
    pub(crate) fn prune(&mut self) {
        let of_columns = self.columns.iter_mut().flat_map(|column| &mut column.sources);
        let sources: Vec<&mut Source> =
            of_columns.chain(self.split.as_mut().map(|split| &mut split.source)).collect();
        let mut used: Vec<usize> = sources.iter().map(|source| source.0).collect();
        used.sort_unstable();
        used.dedup();
        for source in sources {
            source.0 = used.partition_point(|&layer| layer < source.0);
        }
        self.layers = used.iter().map(|&layer| self.layers[layer].clone()).collect();
    }

    /// Checks what readers index by, since a manifest can be uploaded like any other object.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        let partitions = self.rows.div_ceil((crate::BLOCK_ROWS * crate::PARTITION_BLOCKS) as u64);
        let of_columns = self.columns.iter().flat_map(|column| &column.sources);
        let mut sources = of_columns.chain(self.split.as_ref().map(|split| &split.source));
        let whole = |layer: &Layer| {
            layer.partitions.len() as u64 == partitions && layer.columns <= crate::limits::COLUMNS
        };
        let sound = self.layers.iter().all(whole)
            && self.columns.iter().all(|column| !column.sources.is_empty())
            && sources.all(|source| self.layers.get(source.0).is_some_and(|layer| source.1 < layer.columns));
        if sound { Ok(()) } else { Err(Failure::bad_input("the table's manifest does not match its layers")) }
    }
}

impl Layer {
    pub(crate) fn digest(&self) -> Digest {
        Digest::of(
            &self.partitions.iter().flat_map(|partition| *partition.object.as_bytes()).collect::<Vec<_>>(),
        )
    }
}
