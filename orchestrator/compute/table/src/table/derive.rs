//! A table after a transform.

use arrow_array::ArrayRef;
use foldhash::HashMap;
use millrace_contract::Failure;

use super::Table;
use crate::{
    Spread, Stage, arrays, limits,
    store::{Chunk, Fill, Manifest, Source, StoredColumn, WrittenLayer, write_layer},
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
        self.derive_with_fills(spread, stage, &[], Some(apply))
    }

    /// As [`Table::derive`]. An output that has one of `fills` is its input with that in place of
    /// each null, and `apply` gives `None` for it. Without `apply`, nothing else changes.
    pub fn derive_with_fills(
        &self,
        spread: &Spread,
        stage: Stage,
        fills: &[Option<Fill>],
        apply: Option<impl Fn(usize) -> Result<Vec<Option<ArrayRef>>, Failure> + Sync>,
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
        let mut columns: ColumnsByName = names.zip(self.manifest().columns.clone()).collect();
        let blobs = &self.stored.blobs;
        let mut manifest = self.manifest_with_raw();
        if let Some(apply) = apply {
            let outputs = stage.outputs.len();
            let written = write_layer(spread, &**blobs, outputs, self.blocks(), |block| {
                self.encode_outputs(&stage, &columns, block, apply(block)?)
            })?;
            self.add_outputs(&stage, &written, manifest.layers.len(), &mut columns);
            manifest.layers.push(written.layer);
        }
        for (field, &fill) in stage.outputs.iter().zip(fills) {
            if let (Some(column), Some(_)) = (columns.get_mut(&field.name), fill) {
                column.fill = column.fill.or(fill);
                column.nulls = 0;
            }
        }
        let in_order = schema.names().filter_map(|name| columns.remove(name));
        manifest.columns = in_order.collect();
        manifest.recipe.push(stage);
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

    /// The first stage sets the raw columns aside.
    fn manifest_with_raw(&self) -> Manifest {
        let mut manifest = self.manifest().clone();
        if manifest.recipe.is_empty() {
            manifest.raw = self.raw_columns();
            let raw = manifest.columns.drain(..);
            manifest.raw_sources = raw.map(|column| column.sources).collect();
        }
        manifest
    }

    /// `written` is to be the layer with this number.
    fn add_outputs(
        &self,
        stage: &Stage,
        written: &WrittenLayer,
        layer: usize,
        columns: &mut ColumnsByName,
    ) {
        for (slot, field) in stage.outputs.iter().enumerate() {
            let stored_blocks = written.totals.stored_blocks[slot];
            let is_all_new = stored_blocks == self.blocks();
            if !is_all_new && stored_blocks == 0 {
                continue;
            }
            let mut sources = vec![Source(layer, slot)];
            if !is_all_new && let Some(input) = columns.get(&field.name) {
                assert!(
                    input.fill.is_none(),
                    "a filled column changes in all blocks or none"
                );
                sources.extend(&input.sources);
            }
            let column = StoredColumn {
                field: field.clone(),
                nulls: written.totals.nulls[slot],
                sources,
                fill: None,
            };
            columns.insert(field.name.clone(), column);
        }
    }
}
