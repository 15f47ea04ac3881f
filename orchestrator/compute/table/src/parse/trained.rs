//! Gives a cell the value that it would have had in training, whichever way it came.

use std::borrow::Cow;

use serde_json::Value;

use super::{
    ColumnBuilder, Misfit, Notation, Spellings, TextRules, excerpt,
    levels::{Levels, Rivals},
    units::is_currency,
    whole,
    words::is_placeholder,
};
use crate::{Column, DataType, Field, Table, Values};

/// One of a model's raw features.
///
/// What it gives has the feature's type, except that a feature of whole numbers is `float` in a batch that has a
/// fraction.
pub struct TrainedColumn<'a> {
    field: &'a Field,
    spellings: &'a Spellings,
    notation: Notation,
    rules: TextRules,
    levels: Option<&'a Levels>,
}

impl<'a> TrainedColumn<'a> {
    pub fn new(field: &'a Field, spellings: &'a Spellings) -> Self {
        Self {
            field,
            spellings,
            notation: spellings.notation(&field.name),
            rules: TextRules::trained(spellings, &field.name),
            levels: spellings.levels(&field.name),
        }
    }

    /// For the values of one of `table`'s columns, unless reading it has lost what the model needs.
    ///
    /// The error completes a sentence that starts with the column's name.
    pub fn in_table(mut self, table: &Table, column: usize) -> Result<Self, String> {
        let Field { name, data_type } = &table.schema().fields[column];
        let unit = table.spellings().unit(name);
        if self.field.data_type == DataType::Text {
            let nulls = table.null_count(column);
            // Digits can go back to being text, but `1.50` and `TRUE` have lost their spelling.
            let is_digits = *data_type == DataType::Int && unit.is_none() || nulls == table.rows();
            let may_have_lost_a_level = nulls > 0 && self.has_placeholder_level();
            if *data_type != DataType::Text && (!is_digits || may_have_lost_a_level) {
                return Err(format!("was text in training, but was read as {data_type}"));
            }
            let mut nulled = table
                .spellings()
                .levels(name)
                .into_iter()
                .flat_map(|levels| &levels.nulled_words);
            if let Some(word) = nulled.find(|word| self.is_lost_as_null(word)) {
                return Err(format!(
                    "had `{word}` as text in training, but here that was read as null"
                ));
            }
        }
        match (self.notation.unit.as_deref(), unit) {
            // The reader has dealt with the unit.
            (Some(trained), Some(unit)) if trained == unit => self.notation.unit = None,
            (Some(trained), Some(unit)) => {
                return Err(format!(
                    "was in `{trained}` in training, but is in `{unit}`"
                ));
            }
            (None, Some(unit)) if !is_currency(unit) => {
                return Err(format!("had no unit in training, but is in `{unit}`"));
            }
            _ => {}
        }
        Ok(self)
    }

    pub fn read_json(&self, values: &[&Value]) -> Result<Column, Misfit> {
        let build = |data_type: &DataType| {
            let mut builder =
                ColumnBuilder::with_notation(data_type, self.spellings, self.notation.clone(), 0);
            for (row, value) in values.iter().enumerate() {
                builder
                    .push_json(value)
                    .ok_or_else(|| Misfit::of_json(row, value, data_type, &self.notation))?;
            }
            Ok(builder.finish())
        };
        let column = match &self.field.data_type {
            DataType::Int => build(&DataType::Int).or_else(|_| build(&DataType::F64))?,
            data_type => build(data_type)?,
        };
        self.respell(column)
    }

    pub fn conform(&self, column: Column) -> Result<Column, Misfit> {
        let cast =
            |column: Column, data_type| column.cast_with(data_type, self.spellings, &self.notation);
        let is_whole = |column: &Column| match &column.values {
            Values::F64(values) => values.iter().all(|&value| whole(value).is_some()),
            _ => true,
        };
        let column = match &self.field.data_type {
            DataType::Int if !is_whole(&column) => cast(column, &DataType::F64)?,
            DataType::Int if !column.has_type(&DataType::Int) => {
                cast(column.clone(), &DataType::Int).or_else(|_| cast(column, &DataType::F64))?
            }
            data_type => cast(column, data_type)?,
        };
        self.respell(column)
    }

    fn respell(&self, mut column: Column) -> Result<Column, Misfit> {
        if column
            .texts()
            .is_some_and(|texts| self.rules.may_concern(texts))
        {
            column = column.respelt(|_, text| self.rules.read(text));
        }
        let Some(levels) = self.levels else {
            return Ok(column);
        };
        let is_as_trained =
            |text: &str| matches!(levels.respell(text), Ok(Cow::Borrowed(same)) if same == text);
        if column
            .texts()
            .is_some_and(|texts| !texts.iter().all(is_as_trained))
        {
            let mut doubts = Vec::new();
            column = column.respelt(|at, text| match levels.respell(text) {
                Ok(level) => Some(level).filter(|level| !level.is_empty()),
                Err(Rivals(first, second)) => {
                    let (text, first, second) = (excerpt(text), excerpt(first), excerpt(second));
                    doubts.push((
                        at,
                        format!(
                            "`{text}` could be `{first}` or `{second}`; spell it as one of them"
                        ),
                    ));
                    Some("".into())
                }
            });
            let in_a_row = |(at, problem)| Some(Misfit::because(column.row_of_text(at)?, problem));
            if let Some(misfit) = doubts.into_iter().find_map(in_a_row) {
                return Err(misfit);
            }
        }
        Ok(match &levels.null_level {
            Some(level) if column.null_count() > 0 => {
                let cells = (0..column.len()).map(|row| column.text(row).unwrap_or(level));
                Column::new(Values::Text(cells.collect()))
            }
            _ => column,
        })
    }

    fn has_placeholder_level(&self) -> bool {
        self.levels
            .is_some_and(|levels| levels.listed().iter().any(|level| is_placeholder(level)))
    }

    /// Whether the word is a level that a null would not bring back.
    fn is_lost_as_null(&self, word: &str) -> bool {
        self.rules.read(word).is_some()
            && self.levels.and_then(|levels| levels.null_level.as_deref()) != Some(word)
    }
}
