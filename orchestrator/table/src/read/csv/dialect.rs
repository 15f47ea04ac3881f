//! Works out a file's delimiter and header from its first rows.

use std::{borrow::Cow, io::Cursor};

use millrace_step::Failure;

use super::cells::{StrayQuote, Syntax};
use crate::{
    find_name, limits,
    parse::excerpt,
    read::{
        Format, InputFile, ReadOptions, Remarks, lines::decode, scanner::Scanner,
        selection::check_column_count, stream::peek,
    },
    schema::repeated,
};

const SAMPLE_BYTES: usize = 256 << 10;
const SAMPLE_ROWS: usize = 100;
const MAX_TITLE_ROWS: usize = 40;

/// In rising order of precedence when two fit equally well: text holds commas more often than tabs.
const DELIMITERS: [u8; 4] = *b"|,;\t";

pub(super) struct Dialect {
    pub syntax: Syntax,
    /// The lines before the first row, with the header.
    pub preamble: u64,
    /// For each cell of a row, its column's name; `None` where the column has neither name nor values.
    pub cells: Vec<Option<String>>,
    /// The header's line, if it is not UTF-8.
    pub header_not_utf8: Option<u64>,
}

struct Row {
    line: u64,
    last_line: u64,
    cells: Vec<String>,
    has_loose_quote: bool,
    is_utf8: bool,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

impl Dialect {
    /// `None` for a file with no rows and no header.
    pub(super) fn detect(
        file: &InputFile,
        options: &ReadOptions,
        remarks: &mut Remarks,
    ) -> Result<Option<Self>, Failure> {
        let sample = Sample::read(file, options, remarks)?;
        let mut skipped = options.skip_lines.unwrap_or(0);
        let declared = sample.declared_delimiter().filter(|_| skipped == 0);
        if declared.is_some() {
            remarks.note(file.at(1, "took the delimiter from this line"));
            skipped = 1;
        }
        let syntax = |delimiter| Syntax { delimiter, quotes: !options.ignore_quotes };
        let given = options.delimiter.or(declared).or((options.format == Some(Format::Tsv)).then_some(b'\t'));
        let delimiter = given.unwrap_or_else(|| {
            let fit = |delimiter| fit(&sample.rows(syntax(delimiter), skipped).0, options.names.as_deref());
            let best = DELIMITERS.into_iter().filter_map(|delimiter| Some((fit(delimiter)?, delimiter)));
            best.max_by_key(|(fit, _)| *fit).map_or(b',', |(_, delimiter)| delimiter)
        });
        if given.is_none() && delimiter != b',' {
            remarks.note(format!("{}: the delimiter is `{}`", file.name, delimiter.escape_ascii()));
        }

        let syntax = syntax(delimiter);
        let (rows, failure) = sample.rows(syntax, skipped);
        if rows.is_empty() {
            return failure.map_or(Ok(None), Err);
        }
        let titles =
            if options.skip_lines.is_some() { 0 } else { title_rows(&rows, options.names.is_some()) };
        // Such a row could also be a header that lacks some names.
        let is_doubtful = titles > 0
            && rows[titles - 1].last_line + 1 == rows[titles].line
            && rows[titles - 1].filled() > 1;
        let (first, rows) = (&rows[titles], &rows[titles + 1..]);
        check_column_count(file, first.cells.len())?;
        if titles > 0 {
            let note =
                "the table starts here, and what is above was passed over; set `skip_lines` if that is wrong";
            let remark = if is_doubtful { Remarks::warn } else { Remarks::note };
            remark(remarks, file.at(first.line, note));
        }
        let Some(names) = &options.names else {
            if options.skip_lines.is_none() && first.cells.first().is_some_and(|cell| cell.starts_with("# "))
            {
                let fix = "set `skip_lines` to the number of lines above the header";
                remarks.warn(
                    file.at(
                        first.line,
                        format!("this was read as the header, but looks like a comment; {fix}"),
                    ),
                );
            }
            return Ok(Some(Self {
                syntax,
                preamble: first.last_line,
                cells: header(file, first, rows, remarks)?,
                header_not_utf8: (!first.is_utf8).then_some(first.line),
            }));
        };
        let is_header = names
            .iter()
            .zip(&first.cells)
            .all(|(name, cell)| find_name(name, [&**cell].into_iter()).is_some());
        if is_header {
            remarks.note(file.at(first.line, "passed over a header that repeats `names`"));
        }
        let above = if titles > 0 { first.line - 1 } else { skipped };
        let preamble = if is_header { first.last_line } else { above };
        let cells = names.iter().cloned().map(Some).collect();
        Ok(Some(Self { syntax, preamble, cells, header_not_utf8: None }))
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.cells.iter().flatten().cloned().collect()
    }
}

/// The start of a file, in whole lines.
struct Sample<'a> {
    file: &'a InputFile,
    bytes: Vec<u8>,
}

impl<'a> Sample<'a> {
    fn read(file: &'a InputFile, options: &ReadOptions, remarks: &mut Remarks) -> Result<Self, Failure> {
        let (mut stream, encoding) = file.text(options.encoding.as_deref())?;
        if let (Some(encoding), None) = (encoding, &options.encoding) {
            remarks.note(format!("{}: the encoding is {}", file.name, encoding.name()));
        }
        let lines_wanted = options.skip_lines.unwrap_or(0).saturating_add(8);
        let mut len = SAMPLE_BYTES;
        loop {
            let mut bytes;
            (bytes, stream) = peek(stream, len).map_err(|error| file.unreadable(&error))?;
            let lines = memchr::memchr2_iter(b'\n', b'\r', &bytes).count() as u64;
            if bytes.len() < len {
                return Ok(Self { file, bytes });
            } else if lines / 2 >= lines_wanted || len > limits::ROW_BYTES {
                bytes.truncate(memchr::memrchr2(b'\n', b'\r', &bytes).unwrap_or(len));
                return Ok(Self { file, bytes });
            }
            len *= 2;
        }
    }

    /// From Excel's `sep=;` line.
    fn declared_delimiter(&self) -> Option<u8> {
        match self.bytes.strip_prefix(b"\"").unwrap_or(&self.bytes) {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, b'\r' | b'\n' | b'"', ..] => {
                Some(*delimiter).filter(|&byte| byte.is_ascii() && !b"\r\n\"".contains(&byte))
            }
            _ => None,
        }
    }

    /// The first rows that are not blank, and what stopped the scan, if anything did.
    fn rows(&self, syntax: Syntax, skipped: u64) -> (Vec<Row>, Option<Failure>) {
        let mut rows = Vec::new();
        let mut scanner =
            Scanner::new(self.file, Box::new(Cursor::new(self.bytes.clone())), syntax.quoting());
        let mut scan = || {
            scanner.skip_lines(skipped)?;
            while rows.len() < SAMPLE_ROWS
                && let Some((line, record)) = scanner.next()?
            {
                if !syntax.is_blank(record) {
                    let text = decode(record);
                    let cells: Vec<_> = syntax.cells(&text).take(limits::COLUMNS + 1).collect();
                    let has_loose_quote = cells.iter().any(|cell| match cell {
                        Ok(Cow::Borrowed(cell)) => cell.contains('"'),
                        Ok(Cow::Owned(_)) => false,
                        Err(StrayQuote) => true,
                    });
                    let cells = cells.into_iter().flatten().map(|cell| cell.trim().to_owned()).collect();
                    let last_line = line + text.replace("\r\n", "\n").matches(['\r', '\n']).count() as u64;
                    let is_utf8 = matches!(text, Cow::Borrowed(_));
                    rows.push(Row { line, last_line, cells, has_loose_quote, is_utf8 });
                }
            }
            Ok(())
        };
        let failure = scan().err();
        (rows, failure)
    }
}

/// How well a delimiter that gave these rows fits; `None` when it does not split them.
fn fit(rows: &[Row], names: Option<&[String]>) -> Option<impl Ord + Copy + use<>> {
    let with_width = |width| rows.iter().filter(|row| row.cells.len() == width).count();
    let width = rows
        .iter()
        .map(|row| row.cells.len())
        .filter(|&width| width > 1)
        .max_by_key(|&width| (with_width(width), width))?;
    let agreeing = with_width(width);
    // Under the wrong delimiter, quotes are left inside cells.
    let is_clean = agreeing == rows.len() && !rows.iter().any(|row| row.has_loose_quote);
    let is_table = rows[0].cells.len() > 1
        || agreeing * 2 >= rows.len()
        || rows[rows.len() - 1].cells.len() == width && agreeing > 1;
    is_table.then_some((names.is_some_and(|names| names.len() == width), is_clean, agreeing))
}

/// How many of the rows come before the table.
fn title_rows(rows: &[Row], headerless: bool) -> usize {
    let widest =
        (0..rows.len()).filter(|&at| !sticks_out(rows, at)).map(|at| rows[at].filled()).max().unwrap_or(0);
    let is_comment = |row: &Row| {
        row.cells.first().is_some_and(|cell| cell.starts_with('#'))
            && row.cells.len() != rows[rows.len() - 1].cells.len()
    };
    let is_title = |row: &&Row| match &row.cells[..] {
        _ if is_comment(row) => true,
        cells if headerless => cells.len() == 1 && widest > 2,
        // As pandas heads a table with its index.
        [index, names @ ..]
            if index.is_empty() && names.len() + 1 == widest && row.filled() == names.len() =>
        {
            false
        }
        _ => row.filled() < widest && row.filled() <= (widest / 2).max(2),
    };
    let titles = rows.iter().take(MAX_TITLE_ROWS).take_while(is_title).count();
    let is_start = |row: &Row| headerless || row.filled() + 1 >= widest && !is_data(row);
    if rows.get(titles).is_some_and(is_start) { titles } else { 0 }
}

/// Whether a row is wider than the two like rows around it, and so a flaw in a table and not the start of one.
fn sticks_out(rows: &[Row], at: usize) -> bool {
    let Some([above, row, below]) = at.checked_sub(1).and_then(|above| rows.get(above..at + 2)) else {
        return false;
    };
    above.last_line + 1 == row.line
        && above.cells.len() == below.cells.len()
        && above.filled() > 1
        && row.filled() > above.filled().max(below.filled())
        && is_data(above) == is_data(below)
}

/// Whether the row has a number where a header would have a name. Years and the like do head columns.
fn is_data(row: &Row) -> bool {
    let is_number = |cell: &&String| {
        cell.starts_with(|c: char| !c.is_alphabetic()) && cell.replace(',', ".").parse::<f64>().is_ok()
    };
    let is_year = |cell: &&String| cell.parse().is_ok_and(|year: u32| (1900..2200).contains(&year));
    row.cells.iter().filter(is_number).any(|cell| !is_year(&cell))
}

fn header(
    file: &InputFile,
    header: &Row,
    rows: &[Row],
    remarks: &mut Remarks,
) -> Result<Vec<Option<String>>, Failure> {
    let name = |(at, name): (usize, &String)| {
        let has_values = || rows.iter().any(|row| row.cells.get(at).is_some_and(|cell| !cell.is_empty()));
        if name.is_empty() { has_values().then(|| format!("column_{}", at + 1)) } else { Some(name.clone()) }
    };
    let names: Vec<Option<String>> = header.cells.iter().enumerate().map(name).collect();
    let fix = "rename one, or give `names` with `skip_lines` (without it if the file has no header)";
    if let Some(name) = repeated(names.iter().flatten().map(String::as_str)) {
        return Err(
            file.refuse_line(header.line, format!("two columns are named `{}`; {fix}", excerpt(name)))
        );
    }
    for name in names
        .iter()
        .zip(&header.cells)
        .filter(|(_, cell)| cell.is_empty())
        .filter_map(|(name, _)| name.as_ref())
    {
        remarks.warn(file.at(
            header.line,
            format!(
                "a column has no name, so it is `{name}`; add that to `drop` if it only numbers the rows"
            ),
        ));
    }
    let counts_up = header
        .cells
        .iter()
        .zip(0..)
        .all(|(cell, at): (_, u32)| cell.parse() == Ok(at) || cell.parse::<f64>().is_err());
    if is_data(header) && !counts_up {
        remarks.warn(file.at(
            header.line,
            "this was read as the header, but it holds numbers; if it is a row, give `names`",
        ));
    }
    Ok(names)
}
