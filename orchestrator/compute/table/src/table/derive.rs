//! A table after a transform.

use arrow_array::ArrayRef;
use foldhash::HashMap;
use millrace_contract::Failure;

use super::Table;
use crate::{
    Schema, Spread, Stage, arrays, limits,
    store::{Chunk, Manifest, Source, StoredColumn, WrittenLayer, write_layer},
};

type ColumnsByName = HashMap<String, StoredColumn>;

impl Table {
    /// The table after a transform. Only what changes is stored again.
    ///
    /// `apply` is called for each of this rank's blocks on the threads of the current pool, and
    /// gives an array for each of `stage.outputs`, or `None` where the input of that name is
    /// unchanged in this block.
    ///
    /// In a gang, the new table can be named but not read until all ranks have ended.
    pub fn derive(
        &self,
        spread: &Spread,
        stage: Stage,
        apply: impl Fn(usize) -> Result<Vec<Option<ArrayRef>>, Failure> + Sync,
    ) -> Result<Self, Failure> {
        let schema = self.schema.replaced(&stage.inputs, &stage.outputs)?;
        let count = schema.fields.len();
        if count > limits::COLUMNS {
            return Err(Failure::bad_input(format!(
                "`{}` would make {count} columns; the limit is {}",
                stage.name,
                limits::COLUMNS
            )));
        }
        let names = self.schema.names().map(str::to_owned);
        let columns: ColumnsByName = names.zip(self.manifest().columns.clone()).collect();
        let blobs = &self.stored.blobs;
        let outputs = stage.outputs.len();
        let written = write_layer(spread, &**blobs, outputs, self.blocks(), |block| {
            self.encode_outputs(&stage, &columns, block, apply(block)?)
        })?;
        let manifest = self.derived_manifest(stage, &schema, columns, written);
        Self::save(spread, blobs, manifest)
    }

    fn encode_outputs(
        &self,
        stage: &Stage,
        inputs: &ColumnsByName,
        block: usize,
        outputs: Vec<Option<ArrayRef>>,
    ) -> Result<Vec<Chunk>, Failure> {
        assert_eq!(outputs.len(), stage.outputs.len(), "each output is given");
        let rows = self.block_rows(block);
        let mut chunks = Vec::new();
        for (output, field) in outputs.into_iter().zip(&stage.outputs) {
            chunks.push(match (output, inputs.get(&field.name)) {
                (Some(array), _)
                    if arrays::has_type(&array, &field.data_type) && array.len() == rows =>
                {
                    Chunk::encode(&array)
                }
                (None, Some(input)) if input.field == *field => {
                    Chunk::unchanged(self.stored.nulls(block, &input.sources)?)
                }
                _ => {
                    return Err(Failure::crash(format!(
                        "`{}` did not give column `{}` as declared",
                        stage.name, field.name
                    )));
                }
            });
        }
        Ok(chunks)
    }

    fn derived_manifest(
        &self,
        stage: Stage,
        schema: &Schema,
        mut columns: ColumnsByName,
        written: WrittenLayer,
    ) -> Manifest {
        let mut manifest = self.manifest().clone();
        if manifest.recipe.is_empty() {
            manifest.raw = self.raw_columns();
            let raw = manifest.columns.drain(..);
            manifest.raw_sources = raw.map(|column| column.sources).collect();
        }
        for (slot, field) in stage.outputs.iter().enumerate() {
            let stored_blocks = written.totals.stored_blocks[slot];
            let is_all_new = stored_blocks == self.blocks();
            let mut sources = Vec::new();
            if is_all_new || stored_blocks > 0 {
                sources.push(Source(manifest.layers.len(), slot));
            }
            if !is_all_new && let Some(input) = columns.get(&field.name) {
                sources.extend(&input.sources);
            }
            let column = StoredColumn {
                field: field.clone(),
                nulls: written.totals.nulls[slot],
                sources,
            };
            columns.insert(field.name.clone(), column);
        }
        let in_order = schema.names().filter_map(|name| columns.remove(name));
        manifest.columns = in_order.collect();
        manifest.layers.push(written.layer);
        manifest.recipe.push(stage);
        manifest
    }
}
