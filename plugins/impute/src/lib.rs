//! Fills nulls with each column's mean, median or mode among the training rows, or a constant.

mod fill;
mod median;
#[cfg(test)]
mod tests;

use millrace_sdk::{
    Batch, Column, DataType, Error, Field, Layout, Result, Transform, Values, Vocabulary, host,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    fill::{Constant, Fill},
    median::{Found, Histogram, Search, finite_values},
};

pub struct Impute {
    strategy: Strategy,
    fields: Vec<Field>,
    /// One for each field, if the strategy is `constant`.
    constants: Vec<Fill>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Options {
    /// What takes the place of a null. `mean` and `median` need numbers.
    #[serde(default)]
    strategy: Strategy,
    /// The value for `constant`. By default 0, or `missing` in text. Timestamps take none.
    value: Option<Constant>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Strategy {
    #[default]
    Mean,
    Median,
    Mode,
    Constant,
}

/// What is known of one column.
#[derive(Serialize, Deserialize)]
pub enum Summary {
    /// The finite values' sum and count.
    Sum(f64, u64),
    Histogram(Histogram),
    Counts(Vocabulary<u64>),
    Settled(Fill),
}

#[derive(Serialize, Deserialize)]
pub enum Fitted {
    Fill(Fill),
    Searching(Search),
}

impl Transform for Impute {
    type Options = Options;
    type Summary = Vec<Summary>;
    type Fitted = Vec<Fitted>;

    const ACCEPTS: &[DataType] = DataType::SCALARS;
    const LAYOUT: Layout = Layout::FillsNulls;

    fn new(options: Options, fields: &[Field], _: Option<&Field>) -> Result<Self> {
        let mut constants = Vec::new();
        if options.strategy == Strategy::Constant {
            for field in fields {
                constants.push(Fill::constant(options.value.as_ref(), field)?);
            }
        } else if options.value.is_some() {
            return Err(Error::invalid(
                "`value` has no effect without `strategy: constant`",
            ));
        }
        Ok(Self {
            strategy: options.strategy,
            fields: fields.to_vec(),
            constants,
        })
    }

    fn fit(&self, batch: &Batch) -> Result<Vec<Summary>> {
        let columns = batch.columns.iter().enumerate();
        let summaries = columns.map(|(position, column)| self.summarise(position, column));
        summaries.collect()
    }

    fn refit(&self, earlier: &Vec<Fitted>, batch: &Batch) -> Result<Vec<Summary>> {
        let columns = earlier.iter().zip(&batch.columns);
        let summaries = columns.map(|(fitted, column)| match fitted {
            Fitted::Fill(fill) => Summary::Settled(fill.clone()),
            Fitted::Searching(search) => Summary::Histogram(search.count(column)),
        });
        Ok(summaries.collect())
    }

    fn merge(&self, mut earlier: Vec<Summary>, later: Vec<Summary>) -> Result<Vec<Summary>> {
        for pair in earlier.iter_mut().zip(later) {
            match pair {
                (Summary::Sum(sum, count), Summary::Sum(more, rows)) => {
                    *sum += more;
                    *count += rows;
                }
                (Summary::Histogram(histogram), Summary::Histogram(more)) => histogram.merge(more),
                (Summary::Counts(counts), Summary::Counts(more)) => counts.add_counts(&more),
                _ => {}
            }
        }
        Ok(earlier)
    }

    fn finish(&self, summaries: Vec<Summary>) -> Result<Vec<Fitted>> {
        let columns = summaries.into_iter().zip(&self.fields);
        let fitted = columns.map(|(summary, field)| self.conclude(summary, field));
        Ok(fitted.collect())
    }

    fn needs_another_pass(&self, fitted: &Vec<Fitted>) -> bool {
        fitted.iter().any(|one| matches!(one, Fitted::Searching(_)))
    }

    fn outputs(&self, fitted: &Vec<Fitted>) -> Vec<Field> {
        let columns = fitted.iter().zip(&self.fields);
        let outputs = columns.map(|(fitted, field)| match fitted {
            Fitted::Fill(fill) => field.with_type(fill.data_type()),
            Fitted::Searching(_) => field.clone(),
        });
        outputs.collect()
    }

    fn apply(&self, fitted: &Vec<Fitted>, batch: Batch) -> Result<Vec<Column>> {
        let mut outputs = Vec::with_capacity(batch.columns.len());
        for (column, position) in batch.columns.into_iter().zip(batch.positions) {
            let Fitted::Fill(fill) = &fitted[position as usize] else {
                return Err(Error::invalid("the median is not yet found"));
            };
            outputs.push(fill.apply(column, &self.fields[position as usize])?);
        }
        Ok(outputs)
    }
}

impl Impute {
    fn summarise(&self, position: usize, column: &Column) -> Result<Summary> {
        match self.strategy {
            Strategy::Constant => Ok(Summary::Settled(self.constants[position].clone())),
            Strategy::Mode => {
                let mut counts = Vocabulary::default();
                for (level, count) in column.categories()?.counts() {
                    if let Some(level) = level {
                        *counts.entry(level) += count;
                    }
                }
                Ok(Summary::Counts(counts))
            }
            // A column of nothing but nulls may have been read as text.
            _ if column.data_type() == DataType::Text && column.null_count() < column.len() => {
                Err(fill::needs_numbers(&self.fields[position]))
            }
            Strategy::Mean => Ok(sum(column)),
            Strategy::Median => Ok(Summary::Histogram(Search::default().count(column))),
        }
    }

    fn conclude(&self, summary: Summary, field: &Field) -> Fitted {
        let fill = match summary {
            Summary::Sum(_, 0) => None,
            Summary::Sum(sum, count) => Some(Fill::average(sum / count as f64, field)),
            Summary::Histogram(histogram) => match histogram.narrow() {
                Some(Found::Within(search)) => return Fitted::Searching(search),
                Some(Found::Median(median)) => Some(Fill::average(median, field)),
                None => None,
            },
            Summary::Counts(counts) => Fill::mode(&counts, field),
            Summary::Settled(fill) => Some(fill),
        };
        Fitted::Fill(fill.unwrap_or_else(|| self.fill_for_empty(field)))
    }

    fn fill_for_empty(&self, field: &Field) -> Fill {
        host::warn(format!(
            "column `{}` is null in every training row, so it is filled with 0",
            field.name
        ));
        match self.strategy {
            Strategy::Mode => Fill::zero(field.data_type),
            _ => Fill::average(0.0, field),
        }
    }
}

/// Sums the finite values. Nulls hold 0, so they need not be skipped.
fn sum(column: &Column) -> Summary {
    let sum = match column.values() {
        Values::Float32(values) => sum_in_lanes(values),
        _ => column.to_f64().map_or(0.0, |values| sum_in_lanes(&values)),
    };
    if sum.is_finite() {
        return Summary::Sum(sum, (column.len() - column.null_count()) as u64);
    }
    let (sum, count) = finite_values(column).fold((0.0, 0), |(sum, n), x| (sum + x, n + 1));
    Summary::Sum(sum, count)
}

/// Keeps several sums side by side, which lets the compiler use vector instructions.
fn sum_in_lanes<T: Copy + Into<f64>>(values: &[T]) -> f64 {
    const LANES: usize = 16;
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for chunk in chunks {
        for (lane, value) in lanes.iter_mut().zip(chunk) {
            *lane += (*value).into();
        }
    }
    let rest = rest.iter().map(|&value| value.into());
    lanes.into_iter().chain(rest).sum()
}

millrace_sdk::export!(transform: Impute, name: "impute");
