use millrace_sdk::{Batch, Column, DataType, Field, Layout, Result, Transform};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

struct Center {
    options: Options,
    fields: Vec<Field>,
}

/// The step's `with`, apart from `columns`, which millrace takes care of.
#[derive(Deserialize, JsonSchema)]
struct Options {
    /// Where the mean ends up.
    #[serde(default)]
    around: f64,
}

#[derive(Serialize, Deserialize)]
struct Total {
    sum: f64,
    count: usize,
}

impl Transform for Center {
    type Options = Options;
    /// What is known of some training rows: a total for each column.
    type Summary = Vec<Total>;
    /// What travels inside the model: a mean for each column.
    type Fitted = Vec<f64>;

    const ACCEPTS: &[DataType] = DataType::NUMBERS;
    const LAYOUT: Layout = Layout::SameColumns;

    fn new(options: Options, fields: &[Field], _label: Option<&Field>) -> Result<Self> {
        Ok(Self {
            options,
            fields: fields.to_vec(),
        })
    }

    fn fit(&self, batch: &Batch) -> Result<Vec<Total>> {
        let mut totals = Vec::new();
        for column in &batch.columns {
            let values: Vec<f64> = column.numbers()?.flatten().collect();
            totals.push(Total {
                sum: values.iter().sum(),
                count: values.len(),
            });
        }
        Ok(totals)
    }

    fn merge(&self, earlier: Vec<Total>, later: Vec<Total>) -> Result<Vec<Total>> {
        let add = |(a, b): (Total, Total)| Total {
            sum: a.sum + b.sum,
            count: a.count + b.count,
        };
        Ok(earlier.into_iter().zip(later).map(add).collect())
    }

    fn finish(&self, totals: Vec<Total>) -> Result<Vec<f64>> {
        Ok(totals
            .iter()
            .map(|total| total.sum / total.count.max(1) as f64)
            .collect())
    }

    fn outputs(&self, _means: &Vec<f64>) -> Vec<Field> {
        self.fields
            .iter()
            .map(|field| field.with_type(DataType::Float64))
            .collect()
    }

    fn apply(&self, means: &Vec<f64>, batch: Batch) -> Result<Vec<Column>> {
        let mut outputs = Vec::new();
        for (column, mean) in batch.columns.iter().zip(means) {
            outputs.push(
                column
                    .numbers()?
                    .map(|value| Some(value? - mean + self.options.around))
                    .collect(),
            );
        }
        Ok(outputs)
    }
}

millrace_sdk::export!(transform: Center);

#[cfg(test)]
mod tests {
    use millrace_sdk::{Batch, Column, Result, json, testing};

    use super::Center;

    #[test]
    fn the_mean_is_subtracted_and_nulls_stay() -> Result<()> {
        let column = |cells: [Option<f64>; 3]| cells.into_iter().collect::<Column>();
        let batch = Batch::new(vec![column([Some(1.0), None, Some(3.0)])]);
        let center = testing::fit::<Center>(json!({}), &["x"], &batch)?;
        assert_eq!(
            center.apply(batch)?,
            [column([Some(-1.0), None, Some(1.0)])]
        );
        Ok(())
    }
}
