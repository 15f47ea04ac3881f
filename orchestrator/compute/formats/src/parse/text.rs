//! What a cell of a text column stands for.

use std::{borrow::Cow, sync::Arc};

use arrow_array::{Array, ArrayRef, StringArray, builder::StringBuilder, cast::AsArray};
use arrow_buffer::BooleanBuffer;
use millrace_table::{Spellings, arrays};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{CodeMerge, Escaping, is_null_word};

/// How one text column's cells become values.
#[derive(Clone, Default)]
pub(crate) struct TextRules {
    /// From the `nulls` option.
    pub nulls: Vec<String>,
    /// `NA`, `None` and the like are null, except for these. `None` keeps them all.
    pub kept_words: Option<Vec<String>>,
    /// Whether empty text is null, and the rest goes through [`tidy`].
    pub tidy: bool,
    /// The apostrophes to take off again.
    pub escaping: Option<Escaping>,
    pub merge: Option<CodeMerge>,
}

impl TextRules {
    /// The rules that give a cell the value that it had in training.
    pub(crate) fn trained(spellings: &Spellings, column: &str) -> Self {
        let levels = spellings.levels(column);
        let kept_words = match levels {
            Some(levels) => Some(levels.kept_words.iter().cloned().collect()),
            None => spellings.usual_nulls.then(Vec::new),
        };
        // A model that recorded no levels learnt its text as it was written.
        Self {
            nulls: spellings.nulls.clone(),
            kept_words,
            tidy: levels.is_some(),
            ..Self::default()
        }
    }

    /// A quick test of whether any text is a null word, or [`TextRules::read`] may change it.
    pub(crate) fn may_concern(&self, array: &dyn Array) -> bool {
        let Some(texts) = arrays::texts(array) else {
            return false;
        };
        let all = arrays::joined(texts);
        self.merge.is_some()
            || self.tidy && !all.is_ascii()
            || self.escaping.is_some() && memchr::memchr(b'\'', all.as_bytes()).is_some()
            || each_text(texts)
                .any(|cell| cell.is_empty() || is_null_word(cell) || self.lists(cell))
    }

    /// `None` for null.
    pub(crate) fn read<'t>(&self, cell: &'t str) -> Option<Cow<'t, str>> {
        let is_null = match &self.kept_words {
            None => self.tidy && cell.is_empty(),
            Some(kept) => {
                cell.is_empty() || is_null_word(cell) && !kept.iter().any(|word| word == cell)
            }
        };
        if is_null || self.lists(cell) {
            return None;
        }
        let cell = self.escaping.map_or(cell, |way| way.unescape(cell));
        if let Some(code) = self.merge.and_then(|merge| merge.apply(cell)) {
            return Some(code.into());
        }
        if self.tidy {
            Some(tidy(cell)).filter(|text| !text.is_empty())
        } else {
            Some(cell.into())
        }
    }

    pub(crate) fn lists(&self, cell: &str) -> bool {
        self.nulls.iter().any(|null| null == cell)
    }
}

/// One spelling for text that looks the same: composed accents, and plain spaces for no-break ones.
pub(crate) fn tidy(text: &str) -> Cow<'_, str> {
    const NO_BREAK_SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];
    if text.is_ascii() || is_nfc(text) && !text.contains(NO_BREAK_SPACES) {
        return text.into();
    }
    let spaced = |c| if NO_BREAK_SPACES.contains(&c) { ' ' } else { c };
    let composed = text.trim_matches(NO_BREAK_SPACES).nfc();
    composed.map(spaced).collect()
}

/// A null comes as its slot, which is empty once nulls are settled.
pub(super) fn each_text(texts: &StringArray) -> impl Iterator<Item = &str> {
    (0..texts.len()).map(|at| texts.value(at))
}

pub(super) fn without_nulls(texts: StringArray) -> StringArray {
    if texts.nulls().is_none() {
        return texts;
    }
    let (offsets, bytes, _) = texts.into_parts();
    StringArray::new(offsets, bytes, None)
}

/// The first row that holds entry `at` of [`arrays::texts`].
pub(super) fn row_of_text(array: &dyn Array, at: usize) -> Option<usize> {
    let mut rows = (0..array.len()).filter(|&row| array.is_valid(row));
    if let Some((codes, _)) = arrays::as_dictionary(array) {
        rows.find(|&row| codes[row] as usize == at)
    } else if let Some(lists) = array.as_list_opt::<i32>() {
        rows.find(|&row| arrays::span(lists.offsets(), row).contains(&at))
    } else {
        rows.find(|&row| row == at)
    }
}

/// The array with each of its [`arrays::texts`] as `respell` gives it. `None` makes a cell null,
/// and leaves a list's item as it is.
pub(crate) fn rewrite(
    array: &dyn Array,
    mut respell: impl for<'t> FnMut(usize, &'t str) -> Option<Cow<'t, str>>,
) -> ArrayRef {
    let old = arrays::texts(array).expect("the array has text");
    let lists = array.as_list_opt::<i32>();
    let mut new = StringBuilder::with_capacity(old.len(), arrays::joined(old).len());
    for (at, text) in old.iter().enumerate() {
        match text.and_then(|text| respell(at, text)) {
            None if lists.is_some() => new.append_option(text),
            rewritten => new.append_option(rewritten),
        }
    }
    let new = new.finish();
    if let Some(lists) = lists {
        return arrays::lists(lists.offsets().clone(), new, array.nulls().cloned());
    }
    let Some((codes, _)) = arrays::as_dictionary(array) else {
        return Arc::new(new);
    };
    let mut nulls = array.nulls().cloned();
    if new.null_count() > 0 {
        let has_level = |row| array.is_valid(row) && new.is_valid(codes[row] as usize);
        nulls = Some(BooleanBuffer::collect_bool(array.len(), has_level).into());
    }
    let coded = arrays::dictionary(codes.to_vec(), without_nulls(new), nulls);
    arrays::settle_nulls(&coded.expect("the levels are as many as before"))
}
