//! Scoring a stored table.

use std::sync::{Arc, Mutex, PoisonError};

use millrace_contract::{Blobs, Failure, nearest};
use millrace_table::{
    BLOCK_ROWS, Column, Field, Roles, Schema, Spread, Table, TrainedColumn, find_name,
};

use super::{Drift, Scoring, predictions};

/// A model matched to a table's columns. Any thread may score any block.
pub(crate) struct TableScoring<'a> {
    scoring: &'a Scoring,
    table: &'a Table,
    /// Where each raw feature is in the table.
    columns: Vec<usize>,
    /// How to read each.
    trained: Vec<TrainedColumn<'a>>,
    drift: Mutex<Drift>,
}

impl Scoring {
    pub(crate) fn over<'a>(&'a self, table: &'a Table) -> Result<TableScoring<'a>, Failure> {
        assert!(table.recipe().is_empty(), "a model takes raw rows");
        let schema = table.schema();
        let mut columns = Vec::new();
        let mut trained = Vec::new();
        let mut missing = Vec::new();
        for field in self.raw_fields() {
            let Some(column) = find_name(&field.name, schema.names()) else {
                missing.push(&*field.name);
                continue;
            };
            columns.push(column);
            trained.push(TrainedColumn::new(field, &self.model.spellings).in_table(table, column).map_err(|problem| {
                Failure::bad_input(format!(
                    "column `{}` {problem}; give its `read` step `in: {{schema: MODEL_STEP}}` to read it as training did",
                    field.name
                ))
            })?);
        }
        if !missing.is_empty() {
            return Err(Failure::bad_input(format!(
                "the table {}",
                self.lacks(&missing, schema.names())
            )));
        }
        Ok(TableScoring {
            scoring: self,
            table,
            columns,
            trained,
            drift: Mutex::new(Drift::new(self)),
        })
    }

    /// Completes a sentence about rows that have only the `present` columns.
    pub(super) fn lacks<'a>(
        &self,
        missing: &[&str],
        present: impl Iterator<Item = &'a str>,
    ) -> String {
        const LISTED: usize = 10;
        let mut names: Vec<_> = missing
            .iter()
            .take(LISTED)
            .map(|name| format!("`{name}`"))
            .collect();
        if missing.len() > LISTED {
            names.push(format!("and {} more", missing.len() - LISTED));
        }
        let spare = present.filter(|name| self.model.input.position(name).is_none());
        let hint = nearest(missing[0], spare)
            .map(|name| format!("; is `{name}` misspelt?"))
            .unwrap_or_default();
        format!(
            "has no column {}, which the model needs{hint}",
            names.join(", ")
        )
    }
}

impl TableScoring<'_> {
    /// [`Model::outputs`](crate::model::Model::outputs) numbers for each row of the block.
    pub(crate) fn block(&self, block: usize) -> Result<Vec<f64>, Failure> {
        self.rows(block, None)
    }

    /// The same for the chosen rows only.
    pub(crate) fn rows(&self, block: usize, chosen: Option<&[u32]>) -> Result<Vec<f64>, Failure> {
        let rows = chosen.map_or(self.table.block_rows(block), <[u32]>::len);
        if rows == 0 {
            return Ok(Vec::new());
        }
        let mut drift = Drift::new(self.scoring);
        let numbers = self
            .scoring
            .predict(self.conformed(block, chosen)?, rows, &mut drift)?;
        self.drift
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .add(&drift);
        Ok(numbers)
    }

    /// The raw features of a block, or of its chosen rows, as the model takes them.
    pub(crate) fn conformed(
        &self,
        block: usize,
        chosen: Option<&[u32]>,
    ) -> Result<Vec<Column>, Failure> {
        let conform = |((column, trained), field): ((Column, &TrainedColumn<'_>), &Field)| {
            let column = chosen.map(|chosen| column.take(chosen)).unwrap_or(column);
            trained.conform(column).map_err(|misfit| {
                let row = block * BLOCK_ROWS
                    + chosen.map_or(misfit.row, |chosen| chosen[misfit.row] as usize)
                    + 1;
                Failure::bad_input(format!(
                    "row {row}, column `{}`: {}",
                    field.name,
                    misfit.in_scoring()
                ))
            })
        };
        let columns = self
            .table
            .read(block, &self.columns)?
            .into_iter()
            .zip(&self.trained);
        columns
            .zip(self.scoring.raw_fields())
            .map(conform)
            .collect()
    }

    /// About the rows scored so far.
    pub(crate) fn warnings(&self) -> Vec<String> {
        self.drift
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .warnings(self.scoring)
    }

    /// About the rows that all ranks have scored.
    pub(crate) fn warnings_among(&self, spread: &Spread) -> Result<Vec<String>, Failure> {
        let own = self
            .drift
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let mut total = Drift::new(self.scoring);
        spread
            .all_gather(own)?
            .iter()
            .for_each(|drift| total.add(drift));
        Ok(total.warnings(self.scoring))
    }

    /// Stores the id columns with a prediction for every row, calling `tick` after each block.
    pub(crate) fn predictions(
        &self,
        blobs: &Arc<dyn Blobs>,
        tick: &(dyn Fn() + Sync),
    ) -> Result<Table, Failure> {
        self.predictions_among(&Spread::ALONE, blobs, tick)
    }

    /// The same, where this rank scores only its own blocks.
    pub(crate) fn predictions_among(
        &self,
        spread: &Spread,
        blobs: &Arc<dyn Blobs>,
        tick: &(dyn Fn() + Sync),
    ) -> Result<Table, Failure> {
        let (model, schema) = (&self.scoring.model, self.table.schema());
        let names = if schema.roles.id.is_empty() {
            &model.input.roles.id
        } else {
            &schema.roles.id
        };
        let ids: Vec<usize> = names
            .iter()
            .filter_map(|name| find_name(name, schema.names()))
            .collect();
        let fields: Vec<Field> = ids.iter().map(|&id| schema.fields[id].clone()).collect();
        let roles = Roles {
            id: fields.iter().map(|field| field.name.clone()).collect(),
            ..Roles::default()
        };
        let output = Schema { fields, roles }.replaced(&[], &predictions::fields(model))?;
        Table::from_blocks(spread, blobs, output, self.table.rows(), |block| {
            let mut columns = self.table.read(block, &ids)?;
            columns.extend(predictions::columns(model, self.block(block)?));
            tick();
            Ok(columns)
        })
    }
}
