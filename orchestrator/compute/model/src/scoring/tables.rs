//! Scoring a stored table.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use millrace_contract::{Blobs, Failure};
use millrace_table::{BLOCK_ROWS, Spread, Table};

use super::{drift::Drift, matching::Matched, predictions, scorer::Scorer};
use crate::commands;

/// A scorer matched to a stored table's columns. Any thread may score any block.
pub struct TableScorer<'a> {
    matched: Matched<'a>,
    table: &'a Table,
}

impl Scorer {
    /// Fails if `table` lacks a column, or was read in a way that lost what the model needs.
    ///
    /// # Panics
    ///
    /// If the table is encoded. Pass [`Table::raw`] instead.
    pub fn over<'a>(&'a self, table: &'a Table) -> Result<TableScorer<'a>, Failure> {
        assert!(table.recipe().is_empty(), "a model takes raw rows");
        let matched = Matched::new(self, table.schema(), |reader, column| {
            reader.in_table(table, column)
        })?;
        Ok(TableScorer { matched, table })
    }
}

impl TableScorer<'_> {
    /// [`Model::outputs`](crate::Model::outputs) numbers for each of the `chosen` rows of a block,
    /// or else for all its rows.
    pub fn predict(&self, block: usize, chosen: Option<&[u32]>) -> Result<Vec<f64>, Failure> {
        let rows = chosen.map_or(self.table.block_rows(block), <[u32]>::len);
        self.matched.predict(self.raw(block, chosen)?, rows)
    }

    /// A block as the model's predictor takes it. Each row has its key from when the model's
    /// encoders learnt from it, or else 0.
    pub fn features(&self, block: usize, keys: &[u64]) -> Result<RecordBatch, Failure> {
        let scorer = self.matched.scorer;
        let mut unused = Drift::new(scorer.model());
        scorer.encode(self.raw(block, None)?, keys.len(), keys, &mut unused)
    }

    /// Stores the ids with a prediction for every row. This rank scores only its own blocks, and
    /// calls `tick` after each.
    pub fn store_predictions(
        &self,
        spread: &Spread,
        blobs: &Arc<dyn Blobs>,
        tick: impl Fn() + Sync,
    ) -> Result<Table, Failure> {
        let model = self.matched.scorer.model();
        let output = self.matched.output_schema(self.table.schema())?;
        Table::from_blocks(spread, blobs, output, self.table.rows(), |block| {
            let (_, mut columns, _) = self.table.read(block, &self.matched.ids)?.into_parts();
            columns.extend(predictions::columns(model, self.predict(block, None)?));
            tick();
            Ok(columns)
        })
    }

    /// About the rows that all ranks have scored so far.
    pub fn warnings(&self, spread: &Spread) -> Result<Vec<String>, Failure> {
        let model = self.matched.scorer.model();
        let own = self.matched.drift().clone();
        let mut total = Drift::new(model);
        for drift in spread.all_gather(own)? {
            total.add(&drift);
        }
        let mut warnings = commands::differences(&model.commands, self.table.commands());
        warnings.extend(total.warnings(model));
        Ok(warnings)
    }

    fn raw(&self, block: usize, chosen: Option<&[u32]>) -> Result<Vec<ArrayRef>, Failure> {
        let earlier = block * BLOCK_ROWS;
        let Some(chosen) = chosen else {
            let (_, columns, _) = self.table.read(block, &self.matched.columns)?.into_parts();
            let rows = self.table.block_rows(block);
            return self.matched.conform(&columns, rows, |row| earlier + row);
        };
        let columns = self.table.read_rows(block, &self.matched.columns, chosen)?;
        self.matched
            .conform(&columns, chosen.len(), |row| earlier + chosen[row] as usize)
    }
}
