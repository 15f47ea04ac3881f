//! What unquoted text means. The rules are those of YAML 1.2, except that whatever might be an id
//! (`0123`, `0x1f`) stays text.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use serde_json::{Number, Value};

use super::limits::MAX_DURATION;

/// `None` is text.
pub(super) fn literal(text: &str) -> Result<Option<Value>, String> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => return Ok(Some(Value::Null)),
        "true" | "True" | "TRUE" => return Ok(Some(Value::Bool(true))),
        "false" | "False" | "FALSE" => return Ok(Some(Value::Bool(false))),
        _ => {}
    }
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if let ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN" = unsigned {
        return Err(format!("`{text}` is not a finite number"));
    }
    let leading_zero = matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..]);
    if leading_zero || !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return Ok(None);
    }
    let number = if unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
        text.parse().ok().and_then(Number::from_i128)
    } else if let Ok(float) = text.parse() {
        Number::from_f64(float)
    } else {
        return Ok(None);
    };
    let number = number.ok_or_else(|| format!("`{text}` is too large a number"))?;
    Ok(Some(Value::Number(number)))
}

/// Reads `500ms`, `90s`, `10m`, `1h30m` or `7d`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let span = text.parse::<Span>();
    let signed = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    match signed.ok().and_then(|it| Duration::try_from(it).ok()) {
        Some(duration) if duration <= MAX_DURATION => Ok(duration),
        Some(_) => Err(format!("`{text}` is longer than the limit of 365 days")),
        None => Err(format!(
            "`{text}` is not a duration such as `90s`, `10m` or `2h`"
        )),
    }
}
