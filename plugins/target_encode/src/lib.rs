//! A level's code is `(sum of its labels + smoothing × prior) / (its rows + smoothing)`. For a
//! training row, both the sums and the prior leave out the row's own fold, so its label cannot
//! reach its code.

mod tally;
#[cfg(test)]
mod tests;

use millrace_sdk::{Batch, Column, DataType, Error, Field, Result, Transform, Vocabulary, host};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tally::{Summary, Tally};

/// Where the codes of a level that training never saw start, in each of [`Codes::outputs`].
const UNSEEN: usize = 0;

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
    /// For each output: by level (unseen, null, then `levels`), and in it by fold and last for new
    /// rows.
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

    fn new(options: Options, fields: &[Field], label: Option<&Field>) -> Result<Self> {
        let is_text = label.is_some_and(|label| label.data_type == DataType::Text);
        let target = match options.target {
            Some(Target::Values) if is_text => {
                let problem = "`target: values` needs a label of numbers, but it holds text";
                return Err(Error::invalid(problem));
            }
            Some(target) => target,
            None if is_text => Target::Classes,
            None => Target::Values,
        };
        Ok(Self {
            smoothing: options.smoothing,
            folds: options.folds,
            target,
            fields: fields.to_vec(),
        })
    }

    fn fit(&self, batch: &Batch) -> Result<Summary> {
        let folds = self.fold_of_each_row(batch, 0);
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
        classes.sort_unstable_by_key(|&(_, class)| (class.parse::<i64>().ok(), class));
        // Of two classes, the later one is the positive one, and its share tells all.
        let encoded: Vec<usize> = match classes[..] {
            [] => vec![0],
            [(only, _)] | [_, (only, _)] => vec![only],
            _ => classes.iter().map(|(index, _)| *index).collect(),
        };
        let columns = summary.columns.iter().map(|tally| Codes {
            levels: tally.levels.clone(),
            outputs: Vec::from_iter(encoded.iter().map(|&output| self.codes(tally, output))),
        });
        if encoded.len() == 1 {
            classes.clear();
        }
        Ok(Fitted {
            classes: classes.iter().map(|&(_, name)| name.to_owned()).collect(),
            columns: columns.collect(),
        })
    }

    fn outputs(&self, fitted: &Fitted) -> Vec<Field> {
        let mut outputs = Vec::new();
        for Field { name, .. } in &self.fields {
            if fitted.classes.is_empty() {
                outputs.push(Field::new(name, DataType::Float32));
            }
            for class in &fitted.classes {
                outputs.push(Field::new(format!("{name}_{class}"), DataType::Float32));
            }
        }
        outputs
    }

    fn apply(&self, fitted: &Fitted, batch: Batch) -> Result<Vec<Column>> {
        let stride = self.folds as usize + 1;
        let folds = self.fold_of_each_row(&batch, self.folds);
        let mut outputs = Vec::new();
        for (position, (column, codes)) in batch.columns.iter().zip(&fitted.columns).enumerate() {
            let categories = column.categories()?;
            let starts =
                Vec::from_iter(categories.levels().map(|level| codes.index(level) * stride));
            let rows = categories.codes().iter().map(|&code| starts[code as usize]);
            if starts.contains(&UNSEEN) {
                let unseen = rows.clone().filter(|&start| start == UNSEEN);
                host::count_unseen(position, unseen.count());
            }
            for table in &codes.outputs {
                let cells = rows.clone().zip(&folds);
                let values = cells.map(|(start, &fold)| table[start + fold as usize]);
                outputs.push(values.collect());
            }
        }
        Ok(outputs)
    }
}

impl Codes {
    fn index(&self, level: Option<&str>) -> usize {
        match level {
            Some(level) => self.levels.index(level).map_or(UNSEEN, |index| index + 2),
            None => 1,
        }
    }
}

impl TargetEncode {
    /// A row that is not for training gets `otherwise`.
    fn fold_of_each_row(&self, batch: &Batch, otherwise: u32) -> Vec<u32> {
        let folds = (0..batch.rows).map(|row| batch.fold(row, self.folds));
        folds.map(|fold| fold.unwrap_or(otherwise)).collect()
    }

    fn codes(&self, tally: &Tally, output: usize) -> Vec<f32> {
        let folds = self.folds as usize;
        let mut totals = vec![(0.0, 0.0); folds];
        for level in tally.by_level(output, folds) {
            for (total, (sum, rows)) in totals.iter_mut().zip(level) {
                *total = (total.0 + sum, total.1 + rows);
            }
        }
        let priors = Vec::from_iter((0..=folds).map(|fold| {
            let (sum, rows) = without(fold, totals.iter().copied());
            if rows > 0.0 { sum / rows } else { 0.0 }
        }));

        let mut codes: Vec<f32> = priors.iter().map(|prior| *prior as f32).collect();
        for level in tally.by_level(output, folds) {
            for (fold, &prior) in priors.iter().enumerate() {
                let (sum, rows) = without(fold, level.clone());
                let smoothed = (sum + self.smoothing * prior) / (rows + self.smoothing);
                codes.push(if rows > 0.0 { smoothed } else { prior } as f32);
            }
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
