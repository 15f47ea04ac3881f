//! Scoring a stored table.

use std::sync::{Arc, Mutex, PoisonError};

use millrace_step::{Blobs, Failure, nearest};
use millrace_table::{
    BLOCK_ROWS, Column, DataType, Field, Roles, Schema, Spellings, Spread, Table, find_name,
};

use super::{Drift, Scoring, predictions};

/// A model matched to a table's columns. Any thread may score any block.
pub(crate) struct TableScoring<'a> {
    scoring: &'a Scoring,
    table: &'a Table,
    /// Where each raw feature is in the table.
    columns: Vec<usize>,
    /// Training's nulls, unless the table was already read with them.
    spellings: Spellings,
    drift: Mutex<Drift>,
}

impl Scoring {
    pub(crate) fn over<'a>(&'a self, table: &'a Table) -> Result<TableScoring<'a>, Failure> {
        assert!(table.recipe().is_empty(), "a model takes raw rows");
        let schema = table.schema();
        let (mut columns, mut missing) = (Vec::new(), Vec::new());
        for field in self.raw_fields() {
            match find_name(&field.name, schema.names()) {
                Some(column) => {
                    check_spelling_survived(table, column, field)?;
                    columns.push(column);
                }
                None => missing.push(&*field.name),
            }
        }
        if !missing.is_empty() {
            return Err(Failure::bad_input(format!("the table {}", self.lacks(&missing, schema.names()))));
        }
        let mut spellings = self.model.spellings.clone();
        spellings.usual_nulls &= !table.spellings().usual_nulls;
        spellings.nulls.retain(|null| !table.spellings().nulls.contains(null));
        Ok(TableScoring { scoring: self, table, columns, spellings, drift: Mutex::new(Drift::new(self)) })
    }

    /// Completes a sentence about rows that have only the `present` columns.
    pub(super) fn lacks<'a>(&self, missing: &[&str], present: impl Iterator<Item = &'a str>) -> String {
        const LISTED: usize = 10;
        let mut names: Vec<_> = missing.iter().take(LISTED).map(|name| format!("`{name}`")).collect();
        if missing.len() > LISTED {
            names.push(format!("and {} more", missing.len() - LISTED));
        }
        let spare = present.filter(|name| self.model.input.position(name).is_none());
        let hint =
            nearest(missing[0], spare).map(|name| format!("; is `{name}` misspelt?")).unwrap_or_default();
        format!("has no column {}, which the model needs{hint}", names.join(", "))
    }
}

/// Digits can go back to being text, but `1.50` and `TRUE` have lost their spelling.
fn check_spelling_survived(table: &Table, column: usize, wanted: &Field) -> Result<(), Failure> {
    let found = &table.schema().fields[column].data_type;
    let survived =
        matches!(found, DataType::Text | DataType::Int) || table.null_count(column) == table.rows();
    if wanted.data_type != DataType::Text || survived {
        return Ok(());
    }
    Err(Failure::bad_input(format!(
        "column `{}` was text in training, but was read as {found}; \
         give its `read` step `in: {{schema: MODEL_STEP}}` to use training's types",
        wanted.name
    )))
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
        let numbers = self.scoring.predict(self.conformed(block, chosen)?, rows, &mut drift)?;
        self.drift.lock().unwrap_or_else(PoisonError::into_inner).add(&drift);
        Ok(numbers)
    }

    /// The raw features of a block, or of its chosen rows, as the model takes them.
    pub(crate) fn conformed(&self, block: usize, chosen: Option<&[u32]>) -> Result<Vec<Column>, Failure> {
        let conform = |(column, field): (Column, &Field)| {
            let column = chosen.map(|chosen| column.take(chosen)).unwrap_or(column);
            column.cast(&field.data_type, &self.spellings).map_err(|misfit| {
                let row =
                    block * BLOCK_ROWS + chosen.map_or(misfit.row, |chosen| chosen[misfit.row] as usize) + 1;
                Failure::bad_input(format!(
                    "row {row}, column `{}`: {misfit}, as it was in training",
                    field.name
                ))
            })
        };
        let columns = self.table.read(block, &self.columns)?.into_iter();
        columns.zip(self.scoring.raw_fields()).map(conform).collect()
    }

    /// About the rows scored so far.
    pub(crate) fn warnings(&self) -> Vec<String> {
        self.warnings_given(&self.drift.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// About the rows that all ranks have scored.
    pub(crate) fn warnings_among(&self, spread: &Spread) -> Result<Vec<String>, Failure> {
        let own = self.drift.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let mut total = Drift::new(self.scoring);
        spread.all_gather(own)?.iter().for_each(|drift| total.add(drift));
        Ok(self.warnings_given(&total))
    }

    fn warnings_given(&self, drift: &Drift) -> Vec<String> {
        self.text_read_as_null().into_iter().chain(drift.warnings(self.scoring)).collect()
    }

    /// A null cannot go back to being `NA`. Words listed in `nulls` are left alone: the user chose those.
    fn text_read_as_null(&self) -> Option<String> {
        if self.scoring.model.spellings.usual_nulls || !self.table.spellings().usual_nulls {
            return None;
        }
        let mut features = self.scoring.raw_fields().zip(&self.columns);
        let (field, _) = features.find(|&(field, &column)| {
            field.data_type == DataType::Text && self.table.null_count(column) > 0
        })?;
        Some(format!(
            "any `NA`, `null` or the like in column `{}` was read as null, but was text in training; \
             give its `read` step `in: {{schema: MODEL_STEP}}` to use training's nulls",
            field.name
        ))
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
        let names = if schema.roles.id.is_empty() { &model.input.roles.id } else { &schema.roles.id };
        let ids: Vec<usize> = names.iter().filter_map(|name| find_name(name, schema.names())).collect();
        let fields: Vec<Field> = ids.iter().map(|&id| schema.fields[id].clone()).collect();
        let roles = Roles { id: fields.iter().map(|field| field.name.clone()).collect(), ..Roles::default() };
        let output = Schema { fields, roles }.replaced(&[], &predictions::fields(model))?;
        Table::from_blocks(spread, blobs, output, self.table.rows(), |block| {
            let mut columns = self.table.read(block, &ids)?;
            columns.extend(predictions::columns(model, self.block(block)?));
            tick();
            Ok(columns)
        })
    }
}
