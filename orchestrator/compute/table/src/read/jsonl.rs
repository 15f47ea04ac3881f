//! JSON Lines: an object on each line. One pass finds the columns and their types, and another reads them.

use std::{
    borrow::Cow,
    collections::{BTreeMap, btree_map::Entry},
    fmt,
    sync::{Mutex, PoisonError},
};

use foldhash::HashMap;
use millrace_contract::Failure;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::{Value, value::RawValue};

use super::{
    Contents, Remarks, Request,
    intake::Intake,
    lines::{PlainLines, Records, for_each_block},
    selection::{Selection, check_column_count},
    typing::{Group, Typing},
};
use crate::{
    Column, ColumnBuilder, DataType, Misfit,
    parse::{Evidence, Kind, Place, Use},
    schema::{folded_name, repeated},
};

pub(super) fn read(request: &Request<'_>, remarks: &mut Remarks) -> Result<Contents, Failure> {
    let lines = PlainLines {
        request,
        comment: None,
    };
    let found = survey(request, &lines)?;
    let names: Vec<String> = found.iter().map(|found| found.keys[0].clone()).collect();
    let mut selection = Selection::new(
        &request.files[0],
        &names,
        std::iter::empty(),
        Vec::new(),
        request.options,
    )?;
    selection.report(remarks);
    let positions = selection.positions(&request.files[0], &names)?;
    let found: Vec<&Found> = positions.into_iter().map(|at| &found[at]).collect();
    // Some programs put quotes around every value.
    let quotes_say_nothing = found
        .iter()
        .any(|found| found.is_all_quoted() && found.is_of_amounts());
    for (at, found) in found.iter().enumerate() {
        if selection.columns[at].data_type.is_none() {
            selection.columns[at].data_type =
                found.data_type(request, &selection, at, quotes_say_nothing)?;
        }
    }
    let group = Group {
        delimiter: None,
        evidence: found.iter().map(|found| found.evidence.clone()).collect(),
    };
    let typing = Typing::settle(
        request,
        &selection,
        &[group],
        request.options.spellings(false),
    )?;

    let keys = found
        .iter()
        .zip(0..)
        .flat_map(|(found, column)| found.keys.iter().map(move |key| (&**key, column)));
    let reader = Reader {
        request,
        selection: &selection,
        typing: &typing,
        columns: keys.collect(),
    };
    let intake = Intake::new(request, &selection, &typing.schema, &typing.spellings, None);
    let tally = for_each_block(request, &lines, |block, records| {
        let columns = reader.parse(&records)?.into_iter().enumerate();
        intake.push(
            block,
            columns
                .map(|(column, values)| intake.encode(column, values))
                .collect(),
        )
    })?;
    typing.report(request, remarks);
    tally.report(request.files, remarks);
    let Typing {
        schema,
        mut spellings,
        ..
    } = typing;
    let written = intake.finish(&mut spellings, remarks)?;
    Ok(Contents {
        schema,
        spellings,
        rows: tally.rows,
        written,
    })
}

struct Reader<'a> {
    request: &'a Request<'a>,
    selection: &'a Selection,
    typing: &'a Typing,
    /// By key.
    columns: HashMap<&'a str, usize>,
}

impl Reader<'_> {
    fn parse(&self, records: &Records) -> Result<Vec<Column>, Failure> {
        let Typing {
            schema,
            spellings,
            notations,
            ..
        } = self.typing;
        let builder = |column: usize| {
            let notation = notations[column][0].clone();
            ColumnBuilder::with_notation(
                &schema.fields[column].data_type,
                spellings,
                notation,
                records.len(),
            )
        };
        let mut builders: Vec<_> = (0..schema.fields.len()).map(builder).collect();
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

    fn push(
        &self,
        builder: &mut ColumnBuilder<'_>,
        column: usize,
        value: &Written<'_>,
    ) -> Option<()> {
        let is_text = self.typing.schema.fields[column].data_type == DataType::Text;
        let notation = &self.typing.notations[column][0];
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

    fn misfit(&self, (file, line): Place, column: usize, value: &Written<'_>) -> Failure {
        let field = &self.typing.schema.fields[column];
        let misfit = Misfit::new(
            0,
            value.text(),
            &field.data_type,
            &self.typing.notations[column][0],
        );
        let problem = if self.selection.columns[column].is_trained {
            misfit.in_scoring()
        } else {
            misfit.to_string()
        };
        self.request.files[file].refuse_line(line, format!("in column `{}`, {problem}", field.name))
    }
}

/// What some of a column's values allow.
struct Found {
    /// More than one where parts spell the key differently.
    keys: Vec<String>,
    /// Its first line, and its position there.
    seen: (Place, usize),
    evidence: Evidence,
    has_texts: bool,
    has_scalars: bool,
    has_arrays: bool,
    has_objects: bool,
}

impl Found {
    fn new(key: String, seen: (Place, usize)) -> Self {
        let evidence = Evidence::default();
        Self {
            keys: vec![key],
            seen,
            evidence,
            has_texts: false,
            has_scalars: false,
            has_arrays: false,
            has_objects: false,
        }
    }

    fn merge(&mut self, other: Self) {
        self.seen = self.seen.min(other.seen);
        self.evidence.merge(other.evidence);
        self.has_texts |= other.has_texts;
        self.has_scalars |= other.has_scalars;
        self.has_arrays |= other.has_arrays;
        self.has_objects |= other.has_objects;
    }

    /// The type that JSON's own types decide. Otherwise the values are judged as a CSV file's are.
    fn data_type(
        &self,
        request: &Request<'_>,
        selection: &Selection,
        column: usize,
        quotes_say_nothing: bool,
    ) -> Result<Option<DataType>, Failure> {
        if self.has_arrays || self.has_objects {
            let is_list = !(self.has_objects || self.has_texts || self.has_scalars);
            return Ok(Some(if is_list {
                DataType::List
            } else {
                DataType::Text
            }));
        } else if !self.is_all_quoted() {
            return Ok(None);
        }
        let name = &selection.columns[column].name;
        if selection.is_id(column) || request.options.model_ignores(name) {
            return Ok(Some(DataType::Text));
        }
        // Dates and amounts with a unit have no other way than quotes. Digits and `yes` do.
        match self.evidence.kind(Use::Feature { name }) {
            Ok(Kind::Number) if quotes_say_nothing && !self.evidence.is_empty() => Ok(None),
            Ok(Kind::Number) if !self.evidence.may_be_codes(name) => {
                let ((file, line), _) = self.seen;
                let fix = "make it `int` or `string` with `types`";
                let problem = format!(
                    "column `{name}` has digits in quotes, which could be numbers or codes; {fix}"
                );
                Err(request.files[file].refuse_line(line, problem))
            }
            Ok(Kind::Number | Kind::Boolean) => Ok(Some(DataType::Text)),
            Ok(Kind::Date | Kind::Text) | Err(_) => Ok(None),
        }
    }

    fn is_all_quoted(&self) -> bool {
        self.has_texts && !self.has_scalars
    }

    fn is_of_amounts(&self) -> bool {
        let numbers = &self.evidence.numbers;
        matches!(self.evidence.kind(Use::LabelOrWeight), Ok(Kind::Number))
            && numbers.count() > 0
            && (numbers.has_fractions() || numbers.unit().is_ok_and(|unit| unit.is_some()))
    }
}

/// Every column in order of first appearance.
fn survey(request: &Request<'_>, lines: &PlainLines<'_>) -> Result<Vec<Found>, Failure> {
    let spellings = request.options.spellings(false);
    let all = Mutex::new(BTreeMap::<String, Found>::new());
    for_each_block(request, lines, |_, records| {
        let mut keys = HashMap::<String, Found>::default();
        for (place, line) in records.iter() {
            let file = &request.files[place.0];
            let members = members(request, place, line)?;
            if let Some(key) = repeated(members.iter().map(|(key, _)| &**key)) {
                return Err(file.refuse_line(place.1, format!("the key `{key}` occurs twice")));
            }
            for (at, (key, value)) in members.into_iter().enumerate() {
                let found = keys
                    .entry(key)
                    .or_insert_with_key(|key| Found::new(key.clone(), (place, at)));
                match &value {
                    Written::Null => {}
                    Written::Text(_) => found.has_texts = true,
                    Written::Scalar(_) => found.has_scalars = true,
                    Written::Array(_) => found.has_arrays = true,
                    Written::Object(_) => found.has_objects = true,
                }
                if let Written::Text(_) | Written::Scalar(_) = value {
                    found.evidence.observe(value.text(), place, &spellings);
                }
            }
            check_column_count(file, keys.len())?;
        }
        let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
        for (key, found) in keys {
            match all.entry(key) {
                Entry::Occupied(mut known) => known.get_mut().merge(found),
                Entry::Vacant(new) => _ = new.insert(found),
            }
        }
        check_column_count(&request.files[0], all.len())
    })?;
    let mut found: Vec<Found> = all
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner)
        .into_values()
        .collect();
    found.sort_by_key(|found| found.seen);
    Ok(join_alike(found))
}

/// Makes one column of `Age` in one part and `age` in another.
fn join_alike(by_key: Vec<Found>) -> Vec<Found> {
    let file = |found: &Found| found.seen.0.0;
    let mut columns: Vec<Found> = Vec::new();
    let mut positions = HashMap::<String, usize>::default();
    for mut found in by_key {
        let at = *positions
            .entry(folded_name(&found.keys[0]).collect())
            .or_insert(columns.len());
        match columns
            .get_mut(at)
            .filter(|earlier| file(earlier) != file(&found))
        {
            Some(earlier) => {
                earlier.keys.append(&mut found.keys);
                earlier.merge(found);
            }
            None => columns.push(found),
        }
    }
    columns
}

/// A value as it is in the file.
#[derive(Clone)]
enum Written<'a> {
    Null,
    Text(Cow<'a, str>),
    /// A number, `true` or `false`.
    Scalar(&'a str),
    Array(&'a str),
    Object(&'a str),
}

impl<'a> Written<'a> {
    fn new(json: &'a str) -> serde_json::Result<Self> {
        Ok(match json.as_bytes() {
            b"null" => Self::Null,
            [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => {
                Self::Text(json[1..json.len() - 1].into())
            }
            [b'"', ..] => Self::Text(serde_json::from_str::<String>(json)?.into()),
            [b'[', ..] => Self::Array(json),
            [b'{', ..] => Self::Object(json),
            _ => Self::Scalar(json),
        })
    }

    /// A folder's value, of which nothing tells whether it is a number.
    fn unquoted(value: &'a str) -> Self {
        match serde_json::from_str(value) {
            _ if value.is_empty() => Self::Null,
            Ok(Value::Number(_) | Value::Bool(_)) => Self::Scalar(value),
            _ => Self::Text(value.into()),
        }
    }

    fn text(&self) -> &str {
        match self {
            Self::Null => "",
            Self::Text(text) => text,
            Self::Scalar(json) | Self::Array(json) | Self::Object(json) => json,
        }
    }
}

/// The line's members in their written order, and then the columns from its file's folders.
fn members<'a>(
    request: &Request<'a>,
    (file, line): Place,
    text: &'a str,
) -> Result<Vec<(String, Written<'a>)>, Failure> {
    let Members(mut members) = serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        let cause = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(cause, _)| cause);
        let problem = format!(
            "{cause} at character {}; JSON Lines has one whole object on each line",
            error.column()
        );
        request.files[file].refuse_line(line, problem)
    })?;
    for (key, value) in request.folders.columns(file, &[]) {
        if members.iter().all(|(own, _)| own != key) {
            members.push((key.to_owned(), Written::unquoted(value)));
        }
    }
    Ok(members)
}

/// An object's members in their written order, which a map would lose.
struct Members<'a>(Vec<(String, Written<'a>)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, raw)) = map.next_entry::<String, &RawValue>()? {
            self.0.push((
                key,
                Written::new(raw.get()).map_err(serde::de::Error::custom)?,
            ));
        }
        Ok(self)
    }
}
