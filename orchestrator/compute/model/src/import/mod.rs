//! LightGBM's and XGBoost's models as our own trees.
//!
//! `lightgbm` and `xgboost` each read a file into a `Source`, whose splits still test the numbers
//! that the library would be given. `columns` then restates each split for a raw column. Whatever
//! would predict differently is refused.

mod columns;
mod decision;
mod lightgbm;
mod options;
mod pandas;
mod source;
#[cfg(test)]
mod tests;
mod tree;
mod xgboost;

use std::{fs::File, io::Read, path::Path};

use millrace_contract::{Blobs, Failure};
use millrace_learn::{self as learn, Objective, ObjectiveName, gbdt::Forest};
use millrace_table::{Scalar, Schema, Spellings, repeated};

pub use self::options::Options;
use self::{columns::Column, source::Source};
use crate::{
    history::History,
    model::{Model, Origin},
    predictor::Predictor,
};

const MAX_BYTES: u64 = 1 << 30;

/// What [`read`] gives.
pub struct Imported {
    /// Its trees are in the store. Its root is not, until it is saved.
    pub model: Model,
    /// What was found, for the user to check.
    pub notes: Vec<String>,
}

/// As [`read`], from a file of at most 1 GiB. Errors call it `name`.
pub fn open(
    name: &str,
    path: &Path,
    options: &Options,
    blobs: &dyn Blobs,
) -> Result<Imported, Failure> {
    let bytes = read_file(path).map_err(Failure::bad_input);
    let imported = bytes.and_then(|bytes| read(&bytes, options, blobs));
    imported.map_err(|failure| Failure {
        message: format!("cannot import {name}: {failure}"),
        ..failure
    })
}

/// Takes what `save_model` wrote, and tells the library by the content.
pub fn read(bytes: &[u8], options: &Options, blobs: &dyn Blobs) -> Result<Imported, Failure> {
    let source = parse(bytes, options).map_err(Failure::bad_input)?;
    let classes = classes(&source, &options.classes).map_err(Failure::bad_input)?;
    let notes = notes(&source, classes.as_deref());
    let fields = Vec::from_iter(source.columns.iter().map(Column::field));
    let origin = source.origin.clone();
    let trees = restate(source).map_err(Failure::bad_input)?;
    let state = blobs.put(&serde_json::to_vec(&trees).expect("a model is plain data"))?;
    let model = Model {
        input: Schema::new(fields.clone()),
        // They are not known, so no share of nulls is to pass for a rise.
        null_shares: vec![1.0; fields.len()],
        spellings: Spellings {
            numpy_floats: true,
            ..Spellings::default()
        },
        recipe: Vec::new(),
        features: fields,
        objective: match trees.objective() {
            Objective::Binary => ObjectiveName::Binary,
            Objective::Multiclass { .. } => ObjectiveName::Multiclass,
            Objective::Lambdarank => ObjectiveName::Lambdarank,
            _ => ObjectiveName::Regression,
        },
        classes,
        predictor: Predictor::Trees { state },
        threshold: None,
        commands: Vec::new(),
        imported: Some(origin),
        trained_by: None,
        cross_validation: None,
        unread: Default::default(),
        history: History::unknown(),
    };
    Ok(Imported { model, notes })
}

fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    let too_large = || format!("it is larger than the limit of {} GiB", MAX_BYTES >> 30);
    let file = File::open(path).map_err(|error| error.to_string())?;
    if file.metadata().is_ok_and(|about| about.len() > MAX_BYTES) {
        return Err(too_large());
    }
    // A pipe has no length to check.
    let mut bytes = Vec::new();
    let read = file.take(MAX_BYTES + 1).read_to_end(&mut bytes);
    if read.map_err(|error| error.to_string())? as u64 > MAX_BYTES {
        return Err(too_large());
    }
    Ok(bytes)
}

fn parse(bytes: &[u8], options: &Options) -> Result<Source, String> {
    match bytes.trim_ascii_start() {
        [b'{', b'L', ..] => {
            Err("it is in XGBoost's binary format; save it under a name that ends in .json".into())
        }
        [b'{', ..] => xgboost::parse(bytes, options),
        [b't', b'r', b'e', b'e', b'\r' | b'\n', ..] => lightgbm::parse(bytes, options),
        _ => Err(
            "it is neither LightGBM's text nor XGBoost's JSON; write it with `save_model`".into(),
        ),
    }
}

fn restate(source: Source) -> Result<learn::Model, String> {
    let forest = Forest {
        trees: columns::restate(source.trees, &source.columns)?,
        base: source.base,
        single_precision: source.single_precision,
    };
    let inputs = source.columns.iter().map(Column::input).collect();
    learn::Model::new(source.objective, inputs, learn::Predictor::Trees(forest))
        .map_err(|error| error.to_string())
}

/// Names that are all whole numbers, or all `true` and `false`, become such values.
fn classes(source: &Source, given: &[String]) -> Result<Option<Vec<Scalar>>, String> {
    let count = source.objective.classes().unwrap_or(0);
    if given.is_empty() {
        return Ok((count > 0).then(|| (0..count as i64).map(Scalar::Int).collect()));
    }
    if given.len() != count {
        let given = given.len();
        return Err(format!(
            "it has {count} classes, but `classes` names {given}"
        ));
    }
    if let Some(name) = repeated(given.iter().map(String::as_str)) {
        return Err(format!("`classes` names `{name}` twice"));
    }
    let typed = |parse: fn(&str) -> Option<Scalar>| {
        let exact = |name: &String| parse(name).filter(|class| class.to_string() == *name);
        given.iter().map(exact).collect::<Option<Vec<_>>>()
    };
    Ok(typed(|name| name.parse().ok().map(Scalar::Int))
        .or_else(|| typed(|name| name.parse().ok().map(Scalar::Bool)))
        .or_else(|| Some(given.iter().cloned().map(Scalar::Text).collect())))
}

fn notes(source: &Source, classes: Option<&[Scalar]>) -> Vec<String> {
    let Origin { library, objective } = &source.origin;
    let trees = source.trees.len();
    let names = source.columns.iter().map(|column| column.name.clone());
    let mut notes = vec![
        format!("{library}'s `{objective}`, with {trees} trees"),
        format!("columns: {}", listed(names)),
    ];
    let named = source.columns.iter().filter(|it| it.has_categories());
    if named.clone().next().is_some() {
        let names = named.map(|column| column.name.clone());
        notes.push(format!("categories by name: {}", listed(names)));
    }
    if let Some(classes) = classes {
        let names = classes.iter().map(Scalar::to_string);
        notes.push(format!("classes: {}", listed(names)));
    }
    notes.extend(source.note.clone());
    notes
}

fn listed(mut names: impl Iterator<Item = String>) -> String {
    const LISTED: usize = 12;
    let first = Vec::from_iter(names.by_ref().take(LISTED)).join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
