//! The passes over delimited files: to examine their cells, and to convert them.

use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering},
};

use arrow_array::ArrayRef;
use millrace_contract::Failure;
use millrace_table::{DataType, arrays};

use super::{
    dialect::Dialect,
    grid::Grid,
    part::Part,
    totals::{self, Sign},
};
use crate::{
    ColumnBuilder, Misfit, Summary,
    locks::{into_inner, lock},
    parse::{Cell, Evidence, Place},
    read::{
        Blocks, Group, Intake, Layout, Record, Records, Remarks, Request, Scanner, Selection, Sink,
        Typing, Verdict, for_each_block, merge_evidence,
    },
};

/// How much of the first block decides the first guess.
const GUESS_BYTES: usize = 1 << 20;

/// How many cells are found before they are converted: few enough to stay in the cache.
const GRID_CELLS: usize = 16 << 10;

pub(super) struct Reader<'a> {
    request: &'a Request<'a>,
    selection: Selection,
    /// By file; `None` for an empty one.
    parts: Vec<Option<Part<'a>>>,
    /// One for each group of parts.
    delimiters: Vec<u8>,
    /// Whether the first column of text has a word like `Total`.
    mentions_totals: AtomicBool,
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

/// How much of the table a typing rests on.
#[derive(Clone, Copy, PartialEq)]
enum Basis {
    FirstRows,
    AllRows,
}

impl<'a> Reader<'a> {
    pub(super) fn new(request: &'a Request<'a>, remarks: &mut Remarks) -> Result<Self, Failure> {
        let mut dialects = Vec::new();
        for file in request.files {
            (request.progress)(0, None);
            dialects.push(Dialect::detect(file, request.options, remarks)?);
        }
        let selection = select(request, &dialects)?;
        selection.report(remarks);

        let known = dialects.iter().flatten();
        let mut delimiters: Vec<u8> = known.map(|dialect| dialect.syntax.delimiter).collect();
        delimiters.sort_unstable();
        delimiters.dedup();
        let mut parts = Vec::new();
        for (file, dialect) in dialects.into_iter().enumerate() {
            let part = dialect.map(|dialect| {
                let group = delimiters.partition_point(|&other| other < dialect.syntax.delimiter);
                Part::new(request, file, dialect, group, &selection)
            });
            parts.push(part.transpose()?);
        }
        Ok(Self {
            request,
            selection,
            parts,
            delimiters,
            mentions_totals: false.into(),
        })
    }

    pub(super) fn read(
        &self,
        sink: &mut dyn Sink,
        remarks: &mut Remarks,
    ) -> Result<Summary, Failure> {
        let first_rows = Blocks::new(self.request, self).cut(GUESS_BYTES)?;
        if let Ok(guess) = self.settle(&self.examine(&first_rows.unwrap_or_default())?) {
            match self.convert(&guess, Basis::FirstRows, sink, remarks) {
                Ok(summary) => return Ok(summary),
                Err(Stop::Failed(failure)) => return Err(failure),
                Err(Stop::Misfit(_)) => {}
            }
        }
        let typing = self.settle(&self.examine_all()?)?;
        self.convert(&typing, Basis::AllRows, sink, remarks)
            .map_err(|(Stop::Failed(failure) | Stop::Misfit(failure))| failure)
    }

    /// Searches the parts with a sign of totals, or all after a refusal, which totals may cause.
    pub(super) fn find_totals(&mut self, was_refused: bool) -> bool {
        let anywhere = (was_refused || *self.mentions_totals.get_mut()).then_some(Sign::Faint);
        let mut found = false;
        for part in self.parts.iter_mut().flatten() {
            if let Some(sign) = part.sign_of_totals.get().copied().or(anywhere) {
                (self.request.progress)(0, None);
                // Whatever stops the search has stopped the reading too, with its own message.
                found |= part.find_totals(sign).unwrap_or(false);
            }
        }
        found
    }

    fn settle(&self, groups: &[Group]) -> Result<Typing, Failure> {
        let spellings = self.request.options.spellings(true);
        Typing::settle(self.request, &self.selection, groups, spellings)
    }

    fn no_evidence(&self) -> Vec<Group> {
        let groups = self.delimiters.iter().map(|&delimiter| Group {
            delimiter: Some(delimiter),
            evidence: vec![Evidence::default(); self.selection.columns.len()],
        });
        groups.collect()
    }

    fn examine(&self, records: &Records) -> Result<Vec<Group>, Failure> {
        let spellings = self.request.options.spellings(true);
        let mut groups = self.no_evidence();
        for (place, record) in records.iter() {
            let part = self.part(place.file);
            let evidence = &mut groups[part.group].evidence;
            part.split(place.line, record, |column, cell| {
                evidence[column].observe(cell, place, &spellings);
            })?;
            for &(column, cell) in &part.constants {
                evidence[column].observe(cell, place, &spellings);
            }
        }
        Ok(groups)
    }

    fn examine_all(&self) -> Result<Vec<Group>, Failure> {
        let all = Mutex::new(self.no_evidence());
        for_each_block(self.request, self, |_, records| {
            let in_block = self.examine(&records)?;
            for (group, more) in lock(&all).iter_mut().zip(in_block) {
                merge_evidence(&mut group.evidence, more.evidence);
            }
            Ok::<_, Failure>(())
        })?;
        Ok(into_inner(all))
    }

    /// Adds to the remarks only if it succeeds.
    fn convert(
        &self,
        typing: &Typing,
        basis: Basis,
        sink: &mut dyn Sink,
        remarks: &mut Remarks,
    ) -> Result<Summary, Stop> {
        let request = self.request;
        let kept_words = typing.kept_words(request)?;
        let intake = Intake::new(sink, &typing.schema, &typing.spellings);
        let intake = intake.with_text_rules(request, &self.selection, Some(&kept_words));
        let mut fields = typing.schema.fields.iter();
        let first_text = fields.position(|field| field.data_type == DataType::Text);
        let tally = for_each_block(request, self, |index, records| {
            let builders = self.parse(&records, typing)?.into_iter().enumerate();
            let columns = builders.map(|(at, builder)| {
                let column = builder.finish();
                if first_text == Some(at) {
                    self.look_for_totals(&column);
                }
                let has_values = column.null_count() < column.len();
                if basis == Basis::FirstRows && typing.is_open(at) && has_values {
                    let problem = "a column that was empty in the first rows has values";
                    return Err(Stop::Misfit(Failure::error(problem)));
                }
                Ok(column)
            });
            intake.push(index, columns)
        })?;
        typing.report(request, remarks);
        let summary = intake.finish(tally.rows, remarks);
        tally.report(request, remarks);
        Ok(summary)
    }

    fn look_for_totals(&self, column: &ArrayRef) {
        if let Some(texts) = arrays::texts(column)
            && totals::mentions_totals(arrays::joined(texts))
        {
            self.mentions_totals.store(true, Ordering::Relaxed);
        }
    }

    fn parse<'t>(
        &self,
        records: &Records,
        typing: &'t Typing,
    ) -> Result<Vec<ColumnBuilder<'t>>, Stop> {
        let mut builders = typing.builders(records.len());
        let mut grid = Grid::new(&records.text, builders.len());
        let grid_rows = (GRID_CELLS / builders.len()).max(16);
        let records: Vec<(Place, &str)> = records.iter().collect();
        for of_file in records.chunk_by(|(a, _), (b, _)| a.file == b.file) {
            let part = self.part(of_file[0].0.file);
            if self.delimiters.len() > 1 {
                for (builder, notations) in builders.iter_mut().zip(&typing.notations) {
                    builder.notation.clone_from(&notations[part.group]);
                }
            }
            for rows in of_file.chunks(grid_rows) {
                part.fill(&mut grid, rows)?;
                let misfits = (0..).zip(&mut builders).filter_map(|(column, builder)| {
                    Some((builder.push_cells(grid.column(column)).err()?, column))
                });
                if let Some((row, column)) = misfits.min() {
                    let cell = grid.column(column).nth(row).map_or("", Cell::text);
                    return Err(self.misfit(rows[row].0, column, cell, typing));
                }
            }
        }
        Ok(builders)
    }

    #[cold]
    fn misfit(&self, place: Place, column: usize, cell: &str, typing: &Typing) -> Stop {
        let notation = &typing.notations[column][self.part(place.file).group];
        let misfit = Misfit::new(0, cell, &typing.schema.fields[column].data_type, notation);
        let mut problem = self.selection.columns[column].describe(&misfit);
        if misfit.is_of_another_type {
            problem += "; add it to `nulls` if it means missing";
        }
        Stop::Misfit(self.request.refuse(place, problem))
    }

    fn part(&self, file: usize) -> &Part<'a> {
        let part = self.parts[file].as_ref();
        part.expect("an empty file has no records")
    }
}

fn select(request: &Request<'_>, dialects: &[Option<Dialect>]) -> Result<Selection, Failure> {
    let mut headed = dialects.iter().enumerate().filter_map(|(file, dialect)| {
        let own = dialect.as_ref()?.header.names();
        Some((&request.files[file], request.folders.after(file, own)))
    });
    let Some((first, names)) = headed.next() else {
        return Err(request.files[0].refuse("it is empty"));
    };
    let later = headed.map(|(_, names)| names);
    let headers = dialects.iter().flatten().map(|dialect| &dialect.header);
    let indexes = headers.flat_map(|header| header.indexes.clone()).collect();
    Selection::new(first, &names, later, indexes, request.options)
}

impl Layout for Reader<'_> {
    fn open(&self, file: usize) -> Result<Option<Scanner<'_>>, Failure> {
        self.parts[file].as_ref().map(Part::open).transpose()
    }

    fn verdict(&self, file: usize, record: &Record<'_>) -> Result<Verdict, Failure> {
        self.part(file).verdict(record)
    }

    fn ended(&self, file: usize, tail: &[Vec<u8>]) {
        if let Some(part) = &self.parts[file]
            && let Some(sign) = totals::sign_at_end(tail, part.dialect.syntax)
        {
            part.sign_of_totals.get_or_init(|| sign);
        }
    }
}
