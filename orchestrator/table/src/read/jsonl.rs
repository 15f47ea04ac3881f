//! JSON Lines: an object on each line. One pass finds the columns and their types, and another reads them.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fmt,
    sync::{Mutex, PoisonError},
};

use foldhash::HashMap;
use millrace_step::Failure;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::{Value, value::RawValue};

use super::{
    Contents, Remarks, Request,
    lines::{PlainLines, for_each_block},
    selection::{Selection, check_column_count},
};
use crate::{
    ColumnBuilder, DataType, Misfit,
    parse::{Example, Place, excerpt},
    parse_timestamp,
    schema::repeated,
    store::{Chunk, LayerWriter},
};

pub(super) fn read(request: &Request<'_>, remarks: &mut Remarks) -> Result<Contents, Failure> {
    let lines = PlainLines { request, comment: None };
    let (names, found): (Vec<String>, Vec<Found>) = survey(request, &lines)?.into_iter().unzip();
    let selection = Selection::new(&request.files[0], &names, std::iter::empty(), request.options)?;
    let positions = selection.positions(&request.files[0], &names)?;
    let types = selection
        .columns
        .iter()
        .zip(&positions)
        .map(|(column, &at)| column.data_type.as_ref().or(found[at].data_type()));
    let schema = selection.schema(types.map(|data_type| data_type.cloned().unwrap_or(DataType::F64)));
    for (column, found) in selection.columns.iter().zip(positions.iter().map(|&at| &found[at])) {
        if let (None, Some(DataType::F64), Some(example)) =
            (&column.data_type, found.data_type(), &found.inexact)
        {
            remarks.warn_rounded(request.files, &column.name, example);
        }
    }
    let columns: HashMap<&str, usize> = positions.iter().map(|&at| &*names[at]).zip(0..).collect();

    let spellings = request.options.spellings(false);
    let writer = LayerWriter::new(request.blobs, schema.fields.len());
    let tally = for_each_block(request, &lines, |block, records| {
        let mut builders: Vec<_> =
            schema.fields.iter().map(|field| ColumnBuilder::new(&field.data_type, &spellings)).collect();
        for (place, line) in records.iter() {
            let mut row = vec![Value::Null; builders.len()];
            let members = parse(request, place, line)?;
            let long = long_integers(line, &members);
            for (key, value) in members {
                if let Some(&column) = columns.get(&*key) {
                    row[column] = long.get(&key).map_or(value, |&digits| digits.into());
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

/// What some of a key's values allow.
struct Found {
    /// Its first line, and its position there.
    seen: (Place, usize),
    /// `None` while it is always null. Integers of any length count as `Int`.
    widest: Option<DataType>,
    has_long_integer: bool,
    /// The first integer that a float would round.
    inexact: Option<Example>,
}

impl Found {
    fn merge(&mut self, other: Self) {
        self.seen = self.seen.min(other.seen);
        self.widest = self.widest.take().into_iter().chain(other.widest).reduce(join);
        self.has_long_integer |= other.has_long_integer;
        self.inexact = self.inexact.take().into_iter().chain(other.inexact).min();
    }

    fn data_type(&self) -> Option<&DataType> {
        match self.widest {
            Some(DataType::Int) if self.has_long_integer => Some(&DataType::Text),
            _ => self.widest.as_ref(),
        }
    }
}

/// Every key in order of first appearance.
fn survey(request: &Request<'_>, lines: &PlainLines<'_>) -> Result<Vec<(String, Found)>, Failure> {
    type Keys = BTreeMap<String, Found>;
    let add = |keys: &mut Keys, key, found: Found| {
        let ((file, _), _) = found.seen;
        match keys.entry(key) {
            Entry::Occupied(mut known) => known.get_mut().merge(found),
            Entry::Vacant(new) => _ = new.insert(found),
        }
        check_column_count(&request.files[file], keys.len())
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
            let long = long_integers(line, &members);
            for (at, (key, value)) in members.into_iter().enumerate() {
                let is_null = value.as_str().is_some_and(|text| spellings.is_null_text(text));
                let digits = long.get(&key).copied();
                let found = Found {
                    seen: (place, at),
                    widest: digits.map(|_| DataType::Int).or_else(|| type_of(&value)).filter(|_| !is_null),
                    has_long_integer: digits.is_some(),
                    inexact: inexact(&value, digits).map(|value| Example { place, value }),
                };
                add(&mut keys, key, found)?;
            }
        }
        let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
        keys.into_iter().try_for_each(|(key, found)| add(&mut all, key, found))
    })?;
    let mut keys: Vec<_> = all.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().collect();
    keys.sort_by_key(|(_, found)| found.seen);
    Ok(keys)
}

/// By key, the digits of the integers past 64 signed bits, which the parser may have rounded.
fn long_integers<'a>(line: &'a str, members: &[(String, Value)]) -> BTreeMap<String, &'a str> {
    let is_huge =
        |value: &Value| !value.is_i64() && value.as_f64().is_some_and(|n| n.abs() >= i64::MAX as f64);
    if !members.iter().any(|(_, value)| is_huge(value)) {
        return BTreeMap::new();
    }
    let written: BTreeMap<String, &RawValue> = serde_json::from_str(line).unwrap_or_default();
    let is_long = |text: &str| {
        text.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit()) && text.parse::<i64>().is_err()
    };
    written.into_iter().map(|(key, raw)| (key, raw.get())).filter(|(_, text)| is_long(text)).collect()
}

/// The value as written, if it is an integer that a float would round.
fn inexact(value: &Value, long_digits: Option<&str>) -> Option<String> {
    match long_digits {
        Some(digits) => (format!("{:.0}", value.as_f64()?) != digits).then(|| excerpt(digits)),
        None => value.as_i64().filter(|&n| n as f64 as i128 != i128::from(n)).map(|n| n.to_string()),
    }
}

fn type_of(value: &Value) -> Option<DataType> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(_) => DataType::Bool,
        Value::Number(number) if number.is_i64() => DataType::Int,
        Value::Number(_) => DataType::F64,
        Value::String(text)
            if text.as_bytes().get(4) == Some(&b'-') && parse_timestamp(text, false).is_some() =>
        {
            DataType::Timestamp
        }
        Value::Array(_) => DataType::List,
        Value::String(_) | Value::Object(_) => DataType::Text,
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
