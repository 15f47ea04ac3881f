//! The levels of a text column, kept so that new rows can be spelt as training's were.
//!
//! A short list is kept whole. Of a long one only its habits are, such as that no level has a capital.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    sync::{Mutex, OnceLock, PoisonError},
};

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::{Escaping, number::has_leading_zero, spellings::is_false, words::parse_boolean_word};
use crate::{Column, Values, time};

/// More levels than this are not listed if they are all in one case, since their habits then say enough.
const FEW_LEVELS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Levels {
    /// Sorted. `None` if there are too many.
    #[serde(skip_serializing_if = "Option::is_none")]
    all: Option<Vec<String>>,
    habits: Habits,
    /// The words for null that are levels here, as `None` is beside `Mild` and `Severe`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub kept_words: BTreeSet<String>,
    /// Those that were read as null.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub nulled_words: BTreeSet<String>,
    /// The kept word that null stands for, if the column had no null: other programs read that word as one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub null_level: Option<String>,
    #[serde(skip)]
    index: LazyIndex,
}

/// What any of a column's levels has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Habits {
    #[serde(skip_serializing_if = "is_false")]
    upper_case: bool,
    #[serde(skip_serializing_if = "is_false")]
    lower_case: bool,
    #[serde(skip_serializing_if = "is_false")]
    outer_space: bool,
    /// As in `101.0`.
    #[serde(skip_serializing_if = "is_false")]
    zero_fraction: bool,
    #[serde(skip_serializing_if = "is_false")]
    leading_zero: bool,
    /// The shortest and the longest of the levels that are all digits.
    #[serde(skip_serializing_if = "Option::is_none")]
    digits: Option<(usize, usize)>,
}

/// Two levels that a text could equally stand for.
pub(crate) struct Rivals<'a>(pub &'a str, pub &'a str);

impl Levels {
    /// The level that `text` is another spelling of, or else the text itself. A level is never changed.
    pub(crate) fn respell<'t>(&self, text: &'t str) -> Result<Cow<'t, str>, Rivals<'_>> {
        if let Some(all) = &self.all {
            let index = self.index.0.get_or_init(|| Index::of(all));
            if index.exact.contains(text) {
                return Ok(text.into());
            }
            match index.by_key.get(&key(text)).map(Vec::as_slice) {
                Some(&[only]) => return Ok(all[only].clone().into()),
                Some(&[first, second, ..]) => return Err(Rivals(&all[first], &all[second])),
                _ => {}
            }
        }
        Ok(self.habits.impose(text))
    }

    pub(crate) fn listed(&self) -> &[String] {
        self.all.as_deref().unwrap_or_default()
    }

    /// How to make one level of each code that is written in two ways, if any is.
    pub(crate) fn code_merge(&self, has_parts: bool) -> Option<CodeMerge> {
        let (_, widest) = self.habits.digits?;
        let Some(all) = &self.all else {
            return self.habits.zero_fraction.then_some(CodeMerge { width: 0 });
        };
        let has = |level: &str| {
            all.binary_search_by(|other| other.as_str().cmp(level))
                .is_ok()
        };
        let padded: Vec<&String> = all
            .iter()
            .filter(|level| is_digits(level) && has_leading_zero(level))
            .collect();
        // Within one file, `01` and `1` are taken to differ on purpose.
        let lost_zeros = has_parts
            && padded.iter().all(|level| level.len() == widest)
            && padded
                .iter()
                .map(|level| level.trim_start_matches('0'))
                .any(|bare| has(bare) || has(&format!("{bare}.0")));
        if lost_zeros {
            return Some(CodeMerge { width: widest });
        }
        all.iter()
            .filter_map(|level| without_zero_fraction(level))
            .any(has)
            .then_some(CodeMerge { width: 0 })
    }
}

/// Undoes what happens to a code when a program takes it for a number: `02134` becomes `2134` or `2134.0`.
#[derive(Clone, Copy)]
pub(crate) struct CodeMerge {
    width: usize,
}

impl CodeMerge {
    /// `None` for text that is no such code.
    pub(crate) fn apply(self, text: &str) -> Option<String> {
        let digits = without_zero_fraction(text).unwrap_or(text);
        is_digits(digits).then(|| format!("{digits:0>width$}", width = self.width))
    }
}

impl Habits {
    fn of<'t>(data: &str, levels: impl Iterator<Item = &'t str>) -> Self {
        let mut habits = Self::default();
        if data.is_ascii() {
            // Without a short cut, this vectorises.
            let has =
                |letter: fn(&u8) -> bool| data.bytes().fold(false, |any, byte| any | letter(&byte));
            habits.upper_case = has(u8::is_ascii_uppercase);
            habits.lower_case = has(u8::is_ascii_lowercase);
        } else {
            habits.upper_case = data.chars().any(char::is_uppercase);
            habits.lower_case = data.chars().any(char::is_lowercase);
        }
        for level in levels {
            let bytes = level.as_bytes();
            let (Some(first), Some(last)) = (bytes.first(), bytes.last()) else {
                continue;
            };
            habits.outer_space |= first.is_ascii_whitespace() | last.is_ascii_whitespace();
            if first.is_ascii_digit() & last.is_ascii_digit() {
                habits.note_code(level);
            }
        }
        habits
    }

    fn note_code(&mut self, level: &str) {
        if is_digits(level) {
            let digits = Some((level.len(), level.len()));
            self.include(Self {
                leading_zero: has_leading_zero(level),
                digits,
                ..Self::default()
            });
        } else {
            self.zero_fraction |= without_zero_fraction(level).is_some();
        }
    }

    fn include(&mut self, other: Self) {
        self.upper_case |= other.upper_case;
        self.lower_case |= other.lower_case;
        self.outer_space |= other.outer_space;
        self.zero_fraction |= other.zero_fraction;
        self.leading_zero |= other.leading_zero;
        self.digits = self
            .digits
            .into_iter()
            .chain(other.digits)
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }

    fn has_both_cases(self) -> bool {
        self.upper_case && self.lower_case
    }

    /// Takes from the text what no level has.
    fn impose(self, text: &str) -> Cow<'_, str> {
        let text = if self.outer_space {
            text
        } else {
            text.trim_ascii()
        };
        let text = without_zero_fraction(text)
            .filter(|_| !self.zero_fraction)
            .unwrap_or(text);
        if is_digits(text) {
            return match self.digits {
                None if self.zero_fraction && !self.leading_zero => format!("{text}.0").into(),
                Some(_) if !self.leading_zero => without_leading_zeros(text).into(),
                Some((width, widest)) if width == widest && text.len() < width => {
                    format!("{text:0>width$}").into()
                }
                _ => text.into(),
            };
        }
        match (self.upper_case, self.lower_case) {
            (true, false) if text.chars().any(char::is_lowercase) => text.to_uppercase().into(),
            (false, true) if text.chars().any(char::is_uppercase) => text.to_lowercase().into(),
            _ => text.into(),
        }
    }
}

/// Gathers one column's [`Levels`] from blocks that come in any order.
pub(crate) struct Census {
    /// The most bytes that the list may take.
    budget: usize,
    found: Mutex<Found>,
}

struct Found {
    /// With their size. `None` once they are too many.
    list: Option<(HashSet<String>, usize)>,
    levels: Levels,
}

impl Census {
    pub(crate) fn new(budget: usize) -> Self {
        Self {
            budget,
            found: Mutex::new(Found {
                list: Some(Default::default()),
                levels: Levels::default(),
            }),
        }
    }

    pub(crate) fn note_word(&self, word: &str, is_kept: bool) {
        let levels = &mut self
            .found
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .levels;
        let words = if is_kept {
            &mut levels.kept_words
        } else {
            &mut levels.nulled_words
        };
        if !words.contains(word) {
            words.insert(word.to_owned());
        }
    }

    /// Takes a block in its canonical form.
    pub(crate) fn observe(&self, column: &Column) {
        const BYTES_AROUND_A_LEVEL: usize = 3;
        let Some(texts) = column.texts() else { return };
        let habits = Habits::of(&texts.data, texts.iter());
        let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        found.levels.habits.include(habits);
        let is_list = matches!(column.values, Values::List { .. });
        if texts.len() > FEW_LEVELS * 2 && !is_list && !habits.has_both_cases() {
            found.list = None;
        }
        let Some((list, bytes)) = &mut found.list else {
            return;
        };
        for level in texts.iter().filter(|level| !level.is_empty()) {
            if !list.contains(level) {
                *bytes += level.len() + BYTES_AROUND_A_LEVEL;
                if *bytes > self.budget {
                    found.list = None;
                    return;
                }
                list.insert(level.to_owned());
            }
        }
    }

    pub(crate) fn finish(self) -> Levels {
        let Found { list, mut levels } = self
            .found
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        let list =
            list.filter(|(list, _)| list.len() <= FEW_LEVELS || levels.habits.has_both_cases());
        levels.all = list.map(|(list, _)| {
            list.into_iter()
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect()
        });
        levels
    }
}

/// Built when the first row is scored. It follows from the levels, so it makes no difference between two.
#[derive(Clone, Debug, Default)]
struct LazyIndex(OnceLock<Index>);

impl PartialEq for LazyIndex {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for LazyIndex {}

#[derive(Clone, Debug)]
struct Index {
    exact: HashSet<String>,
    /// Positions among the levels.
    by_key: HashMap<String, Vec<usize>>,
}

impl Index {
    fn of(levels: &[String]) -> Self {
        let mut by_key: HashMap<String, Vec<usize>> = HashMap::default();
        for (at, level) in levels.iter().enumerate() {
            let key = key(level);
            // As a number, `1.50` becomes `1.5`. The reverse never happens, so `1.10` does not find `1.1`.
            let as_number = level
                .parse::<f64>()
                .ok()
                .filter(|_| level.contains('.'))
                .map(|n| n.to_string());
            for key in as_number
                .filter(|number| *number != key)
                .into_iter()
                .chain([key])
            {
                by_key.entry(key).or_default().push(at);
            }
        }
        Self {
            exact: levels.iter().cloned().collect(),
            by_key,
        }
    }
}

/// The same for all spellings of one level.
fn key(text: &str) -> String {
    let text = Escaping::Formulas.unescape(text.trim());
    let folded = text
        .nfkc()
        .filter(|c| !['\u{200b}', '\u{feff}'].contains(c))
        .collect::<String>();
    let folded = folded.split_whitespace().collect::<Vec<_>>().join(" ");
    let code = folded.strip_prefix('+').unwrap_or(&folded);
    let code = without_zero_fraction(code).unwrap_or(code);
    if is_digits(code) {
        without_leading_zeros(code).to_owned()
    } else if let Some(truth) = parse_boolean_word(&folded) {
        truth.to_string()
    } else if let Some(micros) = time::parse_unordered(&folded) {
        time::format(micros)
    } else {
        // By way of capitals, `ß` meets `ss`.
        folded
            .strip_suffix('.')
            .unwrap_or(&folded)
            .to_uppercase()
            .to_lowercase()
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The `101` of `101.0`.
fn without_zero_fraction(text: &str) -> Option<&str> {
    let whole = text
        .strip_suffix('0')?
        .trim_end_matches('0')
        .strip_suffix('.')?;
    is_digits(whole.strip_prefix('-').unwrap_or(whole)).then_some(whole)
}

fn without_leading_zeros(digits: &str) -> &str {
    &digits[digits
        .bytes()
        .position(|digit| digit != b'0')
        .unwrap_or(digits.len() - 1)..]
}
