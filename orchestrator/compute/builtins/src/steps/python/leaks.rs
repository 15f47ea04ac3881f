//! Finds the features that a function computes from held-out labels, by calling it again with those
//! labels shuffled. A sound feature stays as it was.

use foldhash::HashMap;
use millrace_contract::{Failure, FailureKind};
use millrace_table::{Table, print_rows};

use super::{
    call::{Call, Labels},
    result,
};

/// Those of the `suspects` in `made` that leak. Any that cannot be checked get a warning.
pub(super) fn find(
    call: &Call<'_>,
    made: &Table,
    suspects: Vec<String>,
    warnings: &mut Vec<String>,
) -> Result<Vec<String>, Failure> {
    if suspects.is_empty() {
        return Ok(suspects);
    }
    let subject = &call.subject;
    let mut unchecked = |names: &[String], why: &str| {
        warnings.push(format!(
            "{subject} sees the label, and `{}` could not be checked for a leak: {why}",
            names.join("`, `")
        ));
    };
    call.job.info(format!(
        "{subject} sees the label, so it is called again with held-out labels shuffled, to look \
         for a leak"
    ));
    let mut moved = match differing(call, made, &suspects, Labels::Shuffled) {
        Err(failure) if failure.kind != FailureKind::Corrupt => {
            unchecked(&suspects, &format!("with shuffled labels, {failure}"));
            return Ok(Vec::new());
        }
        moved => moved?,
    };
    if moved.is_empty() {
        return Ok(moved);
    }
    call.job
        .info("features have changed, so it is called once more with the true labels");
    let unsteady = differing(call, made, &suspects, Labels::True)?;
    if !unsteady.is_empty() {
        unchecked(&unsteady, "the values differ from call to call");
    }
    moved.retain(|name| !unsteady.contains(name));
    Ok(moved)
}

/// The `suspects` to which another call gives other values than `made` has.
fn differing(
    call: &Call<'_>,
    made: &Table,
    suspects: &[String],
    labels: Labels,
) -> Result<Vec<String>, Failure> {
    let Some(frame) = call.make(labels)?.frame else {
        return Ok(suspects.to_vec());
    };
    let again = result::store(call, frame)?;
    let schema = made.schema();
    let is_key = |name: &&str| {
        (schema.roles.of(name).is_none() || schema.roles.is_key(name))
            && !suspects.iter().any(|suspect| suspect == name)
            && again.schema().position(name).is_some()
    };
    let keys = Vec::from_iter(schema.names().filter(is_key));
    let keys = [prints(made, &keys)?, prints(&again, &keys)?];
    let mut found = Vec::new();
    for name in suspects {
        let values = [prints(made, &[name])?, prints(&again, &[name])?];
        if values_differ(&keys, &values) {
            found.push(name.clone());
        }
    }
    Ok(found)
}

/// A column that the table lacks counts as null.
fn prints(table: &Table, names: &[&str]) -> Result<Vec<u64>, Failure> {
    let columns = names
        .iter()
        .filter_map(|name| table.schema().position(name));
    print_rows(table, &Vec::from_iter(columns))
}

/// The function may sort, drop or repeat rows by their labels, so they are matched by their keys.
fn values_differ(keys: &[Vec<u64>; 2], values: &[Vec<u64>; 2]) -> bool {
    if keys[0] == keys[1] {
        return values[0] != values[1];
    }
    // For each key, how many rows have it and the sum of their values, in each table.
    let mut groups = HashMap::<u64, [(u64, u64); 2]>::default();
    for side in 0..2 {
        for (&key, &value) in keys[side].iter().zip(&values[side]) {
            let (rows, sum) = &mut groups.entry(key).or_default()[side];
            *rows += 1;
            *sum = sum.wrapping_add(value);
        }
    }
    let mut groups = groups.values();
    groups.any(|[first, second]| first.0 == second.0 && first.1 != second.1)
}
