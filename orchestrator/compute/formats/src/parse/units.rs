//! Numbers with more than digits: `$1,200.50`, `12%`, `5 kg`, `(30)` and `１２`.

use std::borrow::Cow;

/// No number with its unit is longer.
const MAX_BYTES: usize = 96;

const MAX_WORD_CHARS: usize = 12;

pub(crate) const PERCENT: &str = "%";

/// A cell taken apart. Whether `number` is one is yet to be seen.
#[derive(Debug, PartialEq)]
pub(crate) struct Undecorated {
    /// In ASCII digits, with its sign and separators.
    pub number: String,
    pub unit: Option<String>,
}

#[cold]
pub(crate) fn undecorate(cell: &str) -> Option<Undecorated> {
    if cell.len() > MAX_BYTES {
        return None;
    }
    let cell: Cow<'_, str> = if cell.is_ascii() {
        cell.into()
    } else {
        cell.chars().map(narrow).collect()
    };
    // Accountants put a loss in brackets.
    let is_bracketed = cell.starts_with('(') && cell.ends_with(')');
    let brackets = usize::from(is_bracketed);
    let (outer_minus, rest) = take_sign(cell[brackets..cell.len() - brackets].trim());
    let start = rest.find(|c: char| c.is_ascii_digit() || "-.,".contains(c))?;
    let (prefix, rest) = rest.split_at(start);
    let (inner_minus, rest) = take_sign(rest);
    let mut runs = rest.split(|c: char| !c.is_ascii_digit() && !".,' ’".contains(c));
    let last_digit = runs.next()?.rfind(|c: char| c.is_ascii_digit())?;
    let (digits, suffix) = rest.split_at(last_digit + 1);

    // Ledgers put the minus last.
    let trailing_minus = suffix == "-";

    let unit = match (prefix, if trailing_minus { "" } else { suffix }) {
        ("", "") => None,
        // Without its space, `EUR100` may as well be a code.
        (prefix, "") if prefix.ends_with(|c: char| c.is_ascii_alphabetic()) => return None,
        (prefix, "") if is_currency(prefix.trim()) || prefix.trim() == PERCENT => {
            Some(prefix.trim())
        }
        ("", suffix) if is_known_unit(suffix.trim()) => Some(suffix.trim()),
        ("", suffix) if suffix.strip_prefix(' ').is_some_and(is_word) => Some(&suffix[1..]),
        _ => return None,
    };

    let minuses = [is_bracketed, outer_minus, inner_minus, trailing_minus];
    let sign = match minuses.into_iter().filter(|&minus| minus).count() {
        0 => "",
        1 => "-",
        _ => return None,
    };
    Some(Undecorated {
        number: format!("{sign}{digits}"),
        unit: unit.map(str::to_owned),
    })
}

/// An amount means the same with or without its currency, which is not so for `%` or `kg`.
pub(crate) fn is_currency(unit: &str) -> bool {
    const NAMES: [&str; 24] = [
        "USD", "EUR", "GBP", "JPY", "CNY", "CHF", "CAD", "AUD", "NZD", "INR", "BRL", "MXN", "SEK",
        "NOK", "DKK", "PLN", "CZK", "RUB", "KRW", "ZAR", "kr", "zł", "Kč", "円",
    ];
    // As in `US$` and `R$`.
    let sign = unit.trim_start_matches(|c: char| c.is_ascii_uppercase());
    let is_sign = |c| matches!(c, '$' | '¢' | '£' | '¥' | '฿' | '\u{20a0}'..='\u{20c0}');
    NAMES.contains(&unit)
        || unit.len() - sign.len() <= 2 && sign.chars().count() == 1 && sign.starts_with(is_sign)
}

/// Whether this is a unit even when no space parts it from the number.
pub(crate) fn is_known_unit(unit: &str) -> bool {
    const MEASURES: [&str; 34] = [
        "%", "‰", "°", "°C", "°F", "℃", "kg", "g", "mg", "lb", "lbs", "oz", "km", "m", "cm", "mm",
        "mi", "ft", "m²", "m2", "ml", "h", "min", "ms", "km/h", "m/s", "mph", "kW", "kWh", "Hz",
        "KB", "MB", "GB", "TB",
    ];
    MEASURES.contains(&unit) || is_currency(unit)
}

fn is_word(text: &str) -> bool {
    (1..=MAX_WORD_CHARS).contains(&text.chars().count())
        && text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphabetic() || "/.".contains(c))
}

fn take_sign(text: &str) -> (bool, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// The ASCII character that a digit, sign or space of another script stands for.
fn narrow(c: char) -> char {
    let from = |first: char, ascii: u8| char::from(ascii + (c as u32 - first as u32) as u8);
    match c {
        '！'..='～' => from('！', b'!'),
        '\u{660}'..='\u{669}' => from('\u{660}', b'0'),
        '\u{6f0}'..='\u{6f9}' => from('\u{6f0}', b'0'),
        '\u{966}'..='\u{96f}' => from('\u{966}', b'0'),
        '\u{66b}' => '.',
        '\u{2212}' | '–' => '-',
        '￥' => '¥',
        _ if c.is_whitespace() => ' ',
        _ => c,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_parted_from_its_unit() {
        let parts = |cell| {
            undecorate(cell).map(|it| format!("{}|{}", it.number, it.unit.unwrap_or_default()))
        };
        for (cell, expected) in [
            ("$1,200.50", "1,200.50|$"),
            ("-$5", "-5|$"),
            ("R$ -5", "-5|R$"),
            ("($5.10)", "-5.10|$"),
            ("1 200,5\u{a0}€", "1 200,5|€"),
            ("CHF 1'200", "1'200|CHF"),
            ("12,50-", "-12,50|"),
            ("5-", "-5|"),
            ("12 %", "12|%"),
            ("5kg", "5|kg"),
            ("36 months", "36|months"),
            ("－８．５", "-8.5|"),
        ] {
            assert_eq!(parts(cell).as_deref(), Some(expected), "{cell}");
        }
        for cell in [
            "about 353",
            "EUR100",
            "3A",
            "$5k",
            "(-5)",
            "12 Main Street",
            "10²",
            "<5",
            "-5-",
            "$",
        ] {
            assert_eq!(parts(cell), None, "{cell}");
        }
    }
}
