//! Gathers the levels of a text column as it is read.

use std::sync::Mutex;

use arrow_array::{Array, StringArray, cast::AsArray};
use foldhash::HashSet;
use millrace_table::{LevelHabits, Levels, arrays};

use super::{
    has_leading_zero,
    levels::{is_digits, without_zero_fraction},
    text::each_text,
};
use crate::locks::{into_inner, lock};

/// More levels are not listed if they are all in one case, since their habits then say enough.
const FEW_LEVELS: usize = 256;

/// Its quotes and comma in JSON.
const BYTES_AROUND_A_LEVEL: usize = 3;

/// Takes one column's blocks in any order.
pub(crate) struct Census(Mutex<Found>);

struct Found {
    /// `None` once they are too many.
    list: Option<HashSet<String>>,
    /// How many more bytes the list may take.
    budget: usize,
    levels: Levels,
}

impl Census {
    pub(crate) fn new(budget: usize) -> Self {
        Self(Mutex::new(Found {
            list: Some(HashSet::default()),
            budget,
            levels: Levels::default(),
        }))
    }

    pub(crate) fn note_word(&self, word: &str, is_kept: bool) {
        let levels = &mut lock(&self.0).levels;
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
    pub(crate) fn observe(&self, array: &dyn Array) {
        let Some(texts) = arrays::texts(array) else {
            return;
        };
        let habits = habits_of(texts);
        let found = &mut *lock(&self.0);
        include(&mut found.levels.habits, habits);
        let is_list = array.as_list_opt::<i32>().is_some();
        if texts.len() > FEW_LEVELS * 2 && !is_list && !has_both_cases(habits) {
            found.list = None;
        }
        let Some(list) = &mut found.list else { return };
        for level in each_text(texts) {
            if !level.is_empty() && !list.contains(level) {
                let bytes = level.len() + BYTES_AROUND_A_LEVEL;
                if bytes > found.budget {
                    found.list = None;
                    return;
                }
                found.budget -= bytes;
                list.insert(level.to_owned());
            }
        }
    }

    pub(crate) fn finish(self) -> Levels {
        let found = into_inner(self.0);
        let mut levels = found.levels;
        if let Some(list) = found.list
            && (list.len() <= FEW_LEVELS || has_both_cases(levels.habits))
        {
            levels.all.insert(Vec::from_iter(list)).sort_unstable();
        }
        levels
    }
}

fn habits_of(levels: &StringArray) -> LevelHabits {
    let mut habits = LevelHabits::default();
    let all = arrays::joined(levels);
    if all.is_ascii() {
        // Without a short cut, this vectorises.
        for byte in all.bytes() {
            habits.upper_case |= byte.is_ascii_uppercase();
            habits.lower_case |= byte.is_ascii_lowercase();
        }
    } else {
        habits.upper_case = all.chars().any(char::is_uppercase);
        habits.lower_case = all.chars().any(char::is_lowercase);
    }
    for level in each_text(levels) {
        let bytes = level.as_bytes();
        let Some((first, last)) = bytes.first().zip(bytes.last()) else {
            continue;
        };
        habits.outer_space |= first.is_ascii_whitespace() | last.is_ascii_whitespace();
        if !(first.is_ascii_digit() & last.is_ascii_digit()) {
            continue;
        }
        if is_digits(level) {
            habits.leading_zero |= has_leading_zero(level);
            include_digits(&mut habits, level.len(), level.len());
        } else {
            habits.zero_fraction |= without_zero_fraction(level).is_some();
        }
    }
    habits
}

fn include(habits: &mut LevelHabits, other: LevelHabits) {
    habits.upper_case |= other.upper_case;
    habits.lower_case |= other.lower_case;
    habits.outer_space |= other.outer_space;
    habits.zero_fraction |= other.zero_fraction;
    habits.leading_zero |= other.leading_zero;
    if let Some((fewest, most)) = other.digits {
        include_digits(habits, fewest, most);
    }
}

fn include_digits(habits: &mut LevelHabits, fewest: usize, most: usize) {
    let known = habits.digits.unwrap_or((fewest, most));
    habits.digits = Some((known.0.min(fewest), known.1.max(most)));
}

fn has_both_cases(habits: LevelHabits) -> bool {
    habits.upper_case && habits.lower_case
}
