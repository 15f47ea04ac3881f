//! Keeps other people's text from steering the terminal.

/// Text for one line or cell. Colour codes are dropped, and other control characters are spelt out.
pub(crate) fn line(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        if let Some(after) = strip_colour(rest) {
            rest = after;
            continue;
        }
        if steers(character) && character != '\t' {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
        rest = &rest[character.len_utf8()..];
    }
    safe
}

/// As [`line`], but line breaks stay.
pub(crate) fn block(text: &str) -> String {
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// JSON text with the same meaning, and with escapes for the control characters that JSON lets
/// through.
pub(crate) fn json(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if steers(character) && character != '\n' {
            safe.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Control characters, and those that reverse the direction of what follows.
fn steers(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn strip_colour(text: &str) -> Option<&str> {
    text.strip_prefix("\x1b[")?
        .trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
        .strip_prefix('m')
}

#[cfg(test)]
mod tests {
    use super::{block, json, line};

    #[test]
    fn escapes_reach_the_terminal_only_as_text() {
        assert_eq!(
            line("\x1b[1;31mred\x1b[0m é\x1b]0;title\x07\r\n"),
            r"red é\u{1b}]0;title\u{7}\r\n"
        );
        assert_eq!(block("a\u{9b}2J\nb\u{202e}"), "a\\u{9b}2J\nb\\u{202e}");
    }

    #[test]
    fn json_keeps_its_meaning() {
        let value = serde_json::json!({"text": "a\u{9b}2J\x1b\x7f\né"});
        let printed = json(&serde_json::to_string_pretty(&value).unwrap());
        assert!(!printed.contains(['\u{9b}', '\x1b', '\x7f']));
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(&printed).unwrap(),
            value
        );
    }
}
