//! A level's code is `(sum of its labels + smoothing × prior) / (its rows + smoothing)`. For a training
//! row, both the sums and the prior leave out the row's own fold, so its label cannot reach its code.

mod tally;
#[cfg(test)]
mod tests;

use millrace_sdk::{Batch, Column, DataType, Error, Field, Result, Transform, Vocabulary, host};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tally::{Summary, Tally};

const MAX_CLASSES: usize = 256;

pub struct TargetEncode {
    smoothing: f64,
    folds: u32,
    target: Target,
    fields: Vec<Field>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// How many rows' worth of the prior each level starts with.
    #[schemars(range(min = 0))]
    smoothing: f64,
    /// A training row is encoded from the rows of the other folds.
    #[schemars(range(min = 2, max = 100))]
    folds: u32,
    /// How to read the label. By default numbers are values and text is classes. More than two classes
    /// give a column for each.
    target: Option<Target>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Target {
    Values,
    Classes,
}

#[derive(Serialize, Deserialize)]
pub struct Fitted {
    /// The classes that have a column each; none where one column is enough.
    classes: Vec<String>,
    columns: Vec<Codes>,
}

#[derive(Serialize, Deserialize)]
struct Codes {
    levels: Vocabulary,
    /// For each output: by level (unseen, null, then `levels`), and in it by fold and last for new rows.
    outputs: Vec<Vec<f32>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            smoothing: 20.0,
            folds: 5,
            target: None,
        }
    }
}

impl Transform for TargetEncode {
    type Options = Options;
    type Summary = Summary;
    type Fitted = Fitted;

    const ACCEPTS: &[DataType] = DataType::SCALARS;
    const USES_LABEL: bool = true;

    fn new(
        Options {
            smoothing,
            folds,
            target,
        }: Options,
        fields: &[Field],
        label: Option<&Field>,
    ) -> Result<Self> {
        let is_text = label.is_some_and(|label| label.data_type == DataType::Text);
        let target = target.unwrap_or(if is_text {
            Target::Classes
        } else {
            Target::Values
        });
        if is_text && target == Target::Values {
            return Err(Error::invalid(
                "`target: values` needs a label of numbers, but it holds text",
            ));
        }
        Ok(Self {
            smoothing,
            folds,
            target,
            fields: fields.to_vec(),
        })
    }

    fn fit(&self, batch: &Batch) -> Result<Summary> {
        let folds: Vec<u32> = (0..batch.rows)
            .map(|row| batch.fold(row, self.folds).unwrap_or(0))
            .collect();
        match self.target {
            Target::Values => Summary::of_values(batch, &folds, self.folds as usize),
            Target::Classes => Summary::of_classes(batch, &folds, self.folds as usize),
        }
    }

    fn merge(&self, mut earlier: Summary, later: Summary) -> Result<Summary> {
        earlier.merge(&later, self.folds as usize)?;
        Ok(earlier)
    }

    fn finish(&self, summary: Summary) -> Result<Fitted> {
        let mut classes: Vec<(usize, &str)> = summary.classes.words().enumerate().collect();
        let number = |class: &str| class.parse::<i64>().ok();
        classes.sort_unstable_by_key(|(_, class)| (number(class), *class));
        // Of two classes, the later one is the positive one, and its share tells all.
        let encoded: Vec<usize> = match classes[..] {
            [] => vec![0],
            [(only, _)] | [_, (only, _)] => vec![only],
            _ => classes.iter().map(|(index, _)| *index).collect(),
        };
        let columns = summary.columns.iter().map(|tally| Codes {
            levels: tally.levels.clone(),
            outputs: encoded
                .iter()
                .map(|output| self.codes(tally, *output))
                .collect(),
        });
        let named = classes
            .iter()
            .filter(|_| encoded.len() > 1)
            .map(|(_, class)| (*class).to_owned());
        Ok(Fitted {
            classes: named.collect(),
            columns: columns.collect(),
        })
    }

    fn outputs(&self, fitted: &Fitted) -> Vec<Field> {
        if fitted.classes.is_empty() {
            return self
                .fields
                .iter()
                .map(|field| field.with_type(DataType::Float32))
                .collect();
        }
        let name =
            |field: &Field, class| Field::new(format!("{}_{class}", field.name), DataType::Float32);
        self.fields
            .iter()
            .flat_map(|field| fitted.classes.iter().map(move |class| name(field, class)))
            .collect()
    }

    fn apply(&self, fitted: &Fitted, batch: Batch) -> Result<Vec<Column>> {
        const UNSEEN: usize = 0;
        let stride = self.folds as usize + 1;
        let folds: Vec<u32> = (0..batch.rows)
            .map(|row| batch.fold(row, self.folds).unwrap_or(self.folds))
            .collect();
        let mut outputs = Vec::new();
        for (position, (column, codes)) in batch.columns.iter().zip(&fitted.columns).enumerate() {
            let categories = column.categories()?;
            let place = |level: Option<&str>| match level {
                None => stride,
                Some(level) => codes
                    .levels
                    .index(level)
                    .map_or(UNSEEN, |index| (index + 2) * stride),
            };
            let places: Vec<usize> = categories.levels().map(place).collect();
            if places.contains(&UNSEEN) {
                let unseen = categories
                    .codes()
                    .iter()
                    .filter(|code| places[**code as usize] == UNSEEN);
                host::count_unseen(position, unseen.count());
            }
            outputs.extend(codes.outputs.iter().map(|table| {
                let rows = categories.codes().iter().zip(&folds);
                rows.map(|(code, fold)| table[places[*code as usize] + *fold as usize])
                    .collect::<Column>()
            }));
        }
        Ok(outputs)
    }
}

impl TargetEncode {
    fn codes(&self, tally: &Tally, output: usize) -> Vec<f32> {
        let folds = self.folds as usize;
        let mut totals = vec![(0.0, 0.0); folds];
        for level in tally.by_level(output, folds) {
            for (total, (sum, rows)) in totals.iter_mut().zip(level) {
                *total = (total.0 + sum, total.1 + rows);
            }
        }
        let prior = |(sum, rows): (f64, f64)| if rows > 0.0 { sum / rows } else { 0.0 };
        let priors: Vec<f64> = (0..=folds)
            .map(|fold| prior(without(fold, totals.iter().copied())))
            .collect();

        let mut codes: Vec<f32> = priors.iter().map(|prior| *prior as f32).collect();
        for level in tally.by_level(output, folds) {
            codes.extend(priors.iter().enumerate().map(|(fold, prior)| {
                let (sum, rows) = without(fold, level.clone());
                (if rows > 0.0 {
                    (sum + self.smoothing * prior) / (rows + self.smoothing)
                } else {
                    *prior
                }) as f32
            }));
        }
        codes
    }
}

/// Adds up the other folds. Taking `fold` from the total would leave its rounding error behind.
fn without(fold: usize, folds: impl Iterator<Item = (f64, f64)>) -> (f64, f64) {
    let others = folds.enumerate().filter(|(other, _)| *other != fold);
    others.fold((0.0, 0.0), |total, (_, (sum, rows))| {
        (total.0 + sum, total.1 + rows)
    })
}

millrace_sdk::export!(transform: TargetEncode, name: "target_encode");
