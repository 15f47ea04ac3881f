mod derive;
mod folds;
mod parts;

use std::{collections::BTreeSet, sync::Arc};

use arrow_array::{ArrayRef, RecordBatch};
use millrace_contract::{Artifact, ArtifactKind, Blobs, Digest, Failure};

use crate::{
    BLOCK_ROWS, Command, RawColumn, Schema, Spellings, Spread, Stage, Versioned, arrays, find_name,
    store::{Chunk, ChunkReader, LayerWriter, Manifest, StoredColumn, write_layer},
};

/// A table in the store. It is immutable, and any number of threads may read it.
///
/// Damage to what is read is reported as [`Failure::corrupt`].
pub struct Table {
    digest: Digest,
    schema: Schema,
    stored: ChunkReader,
}

impl Table {
    pub fn open(blobs: &Arc<dyn Blobs>, digest: Digest) -> Result<Self, Failure> {
        let mut manifest = Manifest::from_bytes(&blobs.get(digest)?)?;
        manifest.check()?;
        Ok(Self::new(blobs, digest, manifest))
    }

    /// Stores raw rows, calling `make` for each of this rank's blocks on the current pool.
    pub fn from_blocks(
        spread: &Spread,
        blobs: &Arc<dyn Blobs>,
        schema: Schema,
        rows: u64,
        make: impl Fn(usize) -> Result<Vec<ArrayRef>, Failure> + Sync,
    ) -> Result<Self, Failure> {
        let blocks = rows.div_ceil(BLOCK_ROWS as u64) as usize;
        let written = write_layer(spread, &**blobs, schema.fields.len(), blocks, |block| {
            Ok(make(block)?.iter().map(Chunk::encode).collect())
        })?;
        Self::save(spread, blobs, written.into_manifest(schema, rows))
    }

    /// Stores whole columns of any one length.
    pub fn from_columns(
        blobs: &Arc<dyn Blobs>,
        schema: Schema,
        columns: Vec<ArrayRef>,
    ) -> Result<Self, Failure> {
        let rows = columns.first().map_or(0, |column| column.len());
        Self::from_blocks(&Spread::ALONE, blobs, schema, rows as u64, |block| {
            let start = block * BLOCK_ROWS;
            let len = BLOCK_ROWS.min(rows - start);
            Ok(columns.iter().map(|all| all.slice(start, len)).collect())
        })
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn rows(&self) -> u64 {
        self.manifest().rows
    }

    pub fn blocks(&self) -> usize {
        self.stored.blocks()
    }

    /// [`BLOCK_ROWS`], except in the last block.
    pub fn block_rows(&self, block: usize) -> usize {
        (self.rows() - (block * BLOCK_ROWS) as u64).min(BLOCK_ROWS as u64) as usize
    }

    pub fn null_count(&self, column: usize) -> u64 {
        self.manifest().columns[column].nulls
    }

    pub fn recipe(&self) -> &[Stage] {
        &self.manifest().recipe
    }

    pub fn commands(&self) -> &[Command] {
        &self.manifest().commands
    }

    pub fn spellings(&self) -> &Spellings {
        &self.manifest().spellings
    }

    /// The columns before the recipe.
    pub fn raw_columns(&self) -> Vec<RawColumn> {
        if !self.recipe().is_empty() {
            return self.manifest().raw.clone();
        }
        let raw = self.manifest().columns.iter().map(|column| RawColumn {
            field: column.field.clone(),
            nulls: column.nulls,
        });
        raw.collect()
    }

    /// The same rows and split as they were before the recipe, for reading only. `None` for an
    /// encoded table of version 1, which did not keep them.
    pub fn raw(&self) -> Option<Self> {
        let mut manifest = self.manifest().clone();
        if !manifest.recipe.is_empty() {
            if manifest.raw_sources.len() != manifest.raw.len() {
                return None;
            }
            let raw = manifest.raw.drain(..).zip(manifest.raw_sources.drain(..));
            let columns = raw.map(|(RawColumn { field, nulls }, sources)| StoredColumn {
                field,
                nulls,
                sources,
                fill: None,
            });
            manifest.columns = columns.collect();
            manifest.recipe.clear();
        }
        Some(Self::new(&self.stored.blobs, self.digest, manifest))
    }

    /// Names the values that these columns had when they were read, whatever was read with them.
    /// Tables derived from one another agree on it.
    pub fn origin<'a>(&self, columns: impl Iterator<Item = &'a str>) -> Digest {
        let origin = &self.manifest().origin;
        let mut checksums = Vec::new();
        for name in columns {
            let checksum = origin.get(name).or_else(|| {
                let alike = find_name(name, origin.keys().map(String::as_str))?;
                origin.values().nth(alike)
            });
            checksums.extend(checksum.into_iter().flat_map(|sum| sum.to_le_bytes()));
        }
        Digest::of(&checksums)
    }

    /// One block of the given columns. Text may be a dictionary in one block and not in the next.
    pub fn read(&self, block: usize, columns: &[usize]) -> Result<RecordBatch, Failure> {
        let names = columns.iter().map(|&at| &*self.schema.fields[at].name);
        let columns = self.read_arrays(block, columns, |all| all)?;
        Ok(arrays::batch(names, columns, self.block_rows(block)))
    }

    /// Some `rows` of a block. Each column is cut down while it is in the processor's cache, which
    /// a whole block outgrows.
    pub fn read_rows(
        &self,
        block: usize,
        columns: &[usize],
        rows: &[u32],
    ) -> Result<Vec<ArrayRef>, Failure> {
        self.read_arrays(block, columns, |all| arrays::take(&all, rows))
    }

    pub fn read_column(&self, block: usize, column: usize) -> Result<ArrayRef, Failure> {
        Ok(self.read_arrays(block, &[column], |all| all)?.remove(0))
    }

    pub fn read_all(&self, block: usize) -> Result<RecordBatch, Failure> {
        self.read(block, &Vec::from_iter(0..self.schema.fields.len()))
    }

    /// The table with every object that it needs.
    pub fn artifact(&self) -> Artifact {
        let mut parts = BTreeSet::new();
        for layer in &self.manifest().layers {
            parts.extend(layer.partitions.iter().map(|partition| partition.object));
        }
        for stage in self.recipe() {
            parts.extend(stage.operation.objects());
        }
        if let Some(identities) = self.identities() {
            parts.extend([identities.train.object, identities.valid.object]);
        }
        Artifact {
            kind: ArtifactKind::Table,
            digest: self.digest,
            parts: parts.into_iter().collect(),
            runs_code: false,
        }
    }

    /// The same table, read through other `blobs`. What is made from it is written there too.
    pub fn in_store(&self, blobs: &Arc<dyn Blobs>) -> Self {
        Self::new(blobs, self.digest, self.manifest().clone())
    }

    /// The same table, known to have gone through these commands.
    pub fn with_commands(&self, commands: Vec<Command>) -> Result<Self, Failure> {
        let mut manifest = self.manifest().clone();
        manifest.commands = commands;
        Self::save(&Spread::ALONE, &self.stored.blobs, manifest)
    }

    fn read_arrays(
        &self,
        block: usize,
        columns: &[usize],
        keep: impl Fn(ArrayRef) -> ArrayRef,
    ) -> Result<Vec<ArrayRef>, Failure> {
        let stored = &self.manifest().columns;
        let sources = columns.iter().map(|&column| &stored[column].sources[..]);
        self.stored.read(block, sources, |at, bytes| {
            let column = stored[columns[at]].decode(bytes, self.block_rows(block));
            column.map(&keep)
        })
    }

    fn save(
        spread: &Spread,
        blobs: &Arc<dyn Blobs>,
        mut manifest: Manifest,
    ) -> Result<Self, Failure> {
        manifest.prune();
        let digest = spread.put(&**blobs, &manifest.to_bytes())?;
        Ok(Self::new(blobs, digest, manifest))
    }

    fn new(blobs: &Arc<dyn Blobs>, digest: Digest, manifest: Manifest) -> Self {
        let fields = manifest.columns.iter().map(|column| column.field.clone());
        let schema = Schema {
            fields: fields.collect(),
            roles: manifest.roles.clone(),
        };
        Self {
            digest,
            schema,
            stored: ChunkReader::new(blobs.clone(), manifest),
        }
    }

    fn manifest(&self) -> &Manifest {
        &self.stored.manifest
    }
}

/// Stores a table of raw rows whose length is not known beforehand.
pub struct TableWriter<'a> {
    blobs: &'a Arc<dyn Blobs>,
    layer: LayerWriter<'a>,
}

impl<'a> TableWriter<'a> {
    pub fn new(blobs: &'a Arc<dyn Blobs>, columns: usize) -> Self {
        let layer = LayerWriter::new(&**blobs, columns);
        Self { blobs, layer }
    }

    /// Takes blocks on any thread, in any order. All but the last have [`BLOCK_ROWS`] rows.
    pub fn push(&self, block: usize, chunks: Vec<Chunk>) -> Result<(), Failure> {
        self.layer.push(block, chunks)
    }

    pub fn finish(self, schema: Schema, spellings: Spellings, rows: u64) -> Result<Table, Failure> {
        let mut manifest = self.layer.finish()?.into_manifest(schema, rows);
        manifest.spellings = spellings;
        Table::save(&Spread::ALONE, self.blobs, manifest)
    }
}
