//! JSON Lines. One pass finds the columns and their types, and another reads them.

mod members;
mod survey;
mod write;

use arrow_array::ArrayRef;
use foldhash::HashMap;
use millrace_contract::Failure;
use millrace_table::DataType;
use serde_json::Value;

pub(super) use self::write::write_json_cell;
use self::{
    members::{Written, members},
    survey::{Found, survey},
};
use super::codec::Codec;
use crate::{
    ColumnBuilder, Format, Misfit, Summary,
    parse::Place,
    read::{
        Group, Intake, PlainLines, Records, Remarks, Request, Selection, Sink, Typing,
        for_each_block,
    },
};

impl Format {
    pub const JSONL: Self = Self("JSON Lines");
}

pub(super) const CODEC: Codec = Codec {
    format: Format::JSONL,
    extensions: &["jsonl", "ndjson"],
    is_start: None,
    column_names: |_| Ok(None),
    read,
    write: Some(write::start),
};

/// An array of objects counts too, so that it is refused for what it is.
pub(super) fn looks_like(text: &str) -> bool {
    let mut chars = text.chars().filter(|c| !c.is_whitespace());
    matches!(
        chars.next().zip(chars.next()),
        Some(('{', '"') | ('[', '{'))
    )
}

fn read(
    request: &Request<'_>,
    sink: &mut dyn Sink,
    remarks: &mut Remarks,
) -> Result<Summary, Failure> {
    let Request { files, options, .. } = request;
    let lines = PlainLines::new(request, None);
    let found = survey(request, &lines)?;
    let names: Vec<String> = found.iter().map(|found| found.keys[0].clone()).collect();
    let mut selection = Selection::new(&files[0], &names, std::iter::empty(), Vec::new(), options)?;
    selection.report(remarks);
    let positions = selection.positions(&files[0], &names)?;
    let found: Vec<&Found> = positions.into_iter().map(|at| &found[at]).collect();
    // Some programs put quotes around every value.
    let quotes_say_nothing = found.iter().any(|found| found.is_of_quoted_amounts());
    let mut columns = HashMap::default();
    for (at, found) in found.iter().enumerate() {
        columns.extend(found.keys.iter().map(|key| (&**key, at)));
        if selection.columns[at].data_type.is_none() {
            selection.columns[at].data_type =
                found.data_type(request, &selection, at, quotes_say_nothing)?;
        }
    }
    let group = Group {
        delimiter: None,
        evidence: found.iter().map(|found| found.evidence.clone()).collect(),
    };
    let typing = Typing::settle(request, &selection, &[group], options.spellings(false))?;

    let reader = Reader {
        request,
        selection: &selection,
        typing: &typing,
        columns,
    };
    let intake = Intake::new(sink, &typing.schema, &typing.spellings)
        .with_text_rules(request, &selection, None);
    let tally = for_each_block(request, &lines, |block, records| {
        intake.push::<Failure>(block, reader.parse(&records)?.into_iter().map(Ok))
    })?;
    typing.report(request, remarks);
    tally.report(request, remarks);
    Ok(intake.finish(tally.rows, remarks))
}

struct Reader<'a> {
    request: &'a Request<'a>,
    selection: &'a Selection,
    typing: &'a Typing,
    /// By key.
    columns: HashMap<&'a str, usize>,
}

impl Reader<'_> {
    fn parse(&self, records: &Records) -> Result<Vec<ArrayRef>, Failure> {
        let mut builders = self.typing.builders(records.len());
        for (place, line) in records.iter() {
            let mut row = vec![Written::Null; builders.len()];
            for (key, value) in members(self.request, place, line)? {
                if let Some(&column) = self.columns.get(&*key) {
                    row[column] = value;
                }
            }
            for (column, (builder, value)) in builders.iter_mut().zip(row).enumerate() {
                self.push(builder, column, &value)
                    .ok_or_else(|| self.misfit(place, column, &value))?;
            }
        }
        Ok(builders.into_iter().map(ColumnBuilder::finish).collect())
    }

    fn push(&self, builder: &mut ColumnBuilder<'_>, at: usize, value: &Written<'_>) -> Option<()> {
        let is_text = self.typing.schema.fields[at].data_type == DataType::Text;
        let notation = &self.typing.notations[at][0];
        match value {
            Written::Null => builder.push_json(&Value::Null),
            Written::Text(text) if text.is_empty() && notation.verbatim => {
                builder.push_json(&Value::Null)
            }
            Written::Text(text) => builder.push_text(text),
            // The digits as they were written, which a float may not hold.
            Written::Scalar(text) if is_text || notation.verbatim || notation.zero_fractions => {
                builder.push_text(text)
            }
            Written::Scalar(json) | Written::Array(json) | Written::Object(json) => {
                builder.push_json(&serde_json::from_str(json).ok()?)
            }
        }
    }

    fn misfit(&self, place: Place, column: usize, value: &Written<'_>) -> Failure {
        let data_type = &self.typing.schema.fields[column].data_type;
        let notation = &self.typing.notations[column][0];
        let misfit = Misfit::new(0, value.text(), data_type, notation);
        let problem = self.selection.columns[column].describe(&misfit);
        self.request.refuse(place, problem)
    }
}
