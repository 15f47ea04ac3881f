//! Numbers as people write them.
//!
//! `decimal_comma` says which of `.` and `,` is the decimal mark; the other may group thousands.
//! When it is `None`, a cell with either is refused.

use fast_float2::FastFloat;

#[inline]
pub(crate) fn parse_int(cell: &str, decimal_comma: Option<bool>) -> Option<i64> {
    let as_written = cell.parse().ok();
    as_written.or_else(|| plain(cell, decimal_comma)?.parse().ok())
}

#[inline]
pub(crate) fn parse_float<T: FastFloat>(cell: &str, decimal_comma: Option<bool>) -> Option<T> {
    if (decimal_comma == Some(false) || !cell.contains('.'))
        && let Ok(value) = fast_float2::parse(cell)
    {
        return Some(value);
    }
    fast_float2::parse(plain(cell, decimal_comma)?).ok()
}

/// Whether `value` is infinite only because no float is as large as `cell`, such as `71E999`.
#[inline]
pub(crate) fn overflowed(value: f64, cell: &str) -> bool {
    value.is_infinite() && cell.ends_with(|c: char| c.is_ascii_digit())
}

/// Whether the cell is an integer exactly as it would be written again.
pub(crate) fn is_canonical_int(cell: &str) -> bool {
    !cell.starts_with('+')
        && !cell.starts_with("-0")
        && !has_leading_zero(cell)
        && cell.parse::<i64>().is_ok()
}

/// Whether the cell starts like `007`, which is a code and would lose digits as a number.
#[inline]
pub(crate) fn has_leading_zero(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// Also reads `7.0`, as programs write the integers of a column that has nulls.
pub(crate) fn parse_whole(cell: &str, decimal_comma: Option<bool>) -> Option<i64> {
    let digits = match decimal_comma {
        Some(true) => cell.trim_end_matches('0').strip_suffix(','),
        Some(false) => cell.trim_end_matches('0').strip_suffix('.'),
        None => None,
    };
    parse_int(digits.unwrap_or(cell), decimal_comma)
}

/// The integer that a float stands for, if it is sure to be exact.
pub(crate) fn whole(value: f64) -> Option<i64> {
    (value.fract() == 0.0 && value.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64)
        .then_some(value as i64)
}

/// The cell with a decimal point and no thousands separators, if those were in the right places.
#[cold]
fn plain(cell: &str, decimal_comma: Option<bool>) -> Option<String> {
    let (mark, separator) = match decimal_comma {
        Some(true) => (',', '.'),
        None if cell.contains(['.', ',']) => return None,
        _ => ('.', ','),
    };
    let negative = cell.strip_prefix(['-', '\u{2212}']);
    let unsigned = negative.or_else(|| cell.strip_prefix('+')).unwrap_or(cell);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }
    let (whole, fraction) = unsigned.split_at(unsigned.find(mark).unwrap_or(unsigned.len()));
    let separators = [separator, ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];
    let mut plain = String::from(if negative.is_some() { "-" } else { "" });
    match whole.chars().find(|c| separators.contains(c)) {
        Some(separator) if !is_well_grouped(whole, separator) => return None,
        Some(separator) => plain.extend(whole.split(separator)),
        None => plain.push_str(whole),
    }
    if let Some(decimals) = fraction.strip_prefix(mark) {
        plain.extend([".", decimals]);
    }
    Some(plain)
}

fn is_well_grouped(whole: &str, separator: char) -> bool {
    let groups: Vec<&str> = whole.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else {
        return false;
    };
    let all_of = |len| middle.iter().all(|group| group.len() == len);
    // India writes 12,34,567.
    let is_indian = separator == ',' && first.len() <= 2 && all_of(2);
    whole.chars().all(|c| c.is_ascii_digit() || c == separator)
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && (all_of(3) || is_indian)
        && last.len() == 3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separators_count_only_in_their_places() {
        let both = |cell| [false, true].map(|comma| parse_float::<f64>(cell, Some(comma)));
        assert_eq!(both("1,234"), [Some(1234.0), Some(1.234)]);
        assert_eq!(both("-1.234,5"), [None, Some(-1234.5)]);
        assert_eq!(both("1\u{a0}234.5"), [Some(1234.5), None]);
        assert_eq!(both("12,34,567"), [Some(1_234_567.0), None]);
        assert_eq!(both("0,123"), [None, Some(0.123)]);
        assert_eq!(both("1,5e3"), [None, Some(1500.0)]);
        assert_eq!(both("1,2,3"), [None, None]);
        assert_eq!(
            parse_int("9,007,199,254,740,993", Some(false)),
            Some(9_007_199_254_740_993)
        );
        assert_eq!(parse_int("1,234", None), None);
    }
}
