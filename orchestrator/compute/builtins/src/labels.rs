//! Labels and weights, as the numbers that trainers and metrics work with.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range};

use arrow_array::Array;
use millrace_contract::Failure;
use millrace_table::{BLOCK_ROWS, DataType, Part, Scalar, Table, arrays};
use rayon::prelude::*;

/// The target of a row whose label is not among the classes.
pub(crate) const UNKNOWN_CLASS: f64 = -1.0;

const MAX_CLASSES: usize = 10_000;

/// More one-letter classes than this are an alphabet, and not answers or grades.
const FEW_LETTERS: usize = 6;

/// A label, and how many rows have it.
pub(crate) type Counted = (Scalar, u64);

type Counts = BTreeMap<Scalar, u64>;

/// The table's label column.
pub(crate) fn column(table: &Table) -> Result<usize, Failure> {
    table.schema().label().ok_or_else(|| {
        Failure::bad_input(
            "this step needs a label, but its table has none; name it with the `label` option of \
             `read`",
        )
    })
}

/// `problem` completes a sentence about the table's label.
pub(crate) fn refuse<T>(table: &Table, problem: impl AsRef<str>) -> Result<T, Failure> {
    let name = &table.schema().fields[column(table)?].name;
    let problem = problem.as_ref();
    Err(Failure::bad_input(format!("label `{name}` {problem}")))
}

/// The rows of a block that are learnt from. One of weight 0 is as if absent.
pub(crate) fn training_rows(table: &Table, block: usize) -> Result<Vec<u32>, Failure> {
    let mut rows = Part::Train.rows(&table.parts(block)?);
    if let Some(column) = table.schema().weight() {
        let weights = table.read_column(block, column)?;
        rows.retain(|&row| arrays::number(&weights, row as usize) != Some(0.0));
    }
    Ok(rows)
}

/// The weights of the given rows, if the table has any.
pub(crate) fn weights(
    table: &Table,
    block: usize,
    rows: &[u32],
) -> Result<Option<Vec<f64>>, Failure> {
    let Some(column) = table.schema().weight() else {
        return Ok(None);
    };
    let cells = table.read_column(block, column)?;
    let mut weights = Vec::with_capacity(rows.len());
    for &row in rows {
        let weight = arrays::number(&cells, row as usize).unwrap_or(f64::NAN);
        if !(0.0..f64::INFINITY).contains(&weight) {
            let row = block * BLOCK_ROWS + row as usize + 1;
            let name = &table.schema().fields[column].name;
            return Err(Failure::bad_input(format!(
                "row {row}, column `{name}`: a weight must be a number of at least 0"
            )));
        }
        weights.push(weight);
    }
    Ok(Some(weights))
}

/// The classes of the training rows, sorted.
pub(crate) fn classes(table: &Table) -> Result<Vec<Scalar>, Failure> {
    let counted = counted_classes(table)?;
    Ok(counted.into_iter().map(|(class, _)| class).collect())
}

/// The same, each with its number of rows.
pub(crate) fn counted_classes(table: &Table) -> Result<Vec<Counted>, Failure> {
    merge_classes(table, count(table, 0..table.blocks())?)
}

/// How many training rows in some blocks have each label, for [`merge_classes`].
pub(crate) fn count(table: &Table, blocks: Range<usize>) -> Result<Counts, Failure> {
    let label = column(table)?;
    let data_type = &table.schema().fields[label].data_type;
    if matches!(data_type, DataType::List | DataType::Vector { .. }) {
        return refuse(table, format!("is a {data_type}, but a label is one value"));
    }
    let by_block = blocks.into_par_iter().map(|block| {
        let labels = table.read_column(block, label)?;
        let rows = training_rows(table, block)?.into_iter();
        let found = rows.filter_map(|row| arrays::scalar(&labels, row as usize));
        add_counts(table, Counts::new(), found.map(|label| (label, 1)))
    });
    by_block.try_reduce(Counts::new, |all, more| add_counts(table, all, more))
}

/// The sorted classes of a table, from the labels that were `found` in its blocks. Labels that
/// differ only in letter case or outer spaces are one class, under its commonest spelling.
pub(crate) fn merge_classes(
    table: &Table,
    found: impl IntoIterator<Item = Counted>,
) -> Result<Vec<Counted>, Failure> {
    let labels = add_counts(table, Counts::new(), found)?;
    if labels.is_empty() {
        return refuse(table, "is null in every training row");
    }
    let mut spellings = BTreeMap::<String, Vec<Counted>>::new();
    for (label, rows) in labels.clone() {
        let alike = spellings.entry(folded(&label)).or_default();
        alike.push((label, rows));
    }
    // Case is meant where nothing else differs, as in genotypes, and in a whole alphabet.
    let is_alphabet =
        spellings.len() > FEW_LETTERS && spellings.keys().all(|name| name.chars().count() == 1);
    if spellings.len() == labels.len() || spellings.len() == 1 || is_alphabet {
        return Ok(labels.into_iter().collect());
    }
    let mut classes = Vec::new();
    for alike in spellings.into_values() {
        let total = alike.iter().map(|(_, rows)| rows).sum();
        let commonest = alike.into_iter().min_by_key(|(_, rows)| Reverse(*rows));
        classes.extend(commonest.map(|(label, _)| (label, total)));
    }
    Ok(classes)
}

/// The first few classes, for a message.
pub(crate) fn list(classes: &[Scalar]) -> String {
    const LISTED: usize = 6;
    let first = classes.iter().take(LISTED).map(Scalar::to_string);
    let more = if classes.len() > LISTED { ", …" } else { "" };
    format!("`{}`{more}", Vec::from_iter(first).join("`, `"))
}

/// Each row's value, or with `classes` the index of its class. A null is NaN.
pub(crate) fn targets(labels: &dyn Array, classes: Option<&[Scalar]>) -> Result<Vec<f64>, Failure> {
    let Some(classes) = classes else {
        return arrays::to_f64(labels).ok_or_else(|| not_numbers(labels));
    };
    let classes = ClassIndex::new(classes);
    let mut targets = vec![f64::NAN; labels.len()];
    let labelled = (0..labels.len()).filter(|&row| labels.is_valid(row));
    if let Some((codes, levels)) = arrays::as_dictionary(labels) {
        let by_code: Vec<f64> = (0..levels.len())
            .map(|code| classes.target(&Scalar::Text(levels.value(code).to_owned())))
            .collect();
        for row in labelled {
            targets[row] = by_code[codes[row] as usize];
        }
    } else {
        for row in labelled {
            if let Some(label) = arrays::scalar(labels, row) {
                targets[row] = classes.target(&label);
            }
        }
    }
    Ok(targets)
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
        let exact = classes.iter().zip(0..).collect();
        Self { exact, by_spelling }
    }

    pub(crate) fn find(&self, label: &Scalar) -> Option<usize> {
        if let Some(&index) = self.exact.get(label) {
            return Some(index);
        }
        let spelling = folded(label);
        if let Some(&Some(index)) = self.by_spelling.get(&spelling) {
            return Some(index);
        }
        let number = Scalar::Float(spelling.parse().ok()?);
        self.exact.get(&number).copied()
    }

    fn target(&self, label: &Scalar) -> f64 {
        self.find(label).map_or(UNKNOWN_CLASS, |index| index as f64)
    }
}

fn add_counts(
    table: &Table,
    mut all: Counts,
    more: impl IntoIterator<Item = Counted>,
) -> Result<Counts, Failure> {
    for (label, rows) in more {
        *all.entry(label).or_default() += rows;
    }
    if all.len() > MAX_CLASSES {
        let advice = "is it a value, for `objective: regression`?";
        return refuse(table, format!("has over {MAX_CLASSES} classes; {advice}"));
    }
    Ok(all)
}

/// What the spellings of one class have in common, also where it is text in one file and a number
/// in another.
fn folded(label: &Scalar) -> String {
    label.to_string().trim().to_lowercase()
}

fn not_numbers(labels: &dyn Array) -> Failure {
    let mut message = "the label must be a number here, but it holds text".to_owned();
    let mut texts = (0..labels.len()).filter_map(|row| arrays::text(labels, row));
    if let Some(text) = texts.find(|text| text.parse::<f64>().is_err()) {
        message += &format!(" (such as `{text}`)");
    }
    Failure::bad_input(message)
}
