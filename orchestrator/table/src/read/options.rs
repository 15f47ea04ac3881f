use millrace_step::Failure;

use super::Format;
use crate::{DataType, Schema, Spellings};

/// The options of the `read` step, whose documentation explains them.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub label: Option<String>,
    pub id: Vec<String>,
    pub weight: Option<String>,
    pub drop: Vec<String>,
    /// By name or pattern.
    pub types: Vec<(String, DataType)>,
    pub nulls: Vec<String>,
    pub usual_nulls: Option<bool>,
    pub format: Option<Format>,
    pub names: Option<Vec<String>>,
    pub delimiter: Option<u8>,
    pub encoding: Option<String>,
    pub skip_lines: Option<u64>,
    pub ignore_quotes: bool,
    pub ragged: Ragged,
    pub decimal_comma: Option<bool>,
    pub day_first: Option<bool>,
    /// A model's raw columns and spellings, which decide what the other options leave open.
    pub training: Option<(Schema, Spellings)>,
    /// Reads only the features and ids of `training`, so that no other column can get in the way.
    pub only_for_scoring: bool,
}

/// What to do with a row that has too few or too many cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ragged {
    #[default]
    Refuse,
    /// Fill a short row with nulls. A long one is still refused.
    Pad,
    Skip,
}

impl ReadOptions {
    pub(super) fn check(&self, format: Format) -> Result<(), Failure> {
        let for_csv = [
            ("names", self.names.is_some()),
            ("delimiter", self.delimiter.is_some()),
            ("skip_lines", self.skip_lines.is_some()),
            ("quotes", self.ignore_quotes),
            ("ragged", self.ragged != Ragged::Refuse),
            ("decimal", self.decimal_comma.is_some()),
        ];
        match for_csv.into_iter().find(|(_, given)| *given) {
            Some((option, _)) if !matches!(format, Format::Csv | Format::Tsv) => Err(Failure::bad_input(
                format!("option `{option}` is for CSV and TSV, but the file is {format}"),
            )),
            _ => Ok(()),
        }
    }

    /// Whether there is a model, and it predicts without this column.
    pub(super) fn model_ignores(&self, name: &str) -> bool {
        let ignores = |schema: &Schema| schema.position(name).is_none() || schema.roles.of(name).is_some();
        self.training.as_ref().is_some_and(|(schema, _)| ignores(schema))
    }

    /// `usual_nulls` is the format's own default: only untyped text needs a word for null.
    pub(super) fn spellings(&self, usual_nulls: bool) -> Spellings {
        let mut spellings = match &self.training {
            Some((_, spellings)) => spellings.clone(),
            None => Spellings { usual_nulls, ..Spellings::default() },
        };
        spellings.nulls.extend(self.nulls.iter().cloned());
        spellings.nulls.sort();
        spellings.nulls.dedup();
        spellings.usual_nulls = self.usual_nulls.unwrap_or(spellings.usual_nulls);
        spellings.decimal_comma = self.decimal_comma.or(spellings.decimal_comma);
        spellings.day_first = self.day_first.or(spellings.day_first);
        spellings
    }
}
