//! A short cut past [`TrainedColumn::read_json`](super::TrainedColumn::read_json), for the cells
//! that it would leave as they are.

use millrace_table::{DataType, Field, Levels, Spellings};
use serde_json::{Number, Value};

use super::{Notation, TextRules, builder::listed_numbers, levels::respell, whole};

/// A cell that needs no array to hold it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PlainCell<'a> {
    Null,
    Bool(bool),
    Int(i64),
    F32(f32),
    F64(f64),
    Text(&'a str),
}

/// Reads single cells of one of a model's raw features, without allocating.
pub struct PlainReader {
    data_type: DataType,
    /// `None` if a number's meaning depends on a unit.
    null_numbers: Option<Box<[f64]>>,
    text: Option<Box<TextReader>>,
}

struct TextReader {
    rules: TextRules,
    levels: Option<Levels>,
}

impl PlainReader {
    pub fn new(field: &Field, spellings: &Spellings) -> Self {
        let takes_any_number = Notation::trained(spellings, &field.name).takes_any_bare();
        let levels = spellings.levels(&field.name);
        let has_text = field.data_type == DataType::Text || levels.is_some();
        Self {
            data_type: field.data_type.clone(),
            null_numbers: takes_any_number.then(|| listed_numbers(spellings).into()),
            text: has_text.then(|| {
                Box::new(TextReader {
                    rules: TextRules::trained(spellings, &field.name),
                    levels: levels.cloned(),
                })
            }),
        }
    }

    /// `None` for a cell that must be parsed, respelt or refused.
    #[inline]
    pub fn read<'a>(&self, value: &'a Value) -> Option<PlainCell<'a>> {
        match (value, &self.data_type) {
            (Value::Number(number), _) => self.number(number),
            (Value::Null, _) => {
                let keeps_null = self.text.as_ref().is_none_or(|text| text.keeps_null());
                keeps_null.then_some(PlainCell::Null)
            }
            (Value::Bool(truth), DataType::Bool) => Some(PlainCell::Bool(*truth)),
            (Value::String(text), DataType::Text) => {
                let is_kept = self.text.as_ref()?.keeps(text);
                is_kept.then_some(PlainCell::Text(text))
            }
            _ => None,
        }
    }

    #[inline]
    fn number(&self, number: &Number) -> Option<PlainCell<'static>> {
        let float = number.as_f64()?;
        if self.null_numbers.as_ref()?.contains(&float) {
            return None;
        }
        match self.data_type {
            DataType::F32 => Some(PlainCell::F32(float as f32)),
            DataType::F64 => Some(PlainCell::F64(float)),
            DataType::Int => {
                let integer = number.as_i64().or_else(|| whole(float));
                Some(integer.map_or(PlainCell::F64(float), PlainCell::Int))
            }
            _ => None,
        }
    }
}

impl TextReader {
    fn keeps_null(&self) -> bool {
        let levels = self.levels.as_ref();
        levels.is_none_or(|levels| levels.null_level.is_none())
    }

    fn keeps(&self, text: &str) -> bool {
        let is_a_level = |levels| respell(levels, text).is_ok_and(|level| level == text);
        self.rules.read(text).is_some_and(|read| read == text)
            && self.levels.as_ref().is_none_or(is_a_level)
    }
}
