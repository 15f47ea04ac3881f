//! The last stage of reading any format: text gets its meaning, its levels are noted, and blocks are stored.

use millrace_contract::Failure;

use super::{Remarks, Request, selection::Selection};
use crate::{
    Column, DataType, Schema, Spellings,
    parse::{Census, Escaping, NullWords, TextRules, is_null_word},
    store::{Chunk, LayerWriter, WrittenLayer},
};

/// The most bytes of levels that are listed for one column, and for all.
const COLUMN_LEVEL_BYTES: usize = 256 << 10;
const TABLE_LEVEL_BYTES: usize = 2 << 20;

pub(super) struct Intake<'a> {
    writer: LayerWriter<'a>,
    /// For each column of text or lists.
    texts: Vec<Option<TextColumn>>,
}

struct TextColumn {
    name: String,
    rules: TextRules,
    /// `None` for an id, which has no levels.
    census: Option<Census>,
    /// Whether it is a guess that the words that are kept do not mean null.
    guesses_words: bool,
}

/// What only a CSV file leaves to be worked out.
pub(super) struct Untyped {
    /// For each column, the words for null that seem to be levels.
    pub kept_words: Vec<Vec<String>>,
}

impl<'a> Intake<'a> {
    pub(super) fn new(
        request: &Request<'a>,
        selection: &Selection,
        schema: &Schema,
        spellings: &Spellings,
        untyped: Option<&Untyped>,
    ) -> Self {
        let has_text = |column: usize| {
            matches!(
                schema.fields[column].data_type,
                DataType::Text | DataType::List
            )
        };
        let text_columns = (0..schema.fields.len())
            .filter(|&column| has_text(column))
            .count();
        let budget = COLUMN_LEVEL_BYTES.min(TABLE_LEVEL_BYTES / text_columns.max(1));
        let text_column = |column: usize| {
            let name = schema.fields[column].name.clone();
            if selection.is_id(column) {
                let rules = TextRules {
                    escaping: untyped.map(|_| Escaping::Ids),
                    ..TextRules::default()
                };
                return TextColumn {
                    name,
                    rules,
                    census: None,
                    guesses_words: false,
                };
            }
            let trained = request
                .trained()
                .filter(|_| selection.columns[column].is_trained);
            let mut rules = match trained {
                Some(trained) => TextRules::trained(trained, &name),
                None => TextRules {
                    tidy: true,
                    ..TextRules::default()
                },
            };
            let guessed_words =
                untyped.filter(|_| trained.is_none() && request.options.usual_nulls.is_none());
            rules.words = match (guessed_words, request.options.usual_nulls) {
                (Some(untyped), _) => NullWords::NullExcept(untyped.kept_words[column].clone()),
                (None, Some(true)) => NullWords::NullExcept(Vec::new()),
                (None, Some(false)) => NullWords::Kept,
                (None, None) => rules.words,
            };
            rules.nulls.clone_from(&spellings.nulls);
            rules.escaping = untyped.filter(|_| rules.tidy).map(|_| Escaping::Formulas);
            rules.merge = request.merges.get(&name).copied();
            TextColumn {
                name,
                rules,
                census: Some(Census::new(budget)),
                guesses_words: guessed_words.is_some(),
            }
        };
        Self {
            writer: LayerWriter::new(request.blobs, schema.fields.len()),
            texts: (0..schema.fields.len())
                .map(|column| has_text(column).then(|| text_column(column)))
                .collect(),
        }
    }

    /// One block of the table's column at this position.
    pub(super) fn encode(&self, column: usize, values: Column) -> Chunk {
        // As a dictionary, a block has far fewer texts to look at.
        let mut values = values.canonical();
        if let Some(text) = &self.texts[column] {
            if values
                .texts()
                .is_some_and(|texts| text.rules.may_concern(texts))
            {
                values = values.respelt(|_, cell| text.read(cell)).canonical();
            }
            text.census
                .iter()
                .for_each(|census| census.observe(&values));
        }
        Chunk::encode_canonical(&values)
    }

    pub(super) fn push(&self, block: usize, chunks: Vec<Chunk>) -> Result<(), Failure> {
        self.writer.push(block, chunks)
    }

    /// Adds each column's levels to `spellings`.
    pub(super) fn finish(
        self,
        spellings: &mut Spellings,
        remarks: &mut Remarks,
    ) -> Result<WrittenLayer, Failure> {
        let written = self.writer.finish()?;
        for (text, &nulls) in self.texts.into_iter().zip(&written.nulls) {
            let Some(TextColumn {
                name,
                census: Some(census),
                guesses_words,
                ..
            }) = text
            else {
                continue;
            };
            let mut levels = census.finish();
            if guesses_words {
                for word in &levels.nulled_words {
                    remarks.note(format!(
                        "`{word}` is null in text column `{name}`; set `usual_nulls: false` to keep it"
                    ));
                }
                for word in &levels.kept_words {
                    remarks.note(format!(
                        "`{word}` is a level of column `{name}`; add it to `nulls` if it means missing"
                    ));
                }
                if nulls == 0 && levels.kept_words.len() == 1 {
                    levels.null_level = levels.kept_words.first().cloned();
                }
            }
            spellings.columns.entry(name).or_default().levels = Some(levels);
        }
        Ok(written)
    }
}

impl TextColumn {
    fn read<'t>(&self, cell: &'t str) -> Option<std::borrow::Cow<'t, str>> {
        let value = self.rules.read(cell);
        if let Some(census) = self
            .census
            .as_ref()
            .filter(|_| is_null_word(cell) && !self.rules.lists(cell))
        {
            census.note_word(cell, value.is_some());
        }
        value
    }
}
