//! Finds the columns that the lists of categories at the end of LightGBM's file belong to.
//!
//! There is a list for each pandas categorical, in the frame's order, but none names its column.
//! They need not be the model's categorical features: an ordered categorical is split as a number,
//! and a column of integers may have been declared categorical.

use std::collections::BTreeSet;

use millrace_table::{Scalar, find_name};

use super::{columns::Column, tree::shown};

/// `infos` are the header's `feature_infos`, and `given` the columns that the user has named.
pub(super) fn name_categories(
    columns: &mut [Column],
    infos: &[&str],
    trailer: &str,
    given: &[String],
) -> Result<(), String> {
    if infos.len() != columns.len() {
        return Err("`feature_infos` does not match `feature_names`".to_owned());
    }
    let lists = lists(trailer)?;
    let needs = Vec::from_iter(infos.iter().map(|info| categories_needed(info)));
    let fits = |column: usize, list: &Vec<Scalar>| needs[column].is_some_and(|it| it <= list.len());
    let owners = if given.is_empty() {
        find_owners(&lists, &declared(infos, trailer), columns.len(), &fits).ok_or(
            "it does not say which columns its pandas categories belong to; name every column \
             that was a categorical with `categories`",
        )?
    } else {
        positions(given, columns)?
    };
    if owners.len() != lists.len() {
        return Err(format!(
            "it has the categories of {} columns, but `categories` names {}",
            lists.len(),
            owners.len()
        ));
    }
    for (owner, list) in owners.into_iter().zip(&lists) {
        if !fits(owner, list) {
            let name = shown(&columns[owner].name);
            return Err(format!(
                "column `{name}` had values that are not codes of its categories"
            ));
        }
        columns[owner].name_categories(list);
    }
    Ok(())
}

fn lists(trailer: &str) -> Result<Vec<Vec<Scalar>>, String> {
    let Some((_, json)) = trailer.rsplit_once("\npandas_categorical:") else {
        return Ok(Vec::new());
    };
    match serde_json::from_str::<Option<_>>(json) {
        Ok(lists) => Ok(lists.unwrap_or_default()),
        Err(_) => Err("its `pandas_categorical` cannot be read; import it with `codes`".to_owned()),
    }
}

/// The columns for the lists, if there is only one plain choice.
fn find_owners(
    lists: &[Vec<Scalar>],
    declared: &BTreeSet<usize>,
    columns: usize,
    fits: &impl Fn(usize, &Vec<Scalar>) -> bool,
) -> Option<Vec<usize>> {
    let mut candidates = Vec::from_iter(declared.iter().copied());
    if lists.len() > candidates.len() {
        candidates = (0..columns).collect();
    }
    // Every way to place the lists in order lies between the earliest and the latest.
    let earliest = place(lists.iter(), candidates.iter().copied(), fits)?;
    let mut latest = place(lists.iter().rev(), candidates.into_iter().rev(), fits)?;
    latest.reverse();
    (earliest == latest).then_some(earliest)
}

/// Gives each list the next of the `candidates` that it fits.
fn place<'a>(
    lists: impl Iterator<Item = &'a Vec<Scalar>>,
    mut candidates: impl Iterator<Item = usize>,
    fits: &impl Fn(usize, &Vec<Scalar>) -> bool,
) -> Option<Vec<usize>> {
    lists
        .map(|list| candidates.find(|&column| fits(column, list)))
        .collect()
}

/// The model's categorical features. Only the parameters tell of one that training never split.
fn declared(infos: &[&str], trailer: &str) -> BTreeSet<usize> {
    let listed = trailer.lines().find_map(|line| {
        let value = line.strip_prefix("[categorical_feature: ")?;
        value.strip_suffix(']')
    });
    let listed = listed.unwrap_or_default().split(',');
    let mut declared: BTreeSet<usize> = listed.filter_map(|at| at.parse().ok()).collect();
    declared.retain(|&column| column < infos.len());
    let has_codes = |column: &usize| infos[*column] != "none" && !infos[*column].starts_with('[');
    declared.extend((0..infos.len()).filter(has_codes));
    declared
}

/// How many categories a feature needs for its training values to be their codes, if they can be.
///
/// Its `info` is `none`, a range such as `[0:4]`, or codes such as `-1:2:0`, where -1 is for nulls.
fn categories_needed(info: &str) -> Option<usize> {
    if info == "none" {
        return Some(0);
    }
    let is_range = info.starts_with('[');
    let mut needed = 0;
    for value in info.trim_matches(['[', ']']).split(':') {
        if is_range || value != "-1" {
            needed = needed.max(value.parse::<u32>().ok()? as usize + 1);
        }
    }
    Some(needed)
}

/// In the model's order.
fn positions(names: &[String], columns: &[Column]) -> Result<Vec<usize>, String> {
    let mut positions = BTreeSet::new();
    for name in names {
        let found = find_name(name, columns.iter().map(|column| &*column.name));
        positions.insert(found.ok_or(format!("`categories` names `{name}`, which it lacks"))?);
    }
    Ok(positions.into_iter().collect())
}
