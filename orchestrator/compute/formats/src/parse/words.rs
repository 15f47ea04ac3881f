//! Words that stand for null, true and false.

/// Whether programs write this for a value that is missing. In text, some may also be levels.
#[inline]
pub(crate) fn is_null_word(cell: &str) -> bool {
    const WORDS: [&str; 23] = [
        "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "Null", "null", "(null)",
        "None", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!",
        "#SPILL!", "#ERROR!",
    ];
    // The first two bytes rule out nearly all text, more predictably than its length would.
    const STARTS: [[bool; 256]; 2] = {
        let mut starts = [[false; 256]; 2];
        let mut word = 0;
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
        _ => false,
    }
}

/// Whether people type this where a number or a date is missing. Among text it is a level.
pub(crate) fn is_placeholder(cell: &str) -> bool {
    const WORDS: [&str; 16] = [
        "na",
        "n/a",
        "n.a.",
        "n.a",
        "#nv",
        "nan",
        "none",
        "null",
        "nil",
        "missing",
        "unknown",
        "undefined",
        "(blank)",
        "0000-00-00",
        "0000-00-00 00:00:00",
        "#getting_data",
    ];
    let is_all = |marks: &[char]| cell.chars().all(|c| marks.contains(&c));
    // Spreadsheets name their errors in the user's language: `#WERT!`, `#¡DIV/0!`, `#ЗНАЧ!`.
    let is_error = cell.starts_with('#') && cell.ends_with(['!', '?']);
    is_error
        || is_all(&['-', '–', '—', '−', '－'])
        || is_all(&['.', '…'])
        || is_all(&['?'])
        || is_all(&['#'])
        || WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// The words that make a column boolean when they are all it holds.
pub(crate) fn parse_boolean_word(cell: &str) -> Option<bool> {
    among(cell, ["true", "yes"], ["false", "no"])
}

/// What is accepted in a column that is known to be boolean.
pub(crate) fn parse_boolean(cell: &str) -> Option<bool> {
    parse_boolean_word(cell)
        .or_else(|| parse_bit(cell))
        .or_else(|| among(cell, ["t", "y"], ["f", "n"]))
}

pub(crate) fn parse_bit(cell: &str) -> Option<bool> {
    among(cell, ["1", "1.0"], ["0", "0.0"])
}

fn among(cell: &str, trues: [&str; 2], falses: [&str; 2]) -> Option<bool> {
    let is_cell = |word: &&str| cell.eq_ignore_ascii_case(word);
    let is_true = trues.iter().any(is_cell);
    (is_true || falses.iter().any(is_cell)).then_some(is_true)
}
