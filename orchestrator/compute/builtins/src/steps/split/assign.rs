//! Gives each row its part and its fold, by whichever method the options name.

use millrace_contract::Failure;
use millrace_table::{Basis, Folds, Identities, Part, Table};

use super::{
    forward,
    options::{HELD_BACK_FROM_FOLDS, Method, Options},
    random::{self, Lottery},
    rules,
};
use crate::folds::basis_keys;

pub(super) struct Assignment {
    /// Rows that are in a fold are training rows.
    pub parts: Vec<Part>,
    pub folds: Option<Folds>,
    /// With each row's key in it.
    pub basis: Option<(Basis, Vec<i64>)>,
}

impl Assignment {
    /// With `holds_back`, some rows become test rows although the options name none.
    pub(super) fn new(
        table: &Table,
        identities: &Identities,
        options: &Options,
        method: &Method<'_>,
        holds_back: bool,
    ) -> Result<Self, Failure> {
        let mut basis = None;
        if let Some(column) = basis_of(table, options, method) {
            let keys = basis_keys(table, &column)?;
            basis = Some((column, keys));
        }
        let keys = basis.as_ref().map(|(_, keys)| &keys[..]);
        let mut folds = None;
        let mut parts;
        match *method {
            Method::Columns { valid, test } => parts = rules::by_columns(table, valid, test)?,
            Method::Every { valid, test } => parts = rules::by_index(table, valid, test),
            Method::Time { time, test } => parts = rules::by_time(table, time, test)?,
            Method::Fraction { valid, test } => {
                let lottery = Lottery::new(table, identities, options, keys)?;
                parts = if holds_back {
                    lottery.parts(valid / 2.0, valid / 2.0)?
                } else {
                    lottery.parts(valid, test)?
                };
            }
            Method::Folds {
                count,
                test,
                marker,
            } => {
                let lottery = Lottery::new(table, identities, options, keys)?;
                parts = match marker {
                    Some(_) => rules::by_columns(table, None, marker)?,
                    None if holds_back => lottery.parts(0.0, 1.0 / HELD_BACK_FROM_FOLDS as f64)?,
                    None => lottery.parts(0.0, test)?,
                };
                folds = Some(lottery.folds(&parts, count)?);
            }
            Method::Forward { count, time, test } => {
                let times = keys.expect("the time is the basis");
                parts = rules::by_time(table, time, test)?;
                if holds_back {
                    forward::hold_back_latest(&mut parts, times);
                }
                folds = Some(forward::folds(&parts, times, time, count));
                for part in parts.iter_mut().filter(|part| **part == Part::Valid) {
                    *part = Part::Train;
                }
            }
        }
        if holds_back && folds.is_none() && !method.is_random() {
            random::hold_back_half(&mut parts, &identities.units(None))?;
        }
        Ok(Self {
            parts,
            folds,
            basis,
        })
    }

    pub(super) fn require_rows_everywhere(
        &self,
        method: &Method<'_>,
        holds_back: bool,
    ) -> Result<(), Failure> {
        let rows = self.parts.len();
        let advice = method.advice();
        if let (Some(folds), Some(wanted)) = (&self.folds, method.folds()) {
            if folds.count < wanted {
                let filled = folds.count;
                return Err(Failure::bad_input(format!(
                    "the {rows} rows fill only {filled} of the {wanted} folds; {advice}"
                )));
            }
            if folds.forward && !folds.of_rows.contains(&Folds::BEFORE) {
                return Err(Failure::bad_input(format!(
                    "none of the {rows} rows is before `time.from`, so the first fold has nothing \
                     to learn from"
                )));
            }
        }
        for (part, name, is_wanted) in [
            (Part::Train, "training", true),
            (Part::Valid, "validation", method.has_validation()),
            (Part::Test, "test", method.has_test() || holds_back),
        ] {
            if is_wanted && !self.parts.contains(&part) {
                return Err(Failure::bad_input(format!(
                    "the split leaves none of the {rows} rows for {name}, so it has no {name} \
                     rows; {advice}"
                )));
            }
        }
        Ok(())
    }
}

/// A random split that names no `group` goes by the table's own.
fn basis_of(table: &Table, options: &Options, method: &Method<'_>) -> Option<Basis> {
    if let Some(time) = method.time() {
        return Some(Basis::Time(time.column.clone()));
    }
    let own = table.schema().roles.group.as_ref();
    let group = options.group.as_ref().or(own)?;
    method.is_random().then(|| Basis::Group(group.clone()))
}
