use std::collections::BTreeMap;

use encoding_rs::{Encoding, UTF_8};
use millrace_contract::Failure;
use millrace_table::{DataType, DateOrder, Schema, Spellings, find_name};

use crate::Format;

/// The options of the `read` step, whose documentation explains them.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// As the user gave them. A folder that they spell out is where the table lies, not a part of
    /// it. Without any, that goes for every folder that all the files are in.
    pub paths: Vec<String>,
    /// Whether to refuse a column that Parquet or Arrow declares as text, if it is full of amounts.
    pub doubts_text: bool,
    pub label: Option<String>,
    pub id: Vec<String>,
    pub weight: Option<String>,
    pub group: Option<String>,
    pub drop: Vec<String>,
    /// By name or pattern.
    pub types: Vec<(String, DataType)>,
    pub nulls: Vec<String>,
    pub usual_nulls: Option<bool>,
    pub format: Option<Format>,
    pub sheet: Option<String>,
    /// Of a Delta table. It is for the caller, who chooses the files by it.
    pub version: Option<u64>,
    pub names: Option<Vec<String>>,
    pub delimiter: Option<u8>,
    pub encoding: Option<String>,
    pub skip_lines: Option<u64>,
    pub quotes: Option<bool>,
    pub keep_totals: bool,
    pub ragged: Ragged,
    pub decimal_comma: Option<bool>,
    pub date_order: Option<DateOrder>,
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
    pub(crate) fn check(&self, format: Format) -> Result<(), Failure> {
        let is_csv = format.is_delimited();
        let is_workbook = format == Format::WORKBOOK;
        let for_csv = ("CSV and TSV", is_csv);
        let for_both = ("CSV, TSV and workbooks", is_csv || is_workbook);
        for (option, is_given, (formats, suits)) in [
            ("names", self.names.is_some(), for_both),
            ("delimiter", self.delimiter.is_some(), for_csv),
            ("skip_lines", self.skip_lines.is_some(), for_both),
            ("quotes", self.quotes == Some(false), for_csv),
            ("ragged", self.ragged != Ragged::Refuse, for_both),
            ("decimal", self.decimal_comma.is_some(), for_both),
            ("sheet", self.sheet.is_some(), ("workbooks", is_workbook)),
        ] {
            if is_given && !suits {
                return Err(Failure::bad_input(format!(
                    "option `{option}` is for {formats}, but the file is {format}"
                )));
            }
        }
        Ok(())
    }

    /// Whether there is a model, and it predicts without this column.
    pub(crate) fn model_ignores(&self, name: &str) -> bool {
        self.training.as_ref().is_some_and(|(schema, _)| {
            schema.position(name).is_none() || schema.roles.of(name).is_some()
        })
    }

    /// Whether an option or the model asks for the column by its name.
    pub(crate) fn asks_for(&self, name: &str) -> bool {
        let roles = self.label.iter().chain(&self.weight).chain(&self.id);
        let roles = roles.chain(&self.group);
        let typed = self.types.iter().map(|(pattern, _)| pattern);
        let trained = self.training.iter().flat_map(|(schema, _)| schema.names());
        let mut wanted = roles.chain(typed).map(String::as_str).chain(trained);
        wanted.any(|wanted| find_name(wanted, [name].into_iter()).is_some())
    }

    /// What holds for all columns. `usual_nulls` is the format's own default: only untyped text
    /// needs a word for null.
    pub(crate) fn spellings(&self, usual_nulls: bool) -> Spellings {
        let mut spellings = match &self.training {
            Some((_, trained)) => Spellings {
                columns: BTreeMap::new(),
                nulls: trained.nulls.clone(),
                ..*trained
            },
            None => Spellings {
                usual_nulls,
                ..Spellings::default()
            },
        };
        spellings.nulls.extend(self.nulls.iter().cloned());
        spellings.nulls.sort();
        spellings.nulls.dedup();
        spellings.usual_nulls = self.usual_nulls.unwrap_or(spellings.usual_nulls);
        spellings.decimal_comma = self.decimal_comma.or(spellings.decimal_comma);
        if let Some(order) = self.date_order {
            spellings.day_first = order.is_day_first();
        }
        spellings
    }

    /// `encoding`, unless that is UTF-8.
    pub(super) fn foreign_encoding(&self) -> Result<Option<&'static Encoding>, Failure> {
        let Some(label) = &self.encoding else {
            return Ok(None);
        };
        match Encoding::for_label_no_replacement(label.as_bytes()) {
            Some(encoding) => Ok((encoding != UTF_8).then_some(encoding)),
            None => Err(Failure::bad_input(format!(
                "`{label}` is not an encoding; try utf-8, windows-1252 or shift_jis"
            ))),
        }
    }

    /// Where the decoder put its mark for bytes that `encoding` does not have.
    pub(crate) fn first_undecodable(&self, text: &str) -> Option<usize> {
        self.foreign_encoding().ok().flatten()?;
        text.find(char::REPLACEMENT_CHARACTER)
    }
}
