//! The first pass over JSON Lines, which finds the columns and what their values allow.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Mutex,
};

use foldhash::HashMap;
use millrace_contract::Failure;
use millrace_table::{DataType, folded_name, repeated};

use super::members::{Written, members};
use crate::{
    locks::{into_inner, lock},
    parse::{Evidence, Kind, Place, Use},
    read::{PlainLines, Records, Request, Selection, check_column_count, for_each_block},
};

/// Every column in order of first appearance.
pub(super) fn survey(request: &Request<'_>, lines: &PlainLines<'_>) -> Result<Vec<Found>, Failure> {
    let all = Mutex::new(BTreeMap::<String, Found>::new());
    for_each_block(request, lines, |_, records| {
        let in_block = survey_block(request, &records)?;
        let mut all = lock(&all);
        for (key, found) in in_block {
            match all.entry(key) {
                Entry::Occupied(mut known) => known.get_mut().merge(found),
                Entry::Vacant(new) => _ = new.insert(found),
            }
        }
        check_column_count(&request.files[0], all.len())
    })?;
    let mut found: Vec<Found> = into_inner(all).into_values().collect();
    found.sort_by_key(|found| found.first_seen);
    Ok(join_alike(found))
}

fn survey_block(
    request: &Request<'_>,
    records: &Records,
) -> Result<HashMap<String, Found>, Failure> {
    let spellings = request.options.spellings(false);
    let mut by_key = HashMap::<String, Found>::default();
    for (place, line) in records.iter() {
        let members = members(request, place, line)?;
        if let Some(key) = repeated(members.iter().map(|(key, _)| &**key)) {
            return Err(request.refuse(place, format!("the key `{key}` occurs twice")));
        }
        for (at, (key, value)) in members.into_iter().enumerate() {
            let found = by_key.entry(key).or_insert_with_key(|key| Found {
                keys: vec![key.clone()],
                first_seen: (place, at),
                ..Found::default()
            });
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
        check_column_count(&request.files[place.file], by_key.len())?;
    }
    Ok(by_key)
}

/// Makes one column of `Age` in one part and `age` in another.
fn join_alike(by_key: Vec<Found>) -> Vec<Found> {
    let mut columns: Vec<Found> = Vec::new();
    let mut positions = HashMap::<String, usize>::default();
    for mut found in by_key {
        let name = folded_name(&found.keys[0]).collect();
        let at = *positions.entry(name).or_insert(columns.len());
        match columns.get_mut(at) {
            Some(earlier) if earlier.first_seen.0.file != found.first_seen.0.file => {
                earlier.keys.append(&mut found.keys);
                earlier.merge(found);
            }
            _ => columns.push(found),
        }
    }
    columns
}

/// What some of a column's values allow.
#[derive(Default)]
pub(super) struct Found {
    /// More than one where parts spell the key differently.
    pub keys: Vec<String>,
    pub evidence: Evidence,
    /// Its first line, and its position there.
    first_seen: (Place, usize),
    has_texts: bool,
    has_scalars: bool,
    has_arrays: bool,
    has_objects: bool,
}

impl Found {
    fn merge(&mut self, other: Self) {
        self.first_seen = self.first_seen.min(other.first_seen);
        self.evidence.merge(other.evidence);
        self.has_texts |= other.has_texts;
        self.has_scalars |= other.has_scalars;
        self.has_arrays |= other.has_arrays;
        self.has_objects |= other.has_objects;
    }

    /// The type that JSON's own types decide. Otherwise the values are judged as a CSV file's are.
    pub(super) fn data_type(
        &self,
        request: &Request<'_>,
        selection: &Selection,
        column: usize,
        quotes_say_nothing: bool,
    ) -> Result<Option<DataType>, Failure> {
        if self.has_objects || self.has_arrays && (self.has_texts || self.has_scalars) {
            return Ok(Some(DataType::Text));
        } else if self.has_arrays {
            return Ok(Some(DataType::List));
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
                let problem = format!(
                    "column `{name}` has digits in quotes, which could be numbers or codes; \
                     make it `int` or `string` with `types`"
                );
                Err(request.refuse(self.first_seen.0, problem))
            }
            Ok(Kind::Number | Kind::Boolean) => Ok(Some(DataType::Text)),
            Ok(Kind::Date | Kind::Text) | Err(_) => Ok(None),
        }
    }

    pub(super) fn is_of_quoted_amounts(&self) -> bool {
        let numbers = &self.evidence.numbers;
        self.is_all_quoted()
            && matches!(self.evidence.kind(Use::LabelOrWeight), Ok(Kind::Number))
            && numbers.count > 0
            && (numbers.has_fractions() || numbers.unit().is_ok_and(|unit| unit.is_some()))
    }

    fn is_all_quoted(&self) -> bool {
        self.has_texts && !self.has_scalars
    }
}
