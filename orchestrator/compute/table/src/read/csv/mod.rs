//! Delimited text.
//!
//! Types are guessed from the first rows and the file is then read in one parallel pass. Only when a later
//! cell contradicts the guess, or rows of totals turn up, is the whole file examined and read again.

mod cells;
mod dialect;
mod grid;
mod header;
mod part;
mod sample;
mod totals;

use std::sync::{
    Mutex, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use millrace_contract::Failure;

use self::{dialect::Dialect, grid::Grid, part::Part, totals::Sign};
use super::{
    Contents, InputFile, ReadOptions, Remarks, Request,
    intake::Intake,
    lines::{Blocks, Layout, Records, Verdict, for_each_block},
    scanner::{Record, Scanner},
    selection::Selection,
    typing::{Group, Typing},
};
use crate::{
    Column, ColumnBuilder, DataType, Misfit,
    parse::{Cell, Evidence, Place},
};

/// How much of the first block decides the first guess.
const GUESS_BYTES: usize = 1 << 20;

/// How many cells are found before they are converted: few enough to stay in the cache.
const GRID_CELLS: usize = 16 << 10;

pub(super) fn column_names(
    file: &InputFile,
    options: &ReadOptions,
) -> Result<Vec<String>, Failure> {
    let dialect = Dialect::detect(file, options, &mut Remarks::default())?;
    Ok(dialect
        .ok_or_else(|| file.refuse("it is empty"))?
        .header
        .names())
}

pub(super) fn read(request: &Request<'_>, remarks: &mut Remarks) -> Result<Contents, Failure> {
    let mut reader = Reader::new(request, remarks)?;
    reader.selection.report(remarks);
    let mut outcome = reader.read();
    if !request.options.keep_totals && reader.find_totals(outcome.is_err()) {
        outcome = reader.read();
    }
    let (contents, more) = outcome?;
    more.notes.into_iter().for_each(|note| remarks.note(note));
    more.warnings
        .into_iter()
        .for_each(|warning| remarks.warn(warning));
    Ok(contents)
}

struct Reader<'a> {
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
    fn new(request: &'a Request<'a>, remarks: &mut Remarks) -> Result<Self, Failure> {
        let Request {
            files,
            folders,
            options,
            ..
        } = request;
        let detect = |file| {
            (request.progress)(0, None);
            Dialect::detect(file, options, remarks)
        };
        let dialects = files.iter().map(detect).collect::<Result<Vec<_>, _>>()?;
        let mut headed = dialects.iter().enumerate().filter_map(|(file, dialect)| {
            Some((file, folders.after(file, dialect.as_ref()?.header.names())))
        });
        let (first, names) = headed
            .next()
            .ok_or_else(|| files[0].refuse("it is empty"))?;
        let indexes = dialects
            .iter()
            .flatten()
            .flat_map(|dialect| dialect.header.indexes.clone())
            .collect();
        let selection = Selection::new(
            &files[first],
            &names,
            headed.map(|(_, names)| names),
            indexes,
            options,
        )?;

        let mut delimiters: Vec<u8> = dialects
            .iter()
            .flatten()
            .map(|dialect| dialect.syntax.delimiter)
            .collect();
        delimiters.sort_unstable();
        delimiters.dedup();
        let mut parts = Vec::new();
        for (file, dialect) in dialects.into_iter().enumerate() {
            let part = dialect.map(|dialect| {
                let group =
                    delimiters.partition_point(|&delimiter| delimiter < dialect.syntax.delimiter);
                let in_folders = folders.columns(file, &dialect.header.names());
                Part::new(
                    &files[file],
                    options,
                    dialect,
                    group,
                    &selection,
                    &in_folders,
                )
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

    fn read(&self) -> Result<(Contents, Remarks), Failure> {
        let first_rows = Blocks::new(self.request, self)
            .cut(GUESS_BYTES)?
            .unwrap_or_default();
        if let Ok(guess) = self.settle(&self.examine(&first_rows)?) {
            match self.store(guess, Basis::FirstRows) {
                Ok(stored) => return Ok(stored),
                Err(Stop::Failed(failure)) => return Err(failure),
                Err(Stop::Misfit(_)) => {}
            }
        }
        let typing = self.settle(&self.examine_all()?)?;
        self.store(typing, Basis::AllRows)
            .map_err(|(Stop::Failed(failure) | Stop::Misfit(failure))| failure)
    }

    /// Searches the parts that show a sign of totals. So does a refusal, of which they may be the cause.
    fn find_totals(&mut self, was_refused: bool) -> bool {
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
        Typing::settle(
            self.request,
            &self.selection,
            groups,
            self.request.options.spellings(true),
        )
    }

    fn no_evidence(&self) -> Vec<Group> {
        let evidence = vec![Evidence::default(); self.selection.columns.len()];
        self.delimiters
            .iter()
            .map(|&delimiter| Group {
                delimiter: Some(delimiter),
                evidence: evidence.clone(),
            })
            .collect()
    }

    fn examine(&self, records: &Records) -> Result<Vec<Group>, Failure> {
        let spellings = self.request.options.spellings(true);
        let mut groups = self.no_evidence();
        for (place, record) in records.iter() {
            let part = self.part(place.0);
            let mut observe = |column: usize, cell: &str| {
                groups[part.group].evidence[column].observe(cell, place, &spellings)
            };
            part.split(place.1, record, &mut observe)?;
            part.constants
                .iter()
                .for_each(|&(column, cell)| observe(column, cell));
        }
        Ok(groups)
    }

    fn examine_all(&self) -> Result<Vec<Group>, Failure> {
        let all = Mutex::new(self.no_evidence());
        for_each_block(self.request, self, |_, records| {
            let more = self.examine(&records)?;
            for (group, more) in all
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .iter_mut()
                .zip(more)
            {
                group
                    .evidence
                    .iter_mut()
                    .zip(more.evidence)
                    .for_each(|(evidence, more)| evidence.merge(more));
            }
            Ok::<_, Failure>(())
        })?;
        Ok(all.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn store(&self, typing: Typing, basis: Basis) -> Result<(Contents, Remarks), Stop> {
        let untyped = typing.untyped(self.request)?;
        let intake = Intake::new(
            self.request,
            &self.selection,
            &typing.schema,
            &typing.spellings,
            Some(&untyped),
        );
        let first_text = typing
            .schema
            .fields
            .iter()
            .position(|field| field.data_type == DataType::Text);
        let tally = for_each_block(self.request, self, |block, records| {
            let mut chunks = Vec::new();
            for (column, builder) in self.parse(&records, &typing)?.into_iter().enumerate() {
                let values = builder.finish();
                if basis == Basis::FirstRows
                    && typing.is_open(column)
                    && values.null_count() < values.len()
                {
                    return Err(Stop::Misfit(Failure::error(
                        "a column that was empty in the first rows has values",
                    )));
                }
                if first_text == Some(column) {
                    self.look_for_totals(&values);
                }
                chunks.push(intake.encode(column, values));
            }
            Ok(intake.push(block, chunks)?)
        })?;

        let mut remarks = Remarks::default();
        typing.report(self.request, &mut remarks);
        let Typing {
            schema,
            mut spellings,
            ..
        } = typing;
        let written = intake.finish(&mut spellings, &mut remarks)?;
        tally.report(self.request.files, &mut remarks);
        Ok((
            Contents {
                schema,
                spellings,
                rows: tally.rows,
                written,
            },
            remarks,
        ))
    }

    fn look_for_totals(&self, values: &Column) {
        if values
            .texts()
            .is_some_and(|texts| totals::mentions_totals(&texts.data))
        {
            self.mentions_totals.store(true, Ordering::Relaxed);
        }
    }

    fn parse<'t>(
        &self,
        records: &Records,
        typing: &'t Typing,
    ) -> Result<Vec<ColumnBuilder<'t>>, Stop> {
        let builder = |(column, field): (usize, &crate::Field)| {
            let notation = typing.notations[column][0].clone();
            ColumnBuilder::with_notation(
                &field.data_type,
                &typing.spellings,
                notation,
                records.len(),
            )
        };
        let mut builders: Vec<_> = typing
            .schema
            .fields
            .iter()
            .enumerate()
            .map(builder)
            .collect();
        let mut grid = Grid::new(records.text(), builders.len());
        let grid_rows = (GRID_CELLS / builders.len()).max(16);
        for of_file in records
            .iter()
            .collect::<Vec<_>>()
            .chunk_by(|((a, _), _), ((b, _), _)| a == b)
        {
            let part = self.part(of_file[0].0.0);
            if self.delimiters.len() > 1 {
                for (builder, notations) in builders.iter_mut().zip(&typing.notations) {
                    builder.set_notation(notations[part.group].clone());
                }
            }
            for rows in of_file.chunks(grid_rows) {
                fill(&mut grid, part, rows)?;
                let push = |(column, builder): (usize, &mut ColumnBuilder<'_>)| {
                    Some((builder.push_cells(grid.column(column)).err()?, column))
                };
                if let Some((row, column)) = builders.iter_mut().enumerate().filter_map(push).min()
                {
                    let cell = grid.column(column).nth(row).map_or("", Cell::text);
                    return Err(self.misfit(rows[row].0, column, cell, typing));
                }
            }
        }
        Ok(builders)
    }

    #[cold]
    fn misfit(&self, (file, line): Place, column: usize, cell: &str, typing: &Typing) -> Stop {
        let notation = &typing.notations[column][self.part(file).group];
        let misfit = Misfit::new(0, cell, &typing.schema.fields[column].data_type, notation);
        let column = &self.selection.columns[column];
        let problem = if column.is_trained {
            misfit.in_scoring()
        } else {
            misfit.to_string()
        };
        let fix = if misfit.is_of_another_type {
            "; add it to `nulls` if it means missing"
        } else {
            ""
        };
        Stop::Misfit(
            self.part(file)
                .file
                .refuse_line(line, format!("in column `{}`, {problem}{fix}", column.name)),
        )
    }

    fn part(&self, file: usize) -> &Part<'a> {
        self.parts[file]
            .as_ref()
            .expect("an empty file has no records")
    }
}

/// Finds the cells of some rows of one part.
fn fill(grid: &mut Grid<'_>, part: &Part<'_>, rows: &[(Place, &str)]) -> Result<(), Failure> {
    grid.reset(rows.len());
    for (row, &((_, line), record)) in rows.iter().enumerate() {
        let plain = part
            .plain
            .as_ref()
            .and_then(|columns| grid.set_plain(row, record, part.dialect.syntax, columns));
        if plain.is_none() {
            part.split(line, record, |column, cell| grid.set(row, column, cell))?;
        }
        part.constants
            .iter()
            .for_each(|&(column, cell)| grid.set(row, column, cell));
    }
    Ok(())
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
