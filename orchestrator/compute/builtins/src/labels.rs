//! Labels as the numbers that trainers and metrics work with.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range};

use millrace_contract::Failure;
use millrace_table::{Column, DataType, Part, Scalar, Table, Values};
use rayon::prelude::*;

/// The target of a row whose label is not among the classes.
pub(crate) const UNKNOWN_CLASS: f64 = -1.0;

const MAX_CLASSES: usize = 10_000;

/// More one-letter classes than this are an alphabet, and not answers or grades.
const FEW_LETTERS: usize = 6;

/// Rows by label.
pub(crate) type Counts = BTreeMap<Scalar, u64>;

/// The table's label column.
pub(crate) fn column(table: &Table) -> Result<usize, Failure> {
    table.schema().label().ok_or_else(|| {
        Failure::bad_input(
            "this step needs a label, but its table has none; name it with the `label` option of `read`",
        )
    })
}

/// The rows of a block that are learnt from. One of weight 0 is as if absent.
pub(crate) fn training_rows(table: &Table, block: usize) -> Result<Vec<u32>, Failure> {
    let mut rows = Part::Train.rows(&table.parts(block)?);
    if let Some(column) = table.schema().weight() {
        let weights = table.read_column(block, column)?;
        rows.retain(|&row| weights.number(row as usize) != Some(0.0));
    }
    Ok(rows)
}

/// The classes of the training rows, sorted.
pub(crate) fn classes(table: &Table) -> Result<Vec<Scalar>, Failure> {
    Ok(counted_classes(table)?
        .into_iter()
        .map(|(class, _)| class)
        .collect())
}

/// The same, each with its number of rows.
pub(crate) fn counted_classes(table: &Table) -> Result<Vec<(Scalar, u64)>, Failure> {
    merge_classes(table, count(table, 0..table.blocks())?)
}

/// How many training rows in some blocks have each label, for [`merge_classes`].
pub(crate) fn count(table: &Table, blocks: Range<usize>) -> Result<Counts, Failure> {
    let label = column(table)?;
    let field = &table.schema().fields[label];
    if matches!(field.data_type, DataType::List | DataType::Vector { .. }) {
        return refuse(
            table,
            &format!("is a {}, but a label is one value", field.data_type),
        );
    }
    let of_block = |block| {
        let labels = table.read_column(block, label)?;
        let found = training_rows(table, block)?
            .into_iter()
            .filter_map(|row| labels.scalar(row as usize));
        add_counts(table, Counts::new(), found.map(|label| (label, 1)))
    };
    blocks
        .into_par_iter()
        .map(of_block)
        .try_reduce(Counts::new, |all, more| add_counts(table, all, more))
}

/// The sorted classes of a table, from the labels that were `found` in its blocks. Labels that differ only in
/// letter case or outer spaces are one class, under its commonest spelling.
pub(crate) fn merge_classes(
    table: &Table,
    found: impl IntoIterator<Item = (Scalar, u64)>,
) -> Result<Vec<(Scalar, u64)>, Failure> {
    let labels = add_counts(table, Counts::new(), found)?;
    if labels.is_empty() {
        return refuse(table, "is null in every training row");
    }
    let mut spellings = BTreeMap::<String, Vec<(&Scalar, u64)>>::new();
    labels.iter().for_each(|(label, rows)| {
        spellings
            .entry(folded(label))
            .or_default()
            .push((label, *rows))
    });
    // Case is meant where nothing else differs, as in genotypes, and in a whole alphabet.
    let is_alphabet =
        spellings.len() > FEW_LETTERS && spellings.keys().all(|name| name.chars().count() == 1);
    if spellings.len() == labels.len() || spellings.len() == 1 || is_alphabet {
        return Ok(labels.into_iter().collect());
    }
    let merge = |alike: Vec<(&Scalar, u64)>| {
        let (commonest, _) = alike.iter().min_by_key(|(_, rows)| Reverse(*rows))?;
        Some((
            Scalar::clone(commonest),
            alike.iter().map(|(_, rows)| rows).sum(),
        ))
    };
    Ok(spellings.into_values().filter_map(merge).collect())
}

/// The first few classes, for a message.
pub(crate) fn list(classes: &[Scalar]) -> String {
    let shown = classes.iter().take(6).map(|class| format!("`{class}`"));
    shown
        .chain((classes.len() > 6).then(|| "…".to_owned()))
        .collect::<Vec<_>>()
        .join(", ")
}

fn add_counts(
    table: &Table,
    mut all: Counts,
    more: impl IntoIterator<Item = (Scalar, u64)>,
) -> Result<Counts, Failure> {
    more.into_iter()
        .for_each(|(label, rows)| *all.entry(label).or_default() += rows);
    if all.len() > MAX_CLASSES {
        return refuse(
            table,
            &format!("has over {MAX_CLASSES} classes; is it a value, for `objective: regression`?"),
        );
    }
    Ok(all)
}

/// What the spellings of one class have in common, also where it is text in one file and a number in another.
fn folded(label: &Scalar) -> String {
    label.to_string().trim().to_lowercase()
}

/// Finds the class that a label means.
pub(crate) struct ClassIndex<'a> {
    exact: BTreeMap<&'a Scalar, usize>,
    /// `None` where several classes differ only in their spelling.
    by_spelling: BTreeMap<String, Option<usize>>,
}

impl<'a> ClassIndex<'a> {
    pub(crate) fn new(classes: &'a [Scalar]) -> Self {
        let mut by_spelling = BTreeMap::new();
        for (index, class) in classes.iter().enumerate() {
            by_spelling
                .entry(folded(class))
                .and_modify(|found| *found = None)
                .or_insert(Some(index));
        }
        Self {
            exact: classes.iter().zip(0..).collect(),
            by_spelling,
        }
    }

    pub(crate) fn find(&self, label: &Scalar) -> Option<usize> {
        let as_number = || {
            self.exact
                .get(&Scalar::Float(folded(label).parse().ok()?))
                .copied()
        };
        self.exact
            .get(label)
            .copied()
            .or_else(|| *self.by_spelling.get(&folded(label))?)
            .or_else(as_number)
    }
}

fn refuse<T>(table: &Table, problem: &str) -> Result<T, Failure> {
    Err(Failure::bad_input(format!(
        "label `{}` {problem}",
        table.schema().fields[column(table)?].name
    )))
}

/// Each row's value, or with `classes` the index of its class. A null is NaN.
pub(crate) fn targets(labels: &Column, classes: Option<&[Scalar]>) -> Result<Vec<f64>, Failure> {
    let Some(classes) = classes else {
        return labels.to_f64().ok_or_else(|| {
            let example = (0..labels.len())
                .find_map(|row| labels.text(row).filter(|text| text.parse::<f64>().is_err()));
            let example = example
                .map(|text| format!(" (such as `{text}`)"))
                .unwrap_or_default();
            Failure::bad_input(format!(
                "the label must be a number here, but it holds text{example}"
            ))
        });
    };
    let classes = ClassIndex::new(classes);
    let index = |label: Scalar| {
        classes
            .find(&label)
            .map_or(UNKNOWN_CLASS, |index| index as f64)
    };
    let rows = 0..labels.len();
    Ok(match &labels.values {
        Values::Dictionary { codes, levels } => {
            let indexes: Vec<f64> = levels
                .iter()
                .map(|level| index(Scalar::Text(level.to_owned())))
                .collect();
            rows.map(|row| {
                if labels.is_valid(row) {
                    indexes[codes[row] as usize]
                } else {
                    f64::NAN
                }
            })
            .collect()
        }
        _ => rows
            .map(|row| labels.scalar(row).map_or(f64::NAN, index))
            .collect(),
    })
}
