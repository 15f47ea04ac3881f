//! Labels as the numbers that trainers and metrics work with.

use std::{collections::BTreeSet, ops::Range};

use millrace_step::Failure;
use millrace_table::{Column, DataType, Part, Scalar, Table, Values};
use rayon::prelude::*;

/// The target of a row whose label is not among the classes.
pub(crate) const UNKNOWN_CLASS: f64 = -1.0;

const MAX_CLASSES: usize = 10_000;

/// The table's label column.
pub(crate) fn column(table: &Table) -> Result<usize, Failure> {
    table.schema().label().ok_or_else(|| {
        Failure::bad_input(
            "this step needs a label, but its table has none; name it with the `label` option of `read`",
        )
    })
}

/// The distinct labels of the training rows, sorted.
pub(crate) fn classes(table: &Table) -> Result<Vec<Scalar>, Failure> {
    merge_classes(table, classes_of(table, 0..table.blocks())?)
}

/// The distinct labels of the training rows in some blocks, for [`merge_classes`].
pub(crate) fn classes_of(table: &Table, blocks: Range<usize>) -> Result<BTreeSet<Scalar>, Failure> {
    let label = column(table)?;
    let field = &table.schema().fields[label];
    if matches!(field.data_type, DataType::List | DataType::Vector { .. }) {
        return refuse(table, &format!("is a {}, but a label is one value", field.data_type));
    }
    let of_block = |block| {
        let (labels, mut found) = (table.read_column(block, label)?, BTreeSet::new());
        found.extend(
            Part::Train.rows(&table.parts(block)?).into_iter().filter_map(|row| labels.scalar(row as usize)),
        );
        Ok(found)
    };
    blocks.into_par_iter().map(of_block).try_reduce(BTreeSet::new, |all, more| add_classes(table, all, more))
}

/// The sorted classes of a table, from the labels that were `found` in its blocks.
pub(crate) fn merge_classes(
    table: &Table,
    found: impl IntoIterator<Item = Scalar>,
) -> Result<Vec<Scalar>, Failure> {
    let classes = add_classes(table, BTreeSet::new(), found)?;
    if classes.is_empty() {
        return refuse(table, "is null in every training row");
    }
    Ok(classes.into_iter().collect())
}

fn add_classes(
    table: &Table,
    mut all: BTreeSet<Scalar>,
    more: impl IntoIterator<Item = Scalar>,
) -> Result<BTreeSet<Scalar>, Failure> {
    all.extend(more);
    if all.len() > MAX_CLASSES {
        return refuse(
            table,
            &format!("has over {MAX_CLASSES} classes; is it a value, for `objective: regression`?"),
        );
    }
    Ok(all)
}

fn refuse<T>(table: &Table, problem: &str) -> Result<T, Failure> {
    Err(Failure::bad_input(format!("label `{}` {problem}", table.schema().fields[column(table)?].name)))
}

/// Each row's value, or with `classes` the index of its class. A null is NaN.
pub(crate) fn targets(labels: &Column, classes: Option<&[Scalar]>) -> Result<Vec<f64>, Failure> {
    let Some(classes) = classes else {
        return labels.to_f64().ok_or_else(|| {
            let example = (0..labels.len())
                .find_map(|row| labels.text(row).filter(|text| text.parse::<f64>().is_err()));
            let example = example.map(|text| format!(" (such as `{text}`)")).unwrap_or_default();
            Failure::bad_input(format!("the label must be a number here, but it holds text{example}"))
        });
    };
    let sorted = classes.is_sorted();
    let index = |label: Scalar| {
        let exact = if sorted {
            classes.binary_search(&label).ok()
        } else {
            classes.iter().position(|class| *class == label)
        };
        // The same class may have been read as text in one file and as a number in another.
        let differs_in_kind =
            classes.first().is_some_and(|class| class.as_number().is_some() != label.as_number().is_some());
        let spelt_alike =
            || classes.iter().position(|class| differs_in_kind && class.to_string() == label.to_string());
        exact.or_else(spelt_alike).map_or(UNKNOWN_CLASS, |index| index as f64)
    };
    let rows = 0..labels.len();
    Ok(match &labels.values {
        Values::Dictionary { codes, levels } => {
            let indexes: Vec<f64> =
                levels.iter().map(|level| index(Scalar::Text(level.to_owned()))).collect();
            rows.map(|row| if labels.is_valid(row) { indexes[codes[row] as usize] } else { f64::NAN })
                .collect()
        }
        _ => rows.map(|row| labels.scalar(row).map_or(f64::NAN, index)).collect(),
    })
}
