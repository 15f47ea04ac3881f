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
    median::{Histogram, Search},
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
    Sum { sum: f64, count: u64 },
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

    fn new(
        Options { strategy, value }: Options,
        fields: &[Field],
        _: Option<&Field>,
    ) -> Result<Self> {
        let constants = match strategy {
            Strategy::Constant => fields
                .iter()
                .map(|field| Fill::constant(value.as_ref(), field))
                .collect(),
            _ if value.is_some() => Err(Error::invalid(
                "`value` has no effect without `strategy: constant`",
            )),
            _ => Ok(Vec::new()),
        };
        Ok(Self {
            strategy,
            fields: fields.to_vec(),
            constants: constants?,
        })
    }

    fn fit(&self, batch: &Batch) -> Result<Vec<Summary>> {
        let summarise = |(position, column): (usize, &Column)| match self.strategy {
            Strategy::Constant => Ok(Summary::Settled(self.constants[position].clone())),
            Strategy::Mode => {
                let mut counts = Vocabulary::default();
                for (level, count) in column.categories()?.counts() {
                    level
                        .into_iter()
                        .for_each(|level| *counts.entry(level) += count);
                }
                Ok(Summary::Counts(counts))
            }
            // A column of nothing but nulls has no type to speak of, and may have been read as text.
            _ if column.data_type() == DataType::Text && column.null_count() < column.len() => {
                Err(fill::needs_numbers(&self.fields[position]))
            }
            Strategy::Mean => Ok(sum(column)),
            Strategy::Median => Ok(Summary::Histogram(Search::default().count(column))),
        };
        batch.columns.iter().enumerate().map(summarise).collect()
    }

    fn refit(&self, earlier: &Vec<Fitted>, batch: &Batch) -> Result<Vec<Summary>> {
        let summarise = |(fitted, column): (&Fitted, &Column)| match fitted {
            Fitted::Fill(fill) => Summary::Settled(fill.clone()),
            Fitted::Searching(search) => Summary::Histogram(search.count(column)),
        };
        Ok(earlier.iter().zip(&batch.columns).map(summarise).collect())
    }

    fn merge(&self, mut earlier: Vec<Summary>, later: Vec<Summary>) -> Result<Vec<Summary>> {
        for pair in earlier.iter_mut().zip(later) {
            match pair {
                (
                    Summary::Sum { sum, count },
                    Summary::Sum {
                        sum: more,
                        count: rows,
                    },
                ) => {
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
        let finish = |(summary, field): (Summary, &Field)| {
            let fitted = match summary {
                Summary::Sum { count: 0, .. } => None,
                Summary::Sum { sum, count } => {
                    Some(Fitted::Fill(Fill::average(sum / count as f64, field)))
                }
                Summary::Histogram(histogram) => histogram.narrow().map(|found| match found {
                    median::Found::Median(median) => Fitted::Fill(Fill::average(median, field)),
                    median::Found::Within(search) => Fitted::Searching(search),
                }),
                Summary::Counts(counts) => Fill::mode(&counts, field).map(Fitted::Fill),
                Summary::Settled(fill) => Some(Fitted::Fill(fill)),
            };
            fitted.unwrap_or_else(|| Fitted::Fill(self.fill_for_empty(field)))
        };
        Ok(summaries
            .into_iter()
            .zip(&self.fields)
            .map(finish)
            .collect())
    }

    fn needs_another_pass(&self, fitted: &Vec<Fitted>) -> bool {
        fitted
            .iter()
            .any(|fitted| matches!(fitted, Fitted::Searching(_)))
    }

    fn outputs(&self, fitted: &Vec<Fitted>) -> Vec<Field> {
        let output = |(fitted, field): (&Fitted, &Field)| match fitted {
            Fitted::Fill(fill) => field.with_type(fill.data_type()),
            Fitted::Searching(_) => field.clone(),
        };
        fitted.iter().zip(&self.fields).map(output).collect()
    }

    fn apply(&self, fitted: &Vec<Fitted>, batch: Batch) -> Result<Vec<Column>> {
        let fill = |(column, position): (Column, u32)| match &fitted[position as usize] {
            Fitted::Fill(fill) => fill.apply(column, &self.fields[position as usize]),
            Fitted::Searching(_) => Err(Error::invalid("the median is not yet found")),
        };
        batch
            .columns
            .into_iter()
            .zip(batch.positions)
            .map(fill)
            .collect()
    }
}

impl Impute {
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
        return Summary::Sum {
            sum,
            count: (column.len() - column.null_count()) as u64,
        };
    }
    let finite = column
        .numbers()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|value| value.is_finite());
    let (sum, count) = finite.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    Summary::Sum { sum, count }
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
    lanes
        .into_iter()
        .chain(rest.iter().map(|value| (*value).into()))
        .sum()
}

millrace_sdk::export!(transform: Impute, name: "impute");
