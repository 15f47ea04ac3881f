//! Delimited text.
//!
//! Types are guessed from the first rows and the file is then read in one parallel pass. Only when a later
//! cell contradicts the guess is the whole file examined, and read again.

mod cells;
mod dialect;
mod grid;
mod typing;

use std::sync::{Mutex, OnceLock, PoisonError};

use millrace_step::Failure;

use self::{cells::StrayQuote, dialect::Dialect, grid::Grid, typing::Typing};
use super::{
    Contents, InputFile, Ragged, ReadOptions, Remarks, Request,
    lines::{Blocks, Layout, Records, Tally, Verdict, decode, for_each_block},
    scanner::Scanner,
    selection::Selection,
};
use crate::{
    ColumnBuilder, Misfit,
    parse::{Cell, Evidence, Place},
    store::{Chunk, LayerWriter, WrittenLayer},
};

/// How much of the first block decides the first guess.
const GUESS_BYTES: usize = 1 << 20;

/// How many cells are found before they are converted: few enough to stay in the cache.
const GRID_CELLS: usize = 16 << 10;

pub(super) fn column_names(file: &InputFile, options: &ReadOptions) -> Result<Vec<String>, Failure> {
    let dialect = Dialect::detect(file, options, &mut Remarks::default())?;
    Ok(dialect.ok_or_else(|| file.refuse("it is empty"))?.names())
}

pub(super) fn read(request: &Request<'_>, remarks: &mut Remarks) -> Result<Contents, Failure> {
    let reader = Reader::new(request, remarks)?;
    let first_rows = Blocks::new(request.files, &reader).cut(GUESS_BYTES)?.unwrap_or_default();
    let guess = reader.settle(reader.examine(&first_rows)?).ok();
    let (typing, (mut tally, written)) = match guess.map(|typing| (reader.store(&typing), typing)) {
        Some((Ok(stored), typing)) => (typing, stored),
        Some((Err(Stop::Failed(failure)), _)) => return Err(failure),
        Some((Err(Stop::Misfit(_)), _)) | None => {
            let typing = reader.settle(reader.examine_all()?)?;
            let stored =
                reader.store(&typing).map_err(|(Stop::Failed(failure) | Stop::Misfit(failure))| failure)?;
            (typing, stored)
        }
    };
    typing.report(request, &reader.selection, remarks);
    tally.first_not_utf8 = reader.headers_not_utf8().chain(tally.first_not_utf8).min();
    tally.report(request.files, remarks);
    reader.report_totals(&tally, remarks);
    let schema = reader.selection.schema(typing.columns.into_iter().map(|(data_type, _)| data_type));
    Ok(Contents { schema, spellings: typing.spellings, rows: tally.rows, written })
}

struct Reader<'a> {
    request: &'a Request<'a>,
    selection: Selection,
    /// By file; `None` for an empty one.
    parts: Vec<Option<Part>>,
}

struct Part {
    dialect: Dialect,
    /// For each cell of a row.
    targets: Vec<Target>,
    /// A row must have this many cells: those after them belong to no column.
    needed: usize,
    /// The targets as [`Grid::set_plain`] takes them, unless some cells must be checked for being empty.
    plain: Option<Vec<Option<usize>>>,
    /// The line of the last row that is not blank. Finding it takes a pass, so that waits until it matters.
    last_line: OnceLock<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Column(usize),
    Dropped,
    /// The cell must be empty.
    Nothing,
}

enum Stop {
    /// Another type or notation may fit.
    Misfit(Failure),
    Failed(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl<'a> Reader<'a> {
    fn new(request: &'a Request<'a>, remarks: &mut Remarks) -> Result<Self, Failure> {
        let detect = |file| {
            (request.progress)(0, None);
            Dialect::detect(file, request.options, remarks)
        };
        let dialects = request.files.iter().map(detect).collect::<Result<Vec<_>, _>>()?;
        let mut headed = request
            .files
            .iter()
            .zip(&dialects)
            .filter_map(|(file, dialect)| Some((file, dialect.as_ref()?.names())));
        let (first, names) = headed.next().ok_or_else(|| request.files[0].refuse("it is empty"))?;
        let selection = Selection::new(first, &names, headed.map(|(_, names)| names), request.options)?;

        let mut parts = Vec::new();
        for (file, dialect) in request.files.iter().zip(dialects) {
            let Some(dialect) = dialect else {
                parts.push(None);
                continue;
            };
            let names = dialect.names();
            let named: Vec<usize> =
                (0..dialect.cells.len()).filter(|&cell| dialect.cells[cell].is_some()).collect();
            let mut targets = vec![Target::Nothing; dialect.cells.len()];
            named.iter().for_each(|&cell| targets[cell] = Target::Dropped);
            for (column, at) in selection.positions(file, &names)?.into_iter().enumerate() {
                targets[named[at]] = Target::Column(column);
            }
            let column =
                |target: &Target| if let Target::Column(column) = *target { Some(column) } else { None };
            let plain = (!targets.contains(&Target::Nothing)).then(|| targets.iter().map(column).collect());
            parts.push(Some(Part {
                dialect,
                targets,
                plain,
                needed: named.last().map_or(0, |last| last + 1),
                last_line: OnceLock::new(),
            }));
        }
        Ok(Self { request, selection, parts })
    }

    fn settle(&self, evidence: Vec<Evidence>) -> Result<Typing, Failure> {
        let delimiter = self.parts.iter().flatten().next().map_or(b',', |part| part.dialect.syntax.delimiter);
        Typing::settle(self.request, &self.selection, delimiter, evidence)
    }

    fn examine(&self, records: &Records) -> Result<Vec<Evidence>, Failure> {
        let spellings = self.request.options.spellings(true);
        let mut evidence = vec![Evidence::default(); self.selection.columns.len()];
        for (place, record) in records.iter() {
            self.split(place, record, |column, cell| evidence[column].observe(cell, place, &spellings))?;
        }
        Ok(evidence)
    }

    fn examine_all(&self) -> Result<Vec<Evidence>, Failure> {
        let all = Mutex::new(vec![Evidence::default(); self.selection.columns.len()]);
        for_each_block(self.request, self, |_, records| {
            let more = self.examine(&records)?;
            let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
            all.iter_mut().zip(more).for_each(|(evidence, more)| evidence.merge(more));
            Ok::<_, Failure>(())
        })?;
        Ok(all.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn store(&self, typing: &Typing) -> Result<(Tally, WrittenLayer), Stop> {
        let writer = LayerWriter::new(self.request.blobs, typing.columns.len());
        let tally = for_each_block(self.request, self, |block, records| {
            Ok::<_, Stop>(writer.push(block, self.parse(&records, typing)?)?)
        })?;
        Ok((tally, writer.finish()?))
    }

    fn parse(&self, records: &Records, typing: &Typing) -> Result<Vec<Chunk>, Stop> {
        let builder = |(data_type, notation): &(_, _)| {
            ColumnBuilder::with_notation(data_type, &typing.spellings, *notation, records.len())
        };
        let mut builders: Vec<_> = typing.columns.iter().map(builder).collect();
        let mut grid = Grid::new(records.text(), builders.len());
        for rows in records.iter().collect::<Vec<_>>().chunks((GRID_CELLS / builders.len()).max(16)) {
            grid.reset(rows.len());
            for (row, &(place, record)) in rows.iter().enumerate() {
                let Part { dialect, plain, .. } = self.part(place.0);
                if plain
                    .as_ref()
                    .and_then(|columns| grid.set_plain(row, record, dialect.syntax, columns))
                    .is_none()
                {
                    self.split(place, record, |column, cell| grid.set(row, column, cell))?;
                }
            }
            let push = |(column, builder): (usize, &mut ColumnBuilder<'_>)| {
                Some((builder.push_cells(grid.column(column)).err()?, column))
            };
            if let Some((row, column)) = builders.iter_mut().enumerate().filter_map(push).min() {
                let cell = grid.column(column).nth(row).map_or("", Cell::text);
                return Err(self.misfit(rows[row].0, column, cell, typing));
            }
        }
        let encode = |(column, builder): (usize, ColumnBuilder<'_>)| {
            let values = builder.finish();
            if typing.is_open(column) && values.null_count() < values.len() {
                return Err(Stop::Misfit(Failure::error(
                    "a column that was empty in the first rows has values",
                )));
            }
            Ok(Chunk::encode(values))
        };
        builders.into_iter().enumerate().map(encode).collect()
    }

    #[cold]
    fn misfit(&self, (file, line): Place, column: usize, cell: &str, typing: &Typing) -> Stop {
        let misfit = Misfit::new(0, cell, &typing.columns[column].0);
        let name = &self.selection.columns[column].name;
        let why = if self.request.options.training.is_some() { ", as it was in training" } else { "" };
        let problem = format!("in column `{name}`, {misfit}{why}; add it to `nulls` if it means missing");
        Stop::Misfit(self.request.files[file].refuse_line(line, problem))
    }

    /// Gives `visit` the record's cell for each selected column.
    #[inline]
    fn split(
        &self,
        (file, line): Place,
        record: &str,
        mut visit: impl FnMut(usize, &str),
    ) -> Result<(), Failure> {
        let part = self.part(file);
        let mut count = 0;
        for cell in part.dialect.syntax.cells(record) {
            let cell = cell.map_err(|StrayQuote| {
                let problem = "a quoted cell goes on after its closing quote; double the quotes inside it, or set `quotes: false`";
                self.request.files[file].refuse_line(line, problem)
            })?;
            match part.targets.get(count) {
                Some(&Target::Column(column)) => visit(column, &cell),
                Some(Target::Dropped) => {}
                _ if cell.is_empty() => {}
                _ => return Err(self.ragged((file, line), record)),
            }
            count += 1;
        }
        if count < part.needed {
            if self.request.options.ragged != Ragged::Pad {
                return Err(self.ragged((file, line), record));
            }
            for target in &part.targets[count..] {
                if let &Target::Column(column) = target {
                    visit(column, "");
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn ragged(&self, (file, line): Place, record: &str) -> Failure {
        let part = self.part(file);
        let (found, wanted) = (part.dialect.syntax.cells(record).count(), part.needed);
        let source = if self.request.options.names.is_some() { "`names`" } else { "the header" };
        let problem = if found < wanted {
            format!(
                "the row has only {found} of the {wanted} cells of {source}; the file may be cut short, or set `ragged: pad` or `ragged: skip`"
            )
        } else if found <= part.targets.len() {
            "the row has a value in a column without a name; name the column, or set `ragged: skip`"
                .to_owned()
        } else {
            let delimiter = part.dialect.syntax.delimiter.escape_ascii();
            format!(
                "the row has {found} cells, but {source} has {wanted}; quote the cells that hold `{delimiter}`, or set `delimiter` or `ragged: skip`"
            )
        };
        self.request.files[file].refuse_line(line, problem)
    }

    fn report_totals(&self, tally: &Tally, remarks: &mut Remarks) {
        let Some(((file, line), row)) = &tally.last_row else { return };
        let is_total = |cell: &str| {
            ["total", "totals", "grand total", "sum"].contains(&cell.to_lowercase().trim_end_matches(':'))
        };
        if self
            .part(*file)
            .dialect
            .syntax
            .cells(row)
            .flatten()
            .find(|cell| !cell.is_empty())
            .is_some_and(|cell| is_total(&cell))
        {
            remarks.warn(
                self.request.files[*file]
                    .at(*line, "the last row looks like totals, but was read as data; remove it if so"),
            );
        }
    }

    fn headers_not_utf8(&self) -> impl Iterator<Item = Place> {
        let parts = self.parts.iter().enumerate();
        parts.filter_map(|(file, part)| Some((file, part.as_ref()?.dialect.header_not_utf8?)))
    }

    /// Whether a blank record is a row to be scored, without which later predictions would be out of line.
    /// Those after the last real row are a spreadsheet's padding.
    #[cold]
    fn is_row_of_nulls(&self, (file, line): Place, record: &[u8]) -> bool {
        let Part { dialect, needed, last_line, .. } = self.part(file);
        let find_last_line = || {
            let mut last = 0;
            // A failure is left to the pass that reads the rows, which will meet it too.
            if let Ok(Some(mut scanner)) = self.open(file) {
                while let Ok(Some((line, record))) = scanner.next() {
                    if !dialect.syntax.is_blank(record) {
                        last = line;
                    }
                }
            }
            last
        };
        self.request.options.training.is_some()
            && dialect.syntax.cells(&decode(record)).count() >= (*needed).max(2)
            && line < *last_line.get_or_init(find_last_line)
    }

    fn part(&self, file: usize) -> &Part {
        self.parts[file].as_ref().expect("an empty file has no records")
    }
}

impl Layout for Reader<'_> {
    fn open(&self, file: usize) -> Result<Option<Scanner<'_>>, Failure> {
        let Some(Part { dialect, .. }) = &self.parts[file] else { return Ok(None) };
        let file = &self.request.files[file];
        let mut scanner = Scanner::new(
            file,
            file.text(self.request.options.encoding.as_deref())?.0,
            dialect.syntax.quoting(),
        );
        scanner.skip_lines(dialect.preamble)?;
        Ok(Some(scanner))
    }

    fn verdict(&self, place: Place, record: &[u8]) -> Verdict {
        let part = self.part(place.0);
        let is_ragged = || {
            let text = decode(record);
            let cells: Vec<_> = part.dialect.syntax.cells(&text).map_while(Result::ok).collect();
            let is_stray = |at: usize| {
                !cells[at].is_empty() && part.targets.get(at).is_none_or(|target| *target == Target::Nothing)
            };
            cells.len() < part.needed || (0..cells.len()).any(is_stray)
        };
        if part.dialect.syntax.is_blank(record) && !self.is_row_of_nulls(place, record) {
            Verdict::Blank
        } else if self.request.options.ragged == Ragged::Skip && is_ragged() {
            Verdict::Ragged
        } else {
            Verdict::Row
        }
    }
}
