//! Opens a workbook, and finds the sheet that is meant.

use std::io::{Cursor, Read};

use bytes::Bytes;
use calamine::{
    Data, Dimensions, Range, Reader, SheetType, SheetVisible, Sheets, open_workbook_auto_from_rs,
};
use millrace_contract::Failure;
use millrace_table::{find_name, limits::WORKBOOK_BYTES};
use zip::ZipArchive;

use crate::{InputFile, read::columnar::decoding};

pub(super) const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

pub(super) struct Book<'a> {
    file: &'a InputFile,
    sheets: Sheets<Cursor<Bytes>>,
}

impl<'a> Book<'a> {
    pub(super) fn open(file: &'a InputFile) -> Result<Self, Failure> {
        let mut bytes = Vec::new();
        let mut stream = file.unpacked()?.take(WORKBOOK_BYTES + 1);
        let len = (stream.read_to_end(&mut bytes)).map_err(|error| file.unreadable(&error))?;
        if len as u64 > WORKBOOK_BYTES {
            let limit = WORKBOOK_BYTES >> 30;
            return Err(file.refuse(format!(
                "it is over {limit} GiB, which is the limit for a workbook; save it as CSV"
            )));
        }
        let bytes = Cursor::new(Bytes::from(bytes));
        if bytes.get_ref().starts_with(ZIP_MAGIC) {
            let mut archive = decoding(file, || ZipArchive::new(bytes.clone()))?;
            let mut unpacked = 0u64;
            for entry in 0..archive.len() {
                let size = decoding(file, || archive.by_index_raw(entry).map(|it| it.size()))?;
                unpacked = unpacked.saturating_add(size);
            }
            file.check_expansion(unpacked)?;
        }
        let sheets = decoding(file, || open_workbook_auto_from_rs(bytes)).map_err(|_| {
            file.refuse("it cannot be opened as a workbook; is it damaged, or has it a password?")
        })?;
        Ok(Self { file, sheets })
    }

    /// The cells of the `wanted` sheet, or else of the only visible one that has any.
    pub(super) fn sheet(mut self, wanted: Option<&str>) -> Result<Range<Data>, Failure> {
        let (name, mut cells) = match wanted {
            Some(wanted) => self.named(wanted)?,
            None => self.only()?,
        };
        if cells.is_empty() {
            return Err(self.file.refuse(format!("sheet `{name}` is empty")));
        }
        self.require_results(&name, &cells)?;
        for merged in self.merged_cells(&name)? {
            fill_down(&mut cells, merged);
        }
        Ok(cells)
    }

    fn named(&mut self, wanted: &str) -> Result<(String, Range<Data>), Failure> {
        let names = self.sheets.sheet_names();
        let Some(at) = find_name(wanted, names.iter().map(String::as_str)) else {
            let names = names.join("`, `");
            let problem = format!("it has no sheet `{wanted}`; its sheets are `{names}`");
            return Err(self.file.refuse(problem));
        };
        Ok((names[at].clone(), self.cells(&names[at])?))
    }

    fn only(&mut self) -> Result<(String, Range<Data>), Failure> {
        let mut visible = self.sheets.sheets_metadata().to_vec();
        visible.retain(|it| it.typ == SheetType::WorkSheet && it.visible == SheetVisible::Visible);
        let mut names = Vec::new();
        let mut last = Range::empty();
        for sheet in visible {
            let cells = self.cells(&sheet.name)?;
            if cells.used_cells().next().is_some() {
                names.push(sheet.name);
                last = cells;
            }
        }
        let problem = match &names[..] {
            [only] => return Ok((only.clone(), last)),
            [] => "it has no visible sheet with cells; name a hidden one with `sheet`".to_owned(),
            _ => format!(
                "it has several sheets (`{}`); choose one with `sheet`",
                names.join("`, `")
            ),
        };
        Err(self.file.refuse(problem))
    }

    fn cells(&mut self, name: &str) -> Result<Range<Data>, Failure> {
        decoding(self.file, || self.sheets.worksheet_range(name))
    }

    /// Libraries write formulas without working them out. Such a cell is not null, only unknown.
    fn require_results(&mut self, name: &str, cells: &Range<Data>) -> Result<(), Failure> {
        let Sheets::Xlsx(book) = &mut self.sheets else {
            return Ok(());
        };
        let formulas = decoding(self.file, || book.worksheet_formula(name))?;
        let (top, left) = formulas.start().unwrap_or_default();
        for (row, column, formula) in formulas.used_cells() {
            let place = (top + row as u32, left + column as u32);
            if matches!(cells.get_value(place), None | Some(Data::Empty)) {
                let problem = format!(
                    "the formula `={formula}` has no saved result; open the workbook in a \
                     spreadsheet program, and save it"
                );
                return Err(self.file.refuse_line(u64::from(place.0) + 1, problem));
            }
        }
        Ok(())
    }

    fn merged_cells(&mut self, name: &str) -> Result<Vec<Dimensions>, Failure> {
        match &mut self.sheets {
            Sheets::Xlsx(book) => decoding(self.file, || book.merge_cells_by_sheet_name(name)),
            Sheets::Xls(book) => decoding(self.file, || book.merge_cells_by_sheet_name(name)),
            Sheets::Xlsb(_) | Sheets::Ods(_) => Ok(Vec::new()),
        }
    }
}

/// A cell that is merged over several rows holds for each of them. One that spans columns is a
/// title.
fn fill_down(cells: &mut Range<Data>, merged: Dimensions) {
    let (top, column) = merged.start;
    let (bottom, last_column) = merged.end;
    let (last_row, _) = cells.end().unwrap_or_default();
    if column == last_column
        && let Some(value) = cells.get_value(merged.start).cloned()
    {
        for row in top + 1..=bottom.min(last_row) {
            cells.set_value((row, column), value.clone());
        }
    }
}
