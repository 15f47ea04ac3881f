//! Scoring Arrow record batches.

use arrow_array::RecordBatch;
use millrace_contract::Failure;
use millrace_table::{BLOCK_ROWS, DataType, Field, Schema, arrays};
use rayon::prelude::*;

use super::{matching::Matched, scorer::Scorer};

/// What [`Scorer::score`] gives.
#[derive(Clone, Debug)]
pub struct ScoredBatch {
    /// A row for each row given. First come those of the model's ids that the rows had, unchanged.
    /// Then `prediction`, and for classes `probability` or a `probability_CLASS` for each.
    pub predictions: RecordBatch,
    /// About columns with far more nulls or new levels than in training.
    pub warnings: Vec<String>,
}

impl Scorer {
    /// Scores raw rows, on the threads of the current rayon pool.
    ///
    /// Columns are found by name, and others are passed over. A column may have any type whose
    /// cells can be read as the model's were, such as `Int32` or text for numbers. A missing column
    /// or a cell that cannot be read fails the whole batch, with a message that names it.
    pub fn score(&self, rows: &RecordBatch) -> Result<ScoredBatch, Failure> {
        // Only names count here: each array says its own type.
        let names = rows.schema_ref().fields().iter().map(|field| field.name());
        let schema = Schema::new(names.map(|name| Field::new(name, DataType::Text)).collect());
        let matched = Matched::new(self, &schema, |reader, _| Ok(reader))?;
        let output = matched.output_schema(&schema)?;

        let total = rows.num_rows();
        let starts = (0..total).into_par_iter().step_by(BLOCK_ROWS);
        // Gathered first, so that of several bad cells the first is always named.
        let by_block: Vec<_> = starts
            .map(|start| {
                let block = rows.slice(start, BLOCK_ROWS.min(total - start));
                matched.predict_batch(&block, start)
            })
            .collect();
        let numbers = by_block.into_iter().collect::<Result<Vec<_>, _>>()?;
        let columns = matched.output_columns(rows, numbers.concat());
        Ok(ScoredBatch {
            predictions: arrays::batch(output.names(), columns, total),
            warnings: matched.drift().warnings(self.model()),
        })
    }
}
