//! Works out a file's delimiter, and where its table starts.

use std::iter::zip;

use millrace_contract::Failure;

use super::{
    cells::Syntax,
    header::{Header, is_same_name, units_row},
    sample::{Row, Sample},
};
use crate::{
    Format, InputFile, ReadOptions,
    read::{Remarks, check_column_count},
};

const MAX_TITLE_ROWS: usize = 40;

/// In rising order of precedence when two fit equally well: text holds commas more often than tabs.
const DELIMITERS: [u8; 4] = *b"|,;\t";

pub(super) struct Dialect {
    pub syntax: Syntax,
    /// The lines before the first row, with the header.
    pub preamble: u64,
    pub header: Header,
}

impl Dialect {
    /// `None` for a file with no rows and no header.
    pub(super) fn detect(
        file: &InputFile,
        options: &ReadOptions,
        remarks: &mut Remarks,
    ) -> Result<Option<Self>, Failure> {
        let mut sample = Sample::read(file, options)?;
        let found = find_delimiter(&mut sample, remarks)?;
        let delimiter = found.unwrap_or(b',');
        let (rows, failure) = sample.rows(delimiter);
        match failure {
            Some(failure) if rows.is_empty() => return Err(failure),
            None if rows.is_empty() => return Ok(None),
            _ => {}
        }
        let titles = match (options.skip_lines, found) {
            (Some(_), _) => 0,
            (None, None) => lines_above_one_column(&rows),
            (None, Some(_)) => count_titles(file, options, &rows)?,
        };
        let (first, below) = rows[titles..]
            .split_first()
            .expect("a row follows the titles");
        check_column_count(file, first.cells.len())?;
        let mut preamble = sample.skipped;
        if titles > 0 {
            preamble = first.line - 1;
            let note = "the table starts here, and what is above was passed over; \
                        set `skip_lines` if that is wrong";
            remarks.note(file.at(first.line, note));
        }

        let mut header = match &options.names {
            None => Header::read(&sample, first, below, remarks)?,
            Some(names) if zip(names, &first.cells).all(|(a, b)| is_same_name(a, b)) => {
                remarks.note(file.at(first.line, "passed over a header that repeats `names`"));
                Header::given(names, Some(first))
            }
            Some(names) => Header::given(names, None),
        };
        if header.written.is_some() {
            preamble = first.last_line;
            if let Some(units) = units_row(below) {
                remarks.note(file.at(units.line, "passed over a row of units"));
                header.units = Some(units.bytes.clone());
                preamble = units.last_line;
            }
        }
        Ok(Some(Self {
            syntax: sample.syntax(delimiter),
            preamble,
            header,
        }))
    }
}

/// `None` for a file of one column.
fn find_delimiter(sample: &mut Sample<'_>, remarks: &mut Remarks) -> Result<Option<u8>, Failure> {
    let Sample { file, options, .. } = *sample;
    let declared = sample.declared_delimiter();
    if declared.is_some() {
        remarks.note(file.at(1, "took the delimiter from this line"));
        sample.skipped = 1;
    }
    let by_format = (options.format == Some(Format::TSV)).then_some(b'\t');
    if let Some(given) = options.delimiter.or(declared).or(by_format) {
        return Ok(Some(given));
    }
    let fitting = DELIMITERS.into_iter().filter_map(|delimiter| {
        let (rows, _) = sample.rows(delimiter);
        Some((fit(&rows, options.names.as_deref())?, delimiter, rows))
    });
    let Some((_, delimiter, rows)) = fitting.max_by_key(|(fit, ..)| *fit) else {
        return Ok(None);
    };
    let is_table = match &options.names {
        Some(names) => names.len() > 1,
        None => rows[0].cells.len() > 1 || is_table_under_a_title(sample, &rows)?,
    };
    if is_table && delimiter != b',' {
        let shown = delimiter.escape_ascii();
        remarks.note(format!("{}: the delimiter is `{shown}`", file.name));
    }
    Ok(is_table.then_some(delimiter))
}

/// How well a delimiter that gave these rows fits; `None` when it does not split them.
fn fit(rows: &[Row], names: Option<&[String]>) -> Option<impl Ord + Copy + use<>> {
    let with_width = |width| rows.iter().filter(|row| row.cells.len() == width).count();
    let widths = rows.iter().map(|row| row.cells.len());
    let width = widths
        .filter(|&width| width > 1)
        .max_by_key(|&width| (with_width(width), width))?;
    let agreeing = with_width(width);
    // Under the wrong delimiter, quotes are left inside cells.
    let is_clean = agreeing == rows.len() && !rows.iter().any(|row| row.has_loose_quote);
    let is_table = rows[0].cells.len() > 1
        || agreeing * 2 >= rows.len()
        || rows[rows.len() - 1].cells.len() == width && agreeing > 1;
    let fits_names = names.is_some_and(|names| names.len() == width);
    is_table.then_some((fits_names, is_clean, agreeing))
}

/// A first row of one cell is a title, or else heads one column whose values hold the delimiter.
fn is_table_under_a_title(sample: &Sample<'_>, rows: &[Row]) -> Result<bool, Failure> {
    let Sample { file, options, .. } = *sample;
    let is_wide = |row: &Row| row.cells.len() > 1 && !row.is_comment();
    let Some(start) = rows.iter().position(is_wide) else {
        return Ok(true);
    };
    if options.skip_lines.is_some() {
        return Ok(false);
    }
    let titles = &rows[..start];
    let header = &rows[start];
    let below = &rows[start + 1..];
    let is_set_apart =
        titles.iter().all(Row::is_comment) || titles[start - 1].last_line + 1 < header.line;
    if is_set_apart || header.heads(below) || header.is_asked_for(options) {
        return Ok(true);
    }
    let mut other_cells = titles.iter().chain(below).flat_map(|row| &row.cells);
    let recurs = other_cells.any(|cell| !cell.is_empty() && header.cells.contains(cell));
    let width = header.cells.len();
    let is_ragged = below.iter().any(|row| row.cells.len() != width);
    if recurs || is_ragged || options.asks_for(rows[0].cell(0)) {
        return Ok(false);
    }
    let problem = format!(
        "this could be a title, or the header of one column; \
         set `skip_lines` to {} for a title, or to {} for a header",
        header.line - 1,
        rows[0].line - 1
    );
    Err(file.refuse_line(rows[0].line, problem))
}

/// A file of one column can have only comments above its header.
fn lines_above_one_column(rows: &[Row]) -> usize {
    match rows.iter().position(|row| !row.cell(0).starts_with("# ")) {
        Some(header) if rows[header].heads(&rows[header + 1..]) => header,
        _ => 0,
    }
}

/// How many of the rows come before the table, unless the last of them could as well be its header.
fn count_titles(file: &InputFile, options: &ReadOptions, rows: &[Row]) -> Result<usize, Failure> {
    let mut titles = title_rows(rows, options.names.is_some());
    if options.names.is_some() {
        return Ok(titles);
    }
    let is_header = |at: usize| rows[at].heads(&rows[at + 1..]) || rows[at].is_asked_for(options);
    // A comment may happen to have as many delimiters as the table.
    while rows[titles].cell(0).starts_with("# ")
        && titles + 1 < rows.len()
        && !rows[titles].is_asked_for(options)
    {
        if rows[titles + 1].is_comment() || is_header(titles + 1) {
            titles += 1;
        } else if is_header(titles) {
            break;
        } else {
            return Err(header_or(file, &rows[titles], "a comment"));
        }
    }
    if let Some(above) = rows[..titles].last()
        && above.last_line + 1 == rows[titles].line
        && above.filled() > 1
        && above.cells.len() == rows[titles].cells.len()
        && !above.is_comment()
        && !is_header(titles)
    {
        return Err(header_or(file, above, "a title"));
    }
    Ok(titles)
}

fn header_or(file: &InputFile, row: &Row, rival: &str) -> Failure {
    let problem = format!(
        "this could be the header, or {rival}; \
         set `skip_lines` to {} if it is the header, or else to {}",
        row.line - 1,
        row.last_line
    );
    file.refuse_line(row.line, problem)
}

/// How many of the rows are too short to be the table's.
fn title_rows(rows: &[Row], headerless: bool) -> usize {
    let regular = (0..rows.len()).filter(|&at| !sticks_out(rows, at));
    let widest = regular.map(|at| rows[at].filled()).max().unwrap_or(0);
    let is_title = |row: &&Row| {
        let unnamed = row.cells.iter().take_while(|cell| cell.is_empty()).count();
        // As pandas heads a table with its index.
        let heads_an_index =
            unnamed > 0 && row.cells.len() == widest && unnamed + row.filled() == widest;
        if row.is_comment() && row.cells.len() != rows[rows.len() - 1].cells.len() {
            true
        } else if headerless {
            row.cells.len() == 1 && widest > 2
        } else {
            !heads_an_index && row.filled() < widest && row.filled() <= (widest / 2).max(2)
        }
    };
    let first_rows = rows.iter().take(MAX_TITLE_ROWS);
    let titles = first_rows.take_while(is_title).count();
    match rows.get(titles) {
        Some(row) if headerless || row.filled() + 1 >= widest && !row.is_data() => titles,
        _ => 0,
    }
}

/// Whether a row is wider than two like rows around it: a flaw in a table, not the start of one.
fn sticks_out(rows: &[Row], at: usize) -> bool {
    let Some([above, row, below]) = rows.get(at.saturating_sub(1)..at + 2) else {
        return false;
    };
    above.last_line + 1 == row.line
        && above.cells.len() == below.cells.len()
        && above.filled() > 1
        && row.filled() > above.filled().max(below.filled())
        && above.is_data() == below.is_data()
}
