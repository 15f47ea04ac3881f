use serde::{Deserialize, Serialize};

/// How the values in a file were spelt. A model keeps this, to read new rows in the same way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spellings {
    /// Null in any column.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nulls: Vec<String>,
    /// Whether `NA`, `null` and the like are null in text columns, as they always are in the others.
    pub usual_nulls: bool,
    /// Whether 03/04/2027 is in April, if that ever mattered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub day_first: Option<bool>,
    /// Whether 1,234 is a little over one, if that ever mattered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal_comma: Option<bool>,
}

impl Spellings {
    #[inline]
    pub(crate) fn lists(&self, cell: &str) -> bool {
        self.nulls.iter().any(|null| null == cell)
    }

    /// Whether `cell` is null in a text column.
    #[inline]
    pub(crate) fn is_null_text(&self, cell: &str) -> bool {
        self.usual_nulls && is_usual_null(cell) || self.lists(cell)
    }
}

#[inline]
pub(crate) fn is_usual_null(cell: &str) -> bool {
    const WORDS: [&str; 15] = [
        "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "Null", "null", "(null)",
        "None", "\\N",
    ];
    // The first two bytes rule out nearly all text, more predictably than its length would.
    const STARTS: [[bool; 256]; 2] = {
        let (mut starts, mut word) = ([[false; 256]; 2], 0);
        while word < WORDS.len() {
            starts[0][WORDS[word].as_bytes()[0] as usize] = true;
            starts[1][WORDS[word].as_bytes()[1] as usize] = true;
            word += 1;
        }
        starts
    };
    match *cell.as_bytes() {
        [first, second, ..] => {
            STARTS[0][usize::from(first)] & STARTS[1][usize::from(second)] && WORDS.contains(&cell)
        }
        _ => cell.is_empty(),
    }
}

/// The words that make a column boolean when they are all it holds.
pub(crate) fn parse_boolean_word(cell: &str) -> Option<bool> {
    among(cell, [("true", true), ("false", false), ("yes", true), ("no", false)])
}

/// What is accepted in a column that is known to be boolean.
pub(crate) fn parse_boolean(cell: &str) -> Option<bool> {
    let short = [("1", true), ("0", false), ("t", true), ("f", false), ("y", true), ("n", false)];
    parse_boolean_word(cell).or_else(|| among(cell, short))
}

fn among<const N: usize>(cell: &str, words: [(&str, bool); N]) -> Option<bool> {
    words.into_iter().find(|(word, _)| cell.eq_ignore_ascii_case(word)).map(|(_, value)| value)
}
