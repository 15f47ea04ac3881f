//! A sheet's cells as CSV.

use std::io::{self, BufWriter, Write};

use calamine::{Data, ExcelDateTime, Range};
use jiff::SignedDuration;

const MILLIS_PER_DAY: f64 = 86_400_000.0;

/// A line for each row from the first, so that messages and `skip_lines` count as the sheet does.
pub(super) fn write(cells: &Range<Data>, out: impl Write) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    let (rows_above, _) = cells.start().unwrap_or_default();
    out.write_all(&b"\n".repeat(rows_above as usize))?;
    for row in cells.rows() {
        for (column, cell) in row.iter().enumerate() {
            if column > 0 {
                out.write_all(b",")?;
            }
            out.write_all(spell(cell).as_bytes())?;
        }
        out.write_all(b"\n")?;
    }
    out.flush()
}

fn spell(cell: &Data) -> String {
    match cell {
        Data::Empty | Data::Error(_) => String::new(),
        Data::Bool(flag) => flag.to_string(),
        Data::Int(whole) => whole.to_string(),
        Data::Float(number) => spell_number(*number),
        Data::DateTime(time) => spell_time(time),
        Data::DurationIso(text) => match text.parse::<SignedDuration>() {
            Ok(duration) => spell_number(duration.as_secs_f64()),
            Err(_) => quoted(text),
        },
        Data::String(text) | Data::DateTimeIso(text) => quoted(text),
    }
}

fn spell_number(number: f64) -> String {
    let mut text = number.to_string();
    // Beside text with decimal commas, `1.234` could be taken for a thousand and more.
    if text.split_once('.').is_some_and(|(_, it)| it.len() == 3) {
        text.push('0');
    }
    text
}

/// A duration or a time of day becomes seconds, as in Parquet.
fn spell_time(time: &ExcelDateTime) -> String {
    if time.is_duration() || time.as_f64() < 1.0 {
        return spell_number((time.as_f64() * MILLIS_PER_DAY).round() / 1000.0);
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second, milli) {
        (0, 0, 0, 0) => date,
        (.., 0) => format!("{date}T{hour:02}:{minute:02}:{second:02}"),
        _ => format!("{date}T{hour:02}:{minute:02}:{second:02}.{milli:03}"),
    }
}

/// Only where it must be, since a row of empty cells is known by having nothing between commas.
fn quoted(text: &str) -> String {
    if text.contains([',', '"', '\n', '\r']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text.to_owned()
    }
}
