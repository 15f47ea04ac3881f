//! The last stage of all reading: gives text its meaning, notes its levels, and feeds the sink.

use std::{
    borrow::Cow,
    sync::atomic::{AtomicU64, Ordering},
};

use arrow_array::ArrayRef;
use millrace_contract::Failure;
use millrace_table::{Chunk, DataType, Field, Levels, Schema, Spellings, arrays};

use super::{Block, Remarks, Request, Selected, Selection, Sink, Summary};
use crate::parse::{Census, Escaping, TextRules, is_null_word, rewrite};

/// The most bytes of levels that are listed for one column, and for all.
const COLUMN_LEVEL_BYTES: usize = 256 << 10;
const TABLE_LEVEL_BYTES: usize = 2 << 20;

/// One pass over the files.
pub(crate) struct Intake<'a> {
    pub sink: &'a dyn Sink,
    schema: Schema,
    spellings: Spellings,
    /// By column.
    nulls: Vec<AtomicU64>,
    /// For each column of text or lists.
    texts: Vec<Option<TextColumn>>,
}

#[derive(Default)]
struct TextColumn {
    rules: TextRules,
    /// `None` for an id, which has no levels.
    census: Option<Census>,
    /// Whether it is a guess that the words that are kept do not mean null.
    guesses_words: bool,
}

impl<'a> Intake<'a> {
    /// Starts the sink over. Text passes as it is, unless [`Intake::with_text_rules`] follows.
    pub(crate) fn new(sink: &'a mut dyn Sink, schema: &Schema, spellings: &Spellings) -> Self {
        sink.restart(schema, spellings);
        Self {
            sink,
            schema: schema.clone(),
            spellings: spellings.clone(),
            nulls: schema.fields.iter().map(|_| AtomicU64::new(0)).collect(),
            texts: schema.fields.iter().map(|_| None).collect(),
        }
    }

    /// Only CSV has `kept_words`: for each column, the words for null that seem to be levels.
    pub(crate) fn with_text_rules(
        mut self,
        request: &Request<'_>,
        selection: &Selection,
        kept_words: Option<&[Vec<String>]>,
    ) -> Self {
        let (text_columns, budget) = self.text_columns();
        for at in text_columns {
            let mut text = TextColumn::default();
            if selection.is_id(at) {
                text.rules.escaping = kept_words.and(Some(Escaping::Ids));
            } else {
                let kept_words = kept_words.map(|all| &all[at][..]);
                text = TextColumn::new(request, &selection.columns[at], kept_words, budget);
                text.rules.nulls.clone_from(&self.spellings.nulls);
            }
            self.texts[at] = Some(text);
        }
        self
    }

    /// Notes the levels of the text columns that have none in the spellings yet.
    pub(crate) fn with_new_levels(mut self) -> Self {
        let (text_columns, budget) = self.text_columns();
        for at in text_columns {
            let name = &self.schema.fields[at].name;
            if self.spellings.levels(name).is_none() && !self.schema.roles.is_key(name) {
                let text = self.texts[at].insert(TextColumn::default());
                text.rules.tidy = true;
                text.census = Some(Census::new(budget));
            }
        }
        self
    }

    /// With the bytes of levels that each may list.
    fn text_columns(&self) -> (Vec<usize>, usize) {
        let fields = &self.schema.fields;
        let columns = Vec::from_iter((0..fields.len()).filter(|&at| has_text(&fields[at])));
        let budget = COLUMN_LEVEL_BYTES.min(TABLE_LEVEL_BYTES / columns.len().max(1));
        (columns, budget)
    }

    /// Adds a column to its block. For a store it is encoded at once, while it is in the cache.
    pub(crate) fn add(&self, block: &mut Block, column: usize, array: &ArrayRef) {
        // As a dictionary, a block has far fewer texts to look at.
        let mut array = arrays::canonical(array);
        if let Some(text) = &self.texts[column] {
            if text.rules.may_concern(&array) {
                array = arrays::canonical(&rewrite(&array, |_, cell| text.read(cell)));
            }
            if let Some(census) = &text.census {
                census.observe(&array);
            }
        }
        self.nulls[column].fetch_add(array.null_count() as u64, Ordering::Relaxed);
        if self.sink.is_store() {
            block.chunks.push(Chunk::encode_canonical(&array));
        } else {
            block.arrays.push(array);
        }
    }

    /// Takes all the columns of a block. Each is done with before the next is asked for, since a
    /// block outgrows the cache.
    pub(crate) fn push<E: From<Failure>>(
        &self,
        index: usize,
        columns: impl IntoIterator<Item = Result<ArrayRef, E>>,
    ) -> Result<(), E> {
        let mut block = Block::default();
        for (column, array) in columns.into_iter().enumerate() {
            self.add(&mut block, column, &array?);
        }
        Ok(self.sink.push(index, block)?)
    }

    /// The summary's spellings have gained each column's levels.
    pub(crate) fn finish(mut self, rows: u64, remarks: &mut Remarks) -> Summary {
        let nulls: Vec<u64> = self.nulls.into_iter().map(AtomicU64::into_inner).collect();
        for (at, text) in self.texts.into_iter().enumerate() {
            let name = &self.schema.fields[at].name;
            if let Some(levels) = text.and_then(|text| text.finish(name, nulls[at], remarks)) {
                let spelling = self.spellings.columns.entry(name.clone()).or_default();
                spelling.levels = Some(levels);
            }
        }
        Summary {
            schema: self.schema,
            spellings: self.spellings,
            rows,
            nulls,
            ..Summary::default()
        }
    }
}

fn has_text(field: &Field) -> bool {
    matches!(field.data_type, DataType::Text | DataType::List)
}

impl TextColumn {
    fn new(
        request: &Request<'_>,
        column: &Selected,
        kept_words: Option<&[String]>,
        budget: usize,
    ) -> Self {
        let mut rules = TextRules::default();
        let mut guesses_words = false;
        match request.trained() {
            Some(trained) if column.is_trained => rules = TextRules::trained(trained, &column.name),
            _ => {
                rules.tidy = true;
                guesses_words = kept_words.is_some() && request.options.usual_nulls.is_none();
            }
        }
        if let Some(are_null) = request.options.usual_nulls {
            rules.kept_words = are_null.then(Vec::new);
        } else if guesses_words {
            rules.kept_words = kept_words.map(<[String]>::to_vec);
        }
        rules.escaping = (kept_words.is_some() && rules.tidy).then_some(Escaping::Formulas);
        rules.merge = request.merges.get(&column.name).copied();
        Self {
            rules,
            census: Some(Census::new(budget)),
            guesses_words,
        }
    }

    fn read<'t>(&self, cell: &'t str) -> Option<Cow<'t, str>> {
        let value = self.rules.read(cell);
        if let Some(census) = &self.census
            && is_null_word(cell)
            && !self.rules.lists(cell)
        {
            census.note_word(cell, value.is_some());
        }
        value
    }

    fn finish(self, name: &str, nulls: u64, remarks: &mut Remarks) -> Option<Levels> {
        let mut levels = self.census?.finish();
        if !self.guesses_words {
            return Some(levels);
        }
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
        Some(levels)
    }
}
