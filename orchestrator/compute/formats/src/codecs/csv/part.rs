//! One file of a table: which of its records are rows, and which column each cell belongs to.

use std::sync::OnceLock;

use millrace_contract::Failure;

use super::{
    cells::StrayQuote,
    dialect::Dialect,
    grid::{Grid, Rest},
    header::Repeat,
    sample::is_typed,
    totals::{self, Sign},
};
use crate::{
    InputFile, Ragged, ReadOptions,
    parse::Place,
    read::{Record, Request, Scanner, Selection, Verdict},
};

pub(super) struct Part<'a> {
    file: &'a InputFile,
    options: &'a ReadOptions,
    pub dialect: Dialect,
    /// Among the groups of parts that have one delimiter.
    pub group: usize,
    /// For each cell of a row.
    targets: Vec<Target>,
    /// A row must have this many cells: those after them belong to no column.
    needed: usize,
    /// The targets for [`Grid::set_plain`], unless some cells must be checked for being empty.
    plain: Option<Vec<Option<usize>>>,
    /// The columns that come from the file's folders, with their values.
    pub constants: Vec<(usize, &'a str)>,
    /// What the file's end has shown of totals.
    pub sign_of_totals: OnceLock<Sign>,
    /// The lines that hold totals, in order.
    totals: Vec<u64>,
    /// Of the last row that is not blank. Finding it takes a pass, so that waits until it matters.
    last_line: OnceLock<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Column(usize),
    Dropped,
    /// The cell must be empty.
    Nothing,
}

impl<'a> Part<'a> {
    pub(super) fn new(
        request: &'a Request<'_>,
        file: usize,
        dialect: Dialect,
        group: usize,
        selection: &Selection,
    ) -> Result<Self, Failure> {
        let in_folders = request.folders.columns(file, &dialect.header.names());
        let names = request.folders.after(file, dialect.header.names());
        let file = &request.files[file];

        let cells = &dialect.header.cells;
        let named = Vec::from_iter((0..cells.len()).filter(|&cell| cells[cell].is_some()));
        let mut targets = vec![Target::Nothing; cells.len()];
        for &cell in &named {
            targets[cell] = Target::Dropped;
        }
        let mut constants = Vec::new();
        for (column, at) in selection.positions(file, &names)?.into_iter().enumerate() {
            match named.get(at) {
                Some(&cell) => targets[cell] = Target::Column(column),
                None => constants.push((column, in_folders[at - named.len()].1)),
            }
        }
        let plain = targets.iter().map(|target| match *target {
            Target::Column(column) => Some(Some(column)),
            Target::Dropped => Some(None),
            Target::Nothing => None,
        });
        Ok(Self {
            file,
            options: request.options,
            group,
            needed: named.last().map_or(0, |last| last + 1),
            plain: plain.collect(),
            targets,
            constants,
            dialect,
            sign_of_totals: OnceLock::new(),
            totals: Vec::new(),
            last_line: OnceLock::new(),
        })
    }

    /// Positioned at the first row.
    pub(super) fn open(&self) -> Result<Scanner<'a>, Failure> {
        let text = self.file.text(self.options)?;
        let mut scanner = Scanner::new(self.file, text, self.dialect.syntax.quoting());
        scanner.skip_lines(self.dialect.preamble)?;
        Ok(scanner)
    }

    /// Whether there are any. They are passed over from now on.
    pub(super) fn find_totals(&mut self, sign: Sign) -> Result<bool, Failure> {
        let Dialect { syntax, header, .. } = &self.dialect;
        self.totals = totals::search(self.open()?, *syntax, sign, |record| {
            !syntax.is_blank(record) && header.repeat(record, *syntax).is_none()
        })?;
        self.last_line = OnceLock::new();
        Ok(!self.totals.is_empty())
    }

    #[inline]
    pub(super) fn verdict(&self, record: &Record<'_>) -> Result<Verdict, Failure> {
        let Dialect { syntax, header, .. } = &self.dialect;
        if syntax.is_blank(record.bytes) && !self.is_row_of_nulls(record) {
            return Ok(Verdict::Blank);
        }
        match header.repeat(record.bytes, *syntax) {
            Some(Repeat::Same) => return Ok(Verdict::NotData),
            Some(Repeat::InAnotherOrder) => {
                let problem = "this is the header again, in another order; \
                               read the parts as files of their own";
                return Err(self.file.refuse_line(record.line, problem));
            }
            None => {}
        }
        if record.last_line > record.line
            && self.options.quotes.is_none()
            && self.may_be_several_rows(record)
        {
            let problem = format!(
                "a quote here is closed on line {}, but each line is a whole row; set \
                 `quotes: false` if they are plain text, or `quotes: true` if this is one cell",
                record.last_line
            );
            return Err(self.file.refuse_line(record.line, problem));
        }
        Ok(match self.options.ragged {
            _ if self.totals.binary_search(&record.line).is_ok() => Verdict::NotData,
            Ragged::Skip if self.is_ragged(record) => Verdict::Ragged,
            _ => Verdict::Row,
        })
    }

    /// Finds the cells of some of the part's rows.
    pub(super) fn fill(&self, grid: &mut Grid<'_>, rows: &[(Place, &str)]) -> Result<(), Failure> {
        let syntax = self.dialect.syntax;
        grid.reset(rows.len());
        for (row, &(place, record)) in rows.iter().enumerate() {
            let rest = match &self.plain {
                Some(columns) => grid.set_plain(row, record, syntax, columns),
                None => Some(Rest::whole(record)),
            };
            if let Some(rest) = rest {
                self.split_rest(place.line, record, rest, |at, cell| grid.set(row, at, cell))?;
            }
            for &(column, cell) in &self.constants {
                grid.set(row, column, cell);
            }
        }
        Ok(())
    }

    /// Gives `visit` the record's cell for each selected column that is in the file.
    #[inline]
    pub(super) fn split(
        &self,
        line: u64,
        record: &str,
        visit: impl FnMut(usize, &str),
    ) -> Result<(), Failure> {
        self.split_rest(line, record, Rest::whole(record), visit)
    }

    #[inline]
    fn split_rest(
        &self,
        line: u64,
        record: &str,
        rest: Rest<'_>,
        mut visit: impl FnMut(usize, &str),
    ) -> Result<(), Failure> {
        let mut count = rest.cells_before;
        for cell in self.dialect.syntax.cells(rest.text) {
            let cell = cell.map_err(|StrayQuote| {
                let problem = "a quoted cell goes on after its closing quote; \
                               double the quotes inside it, or set `quotes: false`";
                self.file.refuse_line(line, problem)
            })?;
            match self.targets.get(count) {
                Some(&Target::Column(column)) => visit(column, &cell),
                Some(Target::Dropped) => {}
                _ if cell.is_empty() => {}
                _ => return Err(self.ragged(line, record)),
            }
            count += 1;
        }
        if count < self.needed {
            if self.options.ragged != Ragged::Pad {
                return Err(self.ragged(line, record));
            }
            for target in &self.targets[count..] {
                if let &Target::Column(column) = target {
                    visit(column, "");
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn ragged(&self, line: u64, record: &str) -> Failure {
        let found = self.dialect.syntax.cells(record).count();
        let wanted = self.needed;
        let source = match self.options.names {
            Some(_) => "`names`",
            None => "the header",
        };
        let problem = if found < wanted {
            format!(
                "the row has only {found} of the {wanted} cells of {source}; \
                 the file may be cut short, or set `ragged: pad` or `ragged: skip`"
            )
        } else if found <= self.targets.len() {
            "the row has a value in a column without a name; name the column, or set `ragged: skip`"
                .to_owned()
        } else {
            let delimiter = self.dialect.syntax.delimiter.escape_ascii();
            format!(
                "the row has {found} cells, but {source} has {wanted}; \
                 quote the cells that hold `{delimiter}`, or set `delimiter` or `ragged: skip`"
            )
        };
        self.file.refuse_line(line, problem)
    }

    fn is_ragged(&self, record: &Record<'_>) -> bool {
        let text = String::from_utf8_lossy(record.bytes);
        let cells = Vec::from_iter(self.dialect.syntax.cells(&text).map_while(Result::ok));
        let has_stray = cells.iter().enumerate().any(|(at, cell)| {
            !cell.is_empty() && matches!(self.targets.get(at), None | Some(Target::Nothing))
        });
        cells.len() < self.needed || has_stray
    }

    /// Whether the lines of a record that quotes hold together would all be like rows without them.
    #[cold]
    fn may_be_several_rows(&self, record: &Record<'_>) -> bool {
        let delimiter = self.dialect.syntax.delimiter;
        let lines = record.bytes.split(|byte| b"\r\n".contains(byte));
        let lines = lines.filter(|line| !line.is_empty());
        let width = self.targets.len();
        let is_whole = |line: &[u8]| memchr::memchr_iter(delimiter, line).count() + 1 == width;
        if width < 2 || !lines.clone().all(is_whole) {
            return false;
        }
        let shapes: Vec<_> = lines.map(|line| shape(line, delimiter)).collect();
        let like_the_first = shapes.iter().filter(|other| {
            let mut cells = shapes[0].iter().zip(*other);
            cells.all(|(a, b)| a.is_none() || b.is_none() || a == b)
        });
        delimiter == b'\t' || like_the_first.count() * 2 > shapes.len()
    }

    /// Whether a blank record is a row to be scored, without which later predictions would be out
    /// of line. Those after the last real row are a spreadsheet's padding.
    #[cold]
    fn is_row_of_nulls(&self, record: &Record<'_>) -> bool {
        let text = String::from_utf8_lossy(record.bytes);
        self.options.training.is_some()
            && self.dialect.syntax.cells(&text).count() >= self.needed.max(2)
            && record.line < *self.last_line.get_or_init(|| self.find_last_line())
    }

    /// A failure is left to the pass that reads the rows, which will meet it too.
    fn find_last_line(&self) -> u64 {
        let mut last = 0;
        if let Ok(mut scanner) = self.open() {
            while let Ok(Some(record)) = scanner.next() {
                let is_totals = self.totals.binary_search(&record.line).is_ok();
                if !self.dialect.syntax.is_blank(record.bytes) && !is_totals {
                    last = record.line;
                }
            }
        }
        last
    }
}

/// For each cell that is not empty, whether it starts with a space and whether it is a number or a
/// date. Prose has a space after its commas, and no number where the row has one.
fn shape(line: &[u8], delimiter: u8) -> Vec<Option<(bool, bool)>> {
    String::from_utf8_lossy(line)
        .split(char::from(delimiter))
        .map(|cell| (!cell.is_empty()).then(|| (cell.starts_with(' '), is_typed(cell.trim()))))
        .collect()
}
