//! JSON Lines: an object on each line. One pass finds the columns and their types, and another reads them.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Mutex, PoisonError},
};

use foldhash::HashMap;
use millrace_step::Failure;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::{
    Contents, Remarks, Request,
    lines::{PlainLines, for_each_block},
    selection::{Selection, check_column_count},
};
use crate::{
    ColumnBuilder, DataType, Misfit,
    parse::Place,
    parse_timestamp,
    schema::repeated,
    store::{Chunk, LayerWriter},
};

pub(super) fn read(request: &Request<'_>, remarks: &mut Remarks) -> Result<Contents, Failure> {
    let lines = PlainLines { request, comment: None };
    let (names, found): (Vec<String>, Vec<Option<DataType>>) = survey(request, &lines)?.into_iter().unzip();
    let selection = Selection::new(&request.files[0], &names, request.options)?;
    let positions = selection.positions(&request.files[0], &names)?;
    let types = selection
        .columns
        .iter()
        .zip(&positions)
        .map(|(column, &at)| column.data_type.as_ref().or(found[at].as_ref()));
    let schema = selection.schema(types.map(|data_type| data_type.cloned().unwrap_or(DataType::F64)));
    let columns: HashMap<&str, usize> = positions.iter().map(|&at| &*names[at]).zip(0..).collect();

    let spellings = request.options.spellings(false);
    let writer = LayerWriter::new(request.blobs, schema.fields.len());
    let tally = for_each_block(request, &lines, |block, records| {
        let mut builders: Vec<_> =
            schema.fields.iter().map(|field| ColumnBuilder::new(&field.data_type, &spellings)).collect();
        for (place, line) in records.iter() {
            let mut row = vec![Value::Null; builders.len()];
            for (key, value) in parse(request, place, line)? {
                if let Some(&column) = columns.get(&*key) {
                    row[column] = value;
                }
            }
            for ((builder, value), field) in builders.iter_mut().zip(row).zip(&schema.fields) {
                builder.push_json(&value).ok_or_else(|| {
                    let misfit = Misfit::of_json(0, &value, &field.data_type);
                    request.files[place.0]
                        .refuse_line(place.1, format!("in column `{}`, {misfit}", field.name))
                })?;
            }
        }
        writer.push(block, builders.into_iter().map(|builder| Chunk::encode(builder.finish())).collect())
    })?;
    tally.report(request.files, remarks);
    Ok(Contents { schema, spellings, rows: tally.rows, written: writer.finish()? })
}

/// Every key in order of first appearance, with its type unless it is always null.
fn survey(request: &Request<'_>, lines: &PlainLines<'_>) -> Result<Vec<(String, Option<DataType>)>, Failure> {
    type Keys = BTreeMap<String, ((Place, usize), Option<DataType>)>;
    let add = |keys: &mut Keys, key, (seen, data_type): ((Place, usize), Option<DataType>)| {
        let known = keys.entry(key).or_insert((seen, None));
        *known = (known.0.min(seen), known.1.take().into_iter().chain(data_type).reduce(join));
        check_column_count(&request.files[seen.0.0], keys.len())
    };
    let spellings = request.options.spellings(false);
    let all = Mutex::new(Keys::new());
    for_each_block(request, lines, |_, records| {
        let mut keys = Keys::new();
        for (place, line) in records.iter() {
            let members = parse(request, place, line)?;
            if let Some(key) = repeated(members.iter().map(|(key, _)| &**key)) {
                return Err(
                    request.files[place.0].refuse_line(place.1, format!("the key `{key}` occurs twice"))
                );
            }
            for (at, (key, value)) in members.into_iter().enumerate() {
                let is_null = value.as_str().is_some_and(|text| spellings.is_null_text(text));
                add(&mut keys, key, ((place, at), type_of(&value).filter(|_| !is_null)))?;
            }
        }
        let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
        keys.into_iter().try_for_each(|(key, found)| add(&mut all, key, found))
    })?;
    let mut keys: Vec<_> = all.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().collect();
    keys.sort_by_key(|(_, (seen, _))| *seen);
    Ok(keys.into_iter().map(|(key, (_, data_type))| (key, data_type)).collect())
}

fn type_of(value: &Value) -> Option<DataType> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(_) => DataType::Bool,
        Value::Number(number) if number.is_i64() => DataType::Int,
        Value::Number(number) if number.is_f64() => DataType::F64,
        Value::String(text)
            if text.as_bytes().get(4) == Some(&b'-') && parse_timestamp(text, false).is_some() =>
        {
            DataType::Timestamp
        }
        Value::Array(_) => DataType::List,
        Value::Number(_) | Value::String(_) | Value::Object(_) => DataType::Text,
    })
}

fn join(a: DataType, b: DataType) -> DataType {
    match (a, b) {
        (a, b) if a == b => a,
        (DataType::Int | DataType::F64, DataType::Int | DataType::F64) => DataType::F64,
        _ => DataType::Text,
    }
}

fn parse(request: &Request<'_>, (file, line): Place, text: &str) -> Result<Vec<(String, Value)>, Failure> {
    serde_json::from_str::<Members>(text).map(|members| members.0).map_err(|error| {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let problem =
            format!("{cause} at character {}; JSON Lines has one whole object on each line", error.column());
        request.files[file].refuse_line(line, problem)
    })
}

/// An object's members in their written order, which a map would lose.
struct Members(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
