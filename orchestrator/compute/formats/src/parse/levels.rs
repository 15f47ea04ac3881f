//! Finds the level of a text column that some text is another spelling of.

use std::borrow::Cow;

use foldhash::HashMap;
use millrace_table::{LevelHabits, Levels, format_timestamp};
use unicode_normalization::UnicodeNormalization;

use super::{Escaping, has_leading_zero, parse_boolean_word, time};

/// Two levels that a text could equally stand for.
pub(super) struct Rivals<'a>(pub &'a str, pub &'a str);

/// The level that `text` is another spelling of, or else the text itself. A level is never changed.
pub(super) fn respell<'l, 't>(
    levels: &'l Levels,
    text: &'t str,
) -> Result<Cow<'t, str>, Rivals<'l>> {
    if let Some(all) = &levels.all {
        let index = &levels.index;
        let exact = index.exact.get_or_init(|| all.iter().cloned().collect());
        if exact.contains(text) {
            return Ok(text.into());
        }
        let by_key = index.by_key.get_or_init(|| positions_by_key(all));
        match by_key.get(&key(text)).map(Vec::as_slice) {
            Some(&[only]) => return Ok(all[only].clone().into()),
            Some(&[first, second, ..]) => return Err(Rivals(&all[first], &all[second])),
            _ => {}
        }
    }
    Ok(impose(levels.habits, text))
}

/// Takes from the text what no level has.
fn impose(habits: LevelHabits, mut text: &str) -> Cow<'_, str> {
    if !habits.outer_space {
        text = text.trim_ascii();
    }
    if !habits.zero_fraction {
        text = without_zero_fraction(text).unwrap_or(text);
    }
    if is_digits(text) {
        return match habits.digits {
            None if habits.zero_fraction && !habits.leading_zero => format!("{text}.0").into(),
            Some(_) if !habits.leading_zero => without_leading_zeros(text).into(),
            Some((width, widest)) if width == widest && text.len() < width => {
                format!("{text:0>width$}").into()
            }
            _ => text.into(),
        };
    }
    match (habits.upper_case, habits.lower_case) {
        (true, false) if text.chars().any(char::is_lowercase) => text.to_uppercase().into(),
        (false, true) if text.chars().any(char::is_uppercase) => text.to_lowercase().into(),
        _ => text.into(),
    }
}

/// Undoes what a program does to a code that it takes for a number: `02134` to `2134` or `2134.0`.
#[derive(Clone, Copy)]
pub(crate) struct CodeMerge {
    width: usize,
}

impl CodeMerge {
    /// How to make one level of each code that is written in two ways, if any is.
    pub(crate) fn needed_by(levels: &Levels, has_parts: bool) -> Option<Self> {
        let (_, widest) = levels.habits.digits?;
        let Some(all) = &levels.all else {
            return levels.habits.zero_fraction.then_some(Self { width: 0 });
        };
        let has = |level: &str| all.binary_search(&level.to_owned()).is_ok();
        let mut padded = all
            .iter()
            .filter(|level| is_digits(level) && has_leading_zero(level));
        // Within one file, `01` and `1` are taken to differ on purpose.
        let lost_zeros = has_parts
            && padded.clone().all(|level| level.len() == widest)
            && padded.any(|level| {
                let bare = level.trim_start_matches('0');
                has(bare) || has(&format!("{bare}.0"))
            });
        if lost_zeros {
            return Some(Self { width: widest });
        }
        let mut wholes = all.iter().filter_map(|level| without_zero_fraction(level));
        wholes.any(has).then_some(Self { width: 0 })
    }

    /// `None` for text that is no such code.
    pub(super) fn apply(self, text: &str) -> Option<String> {
        let digits = without_zero_fraction(text).unwrap_or(text);
        is_digits(digits).then(|| format!("{digits:0>width$}", width = self.width))
    }
}

fn positions_by_key(levels: &[String]) -> HashMap<String, Vec<usize>> {
    let mut by_key: HashMap<String, Vec<usize>> = HashMap::default();
    for (at, level) in levels.iter().enumerate() {
        let key = key(level);
        // As a number, `1.50` becomes `1.5`, but never the reverse: `1.10` does not find `1.1`.
        if level.contains('.')
            && let Ok(number) = level.parse::<f64>()
            && number.to_string() != key
        {
            by_key.entry(number.to_string()).or_default().push(at);
        }
        by_key.entry(key).or_default().push(at);
    }
    by_key
}

/// The same for all spellings of one level.
fn key(text: &str) -> String {
    let text = Escaping::Formulas.unescape(text.trim());
    const INVISIBLE: [char; 2] = ['\u{200b}', '\u{feff}'];
    let folded: String = text.nfkc().filter(|c| !INVISIBLE.contains(c)).collect();
    let folded = folded.split_whitespace().collect::<Vec<_>>().join(" ");
    let code = folded.strip_prefix('+').unwrap_or(&folded);
    let code = without_zero_fraction(code).unwrap_or(code);
    if is_digits(code) {
        without_leading_zeros(code).to_owned()
    } else if let Some(truth) = parse_boolean_word(&folded) {
        truth.to_string()
    } else if let Some(micros) = time::parse_unordered(&folded) {
        format_timestamp(micros)
    } else {
        // By way of capitals, `ß` meets `ss`.
        let word = folded.strip_suffix('.').unwrap_or(&folded);
        word.to_uppercase().to_lowercase()
    }
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The `101` of `101.0`.
pub(super) fn without_zero_fraction(text: &str) -> Option<&str> {
    let without_zeros = text.strip_suffix('0')?.trim_end_matches('0');
    let whole = without_zeros.strip_suffix('.')?;
    is_digits(whole.strip_prefix('-').unwrap_or(whole)).then_some(whole)
}

fn without_leading_zeros(digits: &str) -> &str {
    let first = digits.bytes().position(|digit| digit != b'0');
    &digits[first.unwrap_or(digits.len() - 1)..]
}
