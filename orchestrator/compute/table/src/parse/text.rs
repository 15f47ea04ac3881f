//! What a cell of a text column stands for.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{CodeMerge, Spellings, words::is_null_word};
use crate::{Column, Texts, Values, bitmap};

/// How one text column's cells become values.
#[derive(Clone, Default)]
pub(crate) struct TextRules {
    /// From the `nulls` option.
    pub nulls: Vec<String>,
    pub words: NullWords,
    /// Whether empty text is null, and the rest goes through [`tidy`].
    pub tidy: bool,
    /// The apostrophes to take off again.
    pub escaping: Option<Escaping>,
    pub merge: Option<CodeMerge>,
}

/// What becomes of `NA`, `None` and the like.
#[derive(Clone, Default)]
pub(crate) enum NullWords {
    #[default]
    Kept,
    NullExcept(Vec<String>),
}

impl TextRules {
    /// The rules that give a cell the value that it had in training.
    pub(crate) fn trained(spellings: &Spellings, column: &str) -> Self {
        let levels = spellings.levels(column);
        let words = match levels {
            Some(levels) => NullWords::NullExcept(levels.kept_words.iter().cloned().collect()),
            None if spellings.usual_nulls => NullWords::NullExcept(Vec::new()),
            None => NullWords::Kept,
        };
        // A model that recorded no levels learnt its text as it was written.
        Self {
            nulls: spellings.nulls.clone(),
            words,
            tidy: levels.is_some(),
            ..Self::default()
        }
    }

    /// A quick test. If it fails, [`TextRules::read`] would change none of the texts, and none is a null word.
    pub(crate) fn may_concern(&self, texts: &Texts) -> bool {
        self.merge.is_some()
            || self.tidy && !texts.data.is_ascii()
            || self.escaping.is_some() && memchr::memchr(b'\'', texts.data.as_bytes()).is_some()
            || texts
                .iter()
                .any(|text| text.is_empty() || is_null_word(text) || self.lists(text))
    }

    /// `None` for null.
    pub(crate) fn read<'t>(&self, cell: &'t str) -> Option<Cow<'t, str>> {
        let is_null = match &self.words {
            NullWords::Kept => self.tidy && cell.is_empty(),
            NullWords::NullExcept(kept) => {
                cell.is_empty() || is_null_word(cell) && !kept.iter().any(|word| word == cell)
            }
        };
        if is_null || self.lists(cell) {
            return None;
        }
        let cell = self
            .escaping
            .map_or(cell, |escaping| escaping.unescape(cell));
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

/// One spelling for text that looks the same: accents are composed, and a no-break space is a space.
pub(crate) fn tidy(text: &str) -> Cow<'_, str> {
    const NO_BREAK_SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];
    if text.is_ascii() || is_nfc(text) && !text.contains(NO_BREAK_SPACES) {
        return text.into();
    }
    let spaced = |c| if NO_BREAK_SPACES.contains(&c) { ' ' } else { c };
    text.trim_matches(NO_BREAK_SPACES)
        .nfc()
        .map(spaced)
        .collect()
}

/// Which cells of a CSV file get an apostrophe in front, so that no spreadsheet runs them.
#[derive(Clone, Copy)]
pub(crate) enum Escaping {
    Formulas,
    /// Ids must come back as they are, so those that can call nothing are spared: `+49 (30) 1234`, `-x7_Q`.
    Ids,
}

impl Escaping {
    /// Text that only looks escaped is escaped again, so that reading gives it back.
    pub(crate) fn applies_to(self, text: &str) -> bool {
        let text = text.trim_start_matches('\'');
        let bare = text.trim_start();
        let is_number =
            || bare.ends_with(|c: char| c.is_ascii_digit()) && bare.parse::<f64>().is_ok();
        let is_spared = || {
            let is_phone = bare
                .chars()
                .all(|c| c.is_ascii_digit() || "+-()./ ".contains(c));
            let is_key = bare
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "+-_.".contains(c));
            matches!(self, Self::Ids) && (is_phone || is_key)
        };
        text.starts_with(['\t', '\r'])
            || bare.len() > 1
                && bare.starts_with(['=', '+', '-', '@'])
                && !is_number()
                && !is_spared()
    }

    pub(crate) fn unescape(self, cell: &str) -> &str {
        cell.strip_prefix('\'')
            .filter(|rest| self.applies_to(rest))
            .unwrap_or(cell)
    }
}

impl Column {
    /// A text column's cells or levels, or the items of a column of lists.
    pub(crate) fn texts(&self) -> Option<&Texts> {
        match &self.values {
            Values::Text(texts)
            | Values::Dictionary { levels: texts, .. }
            | Values::List { items: texts, .. } => Some(texts),
            _ => None,
        }
    }

    /// The first row that holds entry `at` of [`Column::texts`].
    pub(crate) fn row_of_text(&self, at: usize) -> Option<usize> {
        let holds = |row: usize| match &self.values {
            Values::Dictionary { codes, .. } => codes[row] as usize == at,
            Values::List { offsets, .. } => (offsets[row]..offsets[row + 1]).contains(&(at as u32)),
            _ => row == at,
        };
        (0..self.len()).find(|&row| self.is_valid(row) && holds(row))
    }

    /// The column with each of its [`Column::texts`] as `respell` gives it. `None` makes a cell null, and leaves a
    /// list's item as it is.
    pub(crate) fn respelt(
        mut self,
        mut respell: impl for<'t> FnMut(usize, &'t str) -> Option<Cow<'t, str>>,
    ) -> Self {
        let Some(old) = self.texts() else { return self };
        let is_list = matches!(self.values, Values::List { .. });
        let mut new = Texts::default();
        let mut is_null = vec![false; old.len()];
        for (at, text) in old.iter().enumerate() {
            match respell(at, text) {
                Some(respelt) => new.push(&respelt),
                None if is_list => new.push(text),
                None => {
                    new.push("");
                    is_null[at] = true;
                }
            }
        }
        if is_null.contains(&true) {
            let entry = |row: usize| match &self.values {
                Values::Dictionary { codes, .. } => codes[row] as usize,
                _ => row,
            };
            self.validity = Some(bitmap::from_fn(self.len(), |row| {
                self.is_valid(row) && !is_null[entry(row)]
            }));
        }
        if let Values::Text(texts)
        | Values::Dictionary { levels: texts, .. }
        | Values::List { items: texts, .. } = &mut self.values
        {
            *texts = new;
        }
        self.settle_nulls();
        self
    }
}
