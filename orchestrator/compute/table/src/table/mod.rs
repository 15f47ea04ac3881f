mod parts;

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;
use millrace_contract::{Artifact, ArtifactKind, Blobs, Digest, Failure};

use crate::{
    BLOCK_ROWS, Column, Command, RawColumn, Schema, Spellings, Spread, Stage, Versioned, find_name,
    for_each_in_order, limits,
    store::{Chunk, ChunkReader, LayerWriter, Manifest, Source, StoredColumn, WrittenLayer},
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

    /// Stores a table of raw rows, calling `make` for each of this rank's blocks on the threads of the current pool.
    pub fn from_blocks(
        spread: &Spread,
        blobs: &Arc<dyn Blobs>,
        schema: Schema,
        rows: u64,
        make: impl Fn(usize) -> Result<Vec<Column>, Failure> + Sync,
    ) -> Result<Self, Failure> {
        let blocks = rows.div_ceil(BLOCK_ROWS as u64) as usize;
        let encode = |block| Ok(make(block)?.into_iter().map(Chunk::encode).collect());
        let written = write_layer(spread, &**blobs, schema.fields.len(), blocks, encode)?;
        Self::save_once(
            spread,
            blobs,
            Manifest::new(schema.fields, schema.roles, rows, written),
        )
    }

    /// Stores whole columns of any one length.
    pub fn from_columns(
        blobs: &Arc<dyn Blobs>,
        schema: Schema,
        columns: Vec<Column>,
    ) -> Result<Self, Failure> {
        let rows = columns.first().map_or(0, Column::len);
        Self::from_blocks(&Spread::ALONE, blobs, schema, rows as u64, |block| {
            let range = block * BLOCK_ROWS..rows.min((block + 1) * BLOCK_ROWS);
            Ok(columns
                .iter()
                .map(|column| column.slice(range.clone()))
                .collect())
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
        self.stored.block_rows(block)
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
        let raw = |column: &StoredColumn| RawColumn {
            field: column.field.clone(),
            nulls: column.nulls,
        };
        self.manifest().columns.iter().map(raw).collect()
    }

    /// The same rows and split as they were before the recipe, for reading only. `None` for an encoded table of
    /// version 1, which did not keep them.
    pub fn raw(&self) -> Option<Self> {
        let mut manifest = self.manifest().clone();
        if !manifest.recipe.is_empty() {
            if manifest.raw_sources.len() != manifest.raw.len() {
                return None;
            }
            let raw = manifest.raw.drain(..).zip(manifest.raw_sources.drain(..));
            let stored = |(RawColumn { field, nulls }, sources)| StoredColumn {
                field,
                nulls,
                sources,
            };
            manifest.columns = raw.map(stored).collect();
            manifest.recipe.clear();
        }
        Some(Self::new(&self.stored.blobs, self.digest, manifest))
    }

    /// Names the values that these columns had when they were read, whatever was read with them. Tables derived
    /// from one another agree on it.
    pub fn origin<'a>(&self, columns: impl Iterator<Item = &'a str>) -> Digest {
        let origin = &self.manifest().origin;
        let alike = |name| {
            origin
                .values()
                .nth(find_name(name, origin.keys().map(String::as_str))?)
        };
        let checksums = columns.filter_map(|name| origin.get(name).or_else(|| alike(name)));
        Digest::of(
            &checksums
                .flat_map(|checksum| checksum.to_le_bytes())
                .collect::<Vec<_>>(),
        )
    }

    /// One block of the given columns.
    pub fn read(&self, block: usize, columns: &[usize]) -> Result<Vec<Column>, Failure> {
        let stored = columns
            .iter()
            .map(|&column| &self.manifest().columns[column]);
        let wanted: Vec<_> = stored
            .map(|column| (&column.sources[..], &column.field.data_type))
            .collect();
        self.stored.read(block, &wanted)
    }

    pub fn read_column(&self, block: usize, column: usize) -> Result<Column, Failure> {
        Ok(self.read(block, &[column])?.remove(0))
    }

    pub fn read_all(&self, block: usize) -> Result<Vec<Column>, Failure> {
        self.read(block, &(0..self.schema.fields.len()).collect::<Vec<_>>())
    }

    pub fn artifact(&self) -> Artifact {
        let partitions = self
            .manifest()
            .layers
            .iter()
            .flat_map(|layer| &layer.partitions);
        let stages = self
            .recipe()
            .iter()
            .flat_map(|stage| [stage.plugin, stage.state]);
        let records = self
            .identities()
            .into_iter()
            .flat_map(|stored| [stored.train.object, stored.valid.object]);
        let parts: BTreeSet<Digest> = partitions
            .map(|partition| partition.object)
            .chain(stages)
            .chain(records)
            .collect();
        Artifact {
            kind: ArtifactKind::Table,
            digest: self.digest,
            parts: parts.into_iter().collect(),
        }
    }

    /// The table after a transform. Only what changes is stored again.
    ///
    /// `apply` is called for each of this rank's blocks on the threads of the current pool, and gives a column for
    /// each of `stage.outputs`, or `None` where the input of that name is unchanged in this block.
    ///
    /// In a gang, the new table can be named but not read until all ranks have ended.
    pub fn derive(
        &self,
        spread: &Spread,
        stage: Stage,
        apply: impl Fn(usize) -> Result<Vec<Option<Column>>, Failure> + Sync,
    ) -> Result<Self, Failure> {
        let schema = self.schema.replaced(&stage.inputs, &stage.outputs)?;
        if schema.fields.len() > limits::COLUMNS {
            let (count, limit) = (schema.fields.len(), limits::COLUMNS);
            return Err(Failure::bad_input(format!(
                "`{}` would make {count} columns; the limit is {limit}",
                stage.name
            )));
        }
        let mut columns: HashMap<String, StoredColumn> = self
            .manifest()
            .columns
            .iter()
            .map(|column| (column.field.name.clone(), column.clone()))
            .collect();
        let written = write_layer(
            spread,
            &*self.stored.blobs,
            stage.outputs.len(),
            self.blocks(),
            |block| {
                let outputs = apply(block)?;
                assert_eq!(
                    outputs.len(),
                    stage.outputs.len(),
                    "a transform gives each of its outputs"
                );
                let encode = |(column, field): (Option<Column>, &crate::Field)| match (
                    column,
                    columns.get(&field.name),
                ) {
                    (Some(column), _)
                        if column.has_type(&field.data_type)
                            && column.len() == self.block_rows(block) =>
                    {
                        Ok(Chunk::encode(column))
                    }
                    (None, Some(input)) if input.field == *field => {
                        Ok(Chunk::unchanged(self.stored.nulls(block, &input.sources)?))
                    }
                    _ => Err(Failure::crash(format!(
                        "`{}` did not give column `{}` as declared",
                        stage.name, field.name
                    ))),
                };
                outputs
                    .into_iter()
                    .zip(&stage.outputs)
                    .map(encode)
                    .collect()
            },
        )?;

        let mut manifest = self.manifest().clone();
        for (slot, field) in stage.outputs.iter().enumerate() {
            let own = Source(manifest.layers.len(), slot);
            let earlier = columns
                .remove(&field.name)
                .map(|column| column.sources)
                .unwrap_or_default();
            let sources = match written.stored_blocks[slot] {
                stored if stored == self.blocks() => vec![own],
                0 => earlier,
                _ => [own].into_iter().chain(earlier).collect(),
            };
            columns.insert(
                field.name.clone(),
                StoredColumn {
                    field: field.clone(),
                    nulls: written.nulls[slot],
                    sources,
                },
            );
        }
        manifest.columns = schema
            .names()
            .filter_map(|name| columns.remove(name))
            .collect();
        manifest.layers.push(written.layer);
        if self.recipe().is_empty() {
            manifest.raw = self.raw_columns();
            manifest.raw_sources = self
                .manifest()
                .columns
                .iter()
                .map(|column| column.sources.clone())
                .collect();
        }
        manifest.recipe.push(stage);
        Self::save_once(spread, &self.stored.blobs, manifest)
    }

    /// The same table, known to have gone through these commands.
    pub fn with_commands(&self, commands: Vec<Command>) -> Result<Self, Failure> {
        Self::save(
            &self.stored.blobs,
            Manifest {
                commands,
                ..self.manifest().clone()
            },
        )
    }

    pub(crate) fn save(blobs: &Arc<dyn Blobs>, manifest: Manifest) -> Result<Self, Failure> {
        Self::save_once(&Spread::ALONE, blobs, manifest)
    }

    fn save_once(
        spread: &Spread,
        blobs: &Arc<dyn Blobs>,
        mut manifest: Manifest,
    ) -> Result<Self, Failure> {
        manifest.prune();
        Ok(Self::new(
            blobs,
            spread.put(&**blobs, &manifest.to_bytes())?,
            manifest,
        ))
    }

    fn new(blobs: &Arc<dyn Blobs>, digest: Digest, manifest: Manifest) -> Self {
        let fields = manifest
            .columns
            .iter()
            .map(|column| column.field.clone())
            .collect();
        let schema = Schema {
            fields,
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

fn write_layer(
    spread: &Spread,
    blobs: &dyn Blobs,
    columns: usize,
    blocks: usize,
    encode: impl Fn(usize) -> Result<Vec<Chunk>, Failure> + Sync,
) -> Result<WrittenLayer, Failure> {
    let writer = LayerWriter::new(blobs, columns);
    let pushed = for_each_in_order(spread.blocks(blocks), |_, block| {
        writer.push(block, encode(block)?)
    });
    let shares = spread.agree(pushed.and_then(|()| writer.finish()))?;
    Ok(shares
        .into_iter()
        .reduce(WrittenLayer::then)
        .expect("there is a rank"))
}
