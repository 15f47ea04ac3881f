//! Gives a cell the value that it would have had in training, whichever way it came.
//!
//! There is one way to score: `predict`, `evaluate`, `model score` and the route differ only in
//! where the columns come from.

use std::{borrow::Cow, sync::Arc};

use arrow_array::{ArrayRef, StringArray, cast::AsArray, types::Float64Type};
use millrace_table::{
    DataType, Field, Levels, Spellings, Table,
    arrays::{self, Vectors},
};
use serde_json::Value;

use super::{
    ColumnBuilder, Misfit, Notation, TextRules, cast_with, excerpt, import, is_currency,
    is_placeholder,
    levels::{Rivals, respell},
    rewrite,
    text::{each_text, row_of_text},
    whole,
};

/// One of a model's raw features.
///
/// What it gives has the feature's type, except that a feature of whole numbers is `float` in a
/// batch that has a fraction.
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
            notation: Notation::trained(spellings, &field.name),
            rules: TextRules::trained(spellings, &field.name),
            levels: spellings.levels(&field.name),
        }
    }

    /// For the values of one of `table`'s columns, if they pass [`TrainedColumn::check_reading`].
    pub fn in_table(self, table: &Table, column: usize) -> Result<Self, String> {
        let field = &table.schema().fields[column];
        let nulls = table.null_count(column);
        self.check_reading(field, table.spellings(), nulls, table.rows())?;
        Ok(self.read_as(&field.name, table.spellings()))
    }

    /// For a column that was read with these spellings, and so has lost its unit already.
    #[must_use]
    pub fn read_as(mut self, column: &str, spellings: &Spellings) -> Self {
        if self.notation.unit.as_deref() == spellings.unit(column) {
            self.notation.unit = None;
        }
        self
    }

    /// Refuses a column of so many `nulls` and `rows` if reading it has lost what the model needs.
    ///
    /// The error completes a sentence that starts with the column's name.
    pub fn check_reading(
        &self,
        field: &Field,
        spellings: &Spellings,
        nulls: u64,
        rows: u64,
    ) -> Result<(), String> {
        let Field { name, data_type } = field;
        let unit = spellings.unit(name);
        if self.field.data_type == DataType::Text {
            // Digits can go back to being text, but `1.50` and `TRUE` have lost their spelling.
            let is_digits = *data_type == DataType::Int && unit.is_none() || nulls == rows;
            let may_have_lost_a_level = nulls > 0 && self.has_placeholder_level();
            if *data_type != DataType::Text && (!is_digits || may_have_lost_a_level) {
                return Err(format!("was text in training, but was read as {data_type}"));
            }
            if let Some(Levels { nulled_words, .. }) = spellings.levels(name)
                && let Some(word) = nulled_words.iter().find(|word| self.is_lost_as_null(word))
            {
                return Err(format!(
                    "had `{word}` as text in training, but here that was read as null"
                ));
            }
        }
        match (self.spellings.unit(&self.field.name), unit) {
            (Some(trained), Some(unit)) if trained != unit => Err(format!(
                "was in `{trained}` in training, but is in `{unit}`"
            )),
            (None, Some(unit)) if !is_currency(unit) => {
                Err(format!("had no unit in training, but is in `{unit}`"))
            }
            _ => Ok(()),
        }
    }

    pub fn read_json(&self, values: &[&Value]) -> Result<ArrayRef, Misfit> {
        let build = |data_type: &DataType| {
            let cells = values.iter().copied();
            ColumnBuilder::from_json(data_type, self.spellings, &self.notation, cells)
        };
        self.respell(match &self.field.data_type {
            DataType::Int => build(&DataType::Int).or_else(|_| build(&DataType::F64))?,
            data_type => build(data_type)?,
        })
    }

    /// Takes an array of any type that the Parquet reader would, or a table's vectors.
    pub fn conform(&self, array: &ArrayRef) -> Result<ArrayRef, Misfit> {
        let array =
            in_a_table_type(array).map_err(|why| Misfit::because(0, format!("it {why}")))?;
        let array = arrays::settle_nulls(&array);
        let cast = |data_type| cast_with(&array, data_type, self.spellings, &self.notation);
        self.respell(match &self.field.data_type {
            DataType::Int if has_fraction(&array) => cast(&DataType::F64)?,
            DataType::Int if !arrays::has_type(&array, &DataType::Int) => {
                cast(&DataType::Int).or_else(|_| cast(&DataType::F64))?
            }
            data_type => cast(data_type)?,
        })
    }

    fn respell(&self, mut array: ArrayRef) -> Result<ArrayRef, Misfit> {
        if self.rules.may_concern(&array) {
            array = rewrite(&array, |_, text| self.rules.read(text));
        }
        let Some(levels) = self.levels else {
            return Ok(array);
        };
        let array = spelt_as(levels, array)?;
        match &levels.null_level {
            Some(level) if array.null_count() > 0 => {
                let cells = (0..array.len()).map(|row| arrays::text(&array, row).unwrap_or(level));
                Ok(Arc::new(StringArray::from_iter_values(cells)))
            }
            _ => Ok(array),
        }
    }

    fn has_placeholder_level(&self) -> bool {
        let listed = self.levels.and_then(|levels| levels.all.as_ref());
        listed.is_some_and(|listed| listed.iter().any(|level| is_placeholder(level)))
    }

    /// Whether the word is a level that a null would not bring back.
    fn is_lost_as_null(&self, word: &str) -> bool {
        self.rules.read(word).is_some()
            && self.levels.and_then(|levels| levels.null_level.as_deref()) != Some(word)
    }
}

/// The error completes a sentence about the column.
fn in_a_table_type(array: &ArrayRef) -> Result<ArrayRef, String> {
    let check = |data_type| arrays::check(array, &data_type, array.len());
    if Vectors::of(array).is_some() {
        let width = u32::MAX;
        check(DataType::Vector { width, names: None })?;
    } else if arrays::texts(array).is_none()
        || check(DataType::Text)
            .or_else(|_| check(DataType::List))
            .is_err()
    {
        return import::array(array);
    }
    Ok(array.clone())
}

fn has_fraction(array: &ArrayRef) -> bool {
    let floats = array.as_primitive_opt::<Float64Type>();
    floats.is_some_and(|floats| floats.values().iter().any(|&value| whole(value).is_none()))
}

/// The array with each text as the level that it is a spelling of.
fn spelt_as(levels: &Levels, array: ArrayRef) -> Result<ArrayRef, Misfit> {
    let is_a_level =
        |text| matches!(respell(levels, text), Ok(Cow::Borrowed(same)) if same == text);
    if arrays::texts(&array).is_none_or(|texts| each_text(texts).all(is_a_level)) {
        return Ok(array);
    }
    let mut doubts = Vec::new();
    let array = rewrite(&array, |at, text| match respell(levels, text) {
        Ok(level) => Some(level).filter(|level| !level.is_empty()),
        Err(Rivals(first, second)) => {
            doubts.push((at, [text, first, second].map(excerpt)));
            Some("".into())
        }
    });
    // A dictionary may have levels that no row uses.
    for (at, [text, first, second]) in doubts {
        if let Some(row) = row_of_text(&array, at) {
            let problem =
                format!("`{text}` could be `{first}` or `{second}`; spell it as one of them");
            return Err(Misfit::because(row, problem));
        }
    }
    Ok(array)
}
