//! Shifts and scales each column of numbers by what the training rows had.

use millrace_sdk::{
    Batch, Column, DataType, Error, Field, Layout, Result, Transform, Values, stats::Precision,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub struct Scale {
    options: Options,
    fields: Vec<Field>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// `standard` gives mean 0 and standard deviation 1, `minmax` spans `feature_range`, and `maxabs`
    /// divides by the largest magnitude.
    method: Method,
    /// For `standard`: whether to subtract the mean.
    with_mean: bool,
    /// For `standard`: whether to divide by the standard deviation.
    with_std: bool,
    /// For `minmax`: where the least and the greatest training value go.
    feature_range: [f64; 2],
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Method {
    Standard,
    MinMax,
    MaxAbs,
}

/// Of a column's finite values.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Moments {
    count: f64,
    mean: f64,
    /// The sum of squared distances from the mean.
    spread: f64,
    least: f64,
    greatest: f64,
}

/// `x` becomes `(x - from) / unit + to`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Line {
    from: f64,
    unit: f64,
    to: f64,
    /// The one value of a column that does not vary.
    constant: Option<Constant>,
}

/// Stands for every number that differs from it only by rounding, as 0.1 + 0.2 does from 0.3.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Constant {
    value: f64,
    slack: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            method: Method::Standard,
            with_mean: true,
            with_std: true,
            feature_range: [0.0, 1.0],
        }
    }
}

impl Constant {
    fn at(value: f64, data_type: DataType) -> Self {
        let slack = match data_type {
            DataType::Float32 => Precision::Single.slack(value.abs()),
            DataType::Float64 => Precision::Double.slack(value.abs()),
            _ => 0.0,
        };
        Self { value, slack }
    }

    fn covers(self, number: f64) -> bool {
        number == self.value || (number - self.value).abs() < self.slack
    }
}

impl Line {
    fn at(&self, number: f64) -> f64 {
        // Left in, the rounding would pass for a real spread around zero in the next step.
        let number = match self.constant {
            Some(constant) if constant.covers(number) => constant.value,
            _ => number,
        };
        (number - self.from) / self.unit + self.to
    }
}

impl Moments {
    fn of(column: &Column) -> Result<Self> {
        let numbers = column.numbers()?.flatten();
        let values: Vec<f64> = numbers.filter(|value| value.is_finite()).collect();
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count.max(1.0);
        Ok(Self {
            count,
            mean,
            spread: values.iter().map(|x| (x - mean) * (x - mean)).sum(),
            least: values.iter().copied().fold(f64::INFINITY, f64::min),
            greatest: values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
        })
    }

    fn merge(self, other: Self) -> Self {
        let count = self.count + other.count;
        let distance = other.mean - self.mean;
        let share = other.count / count.max(1.0);
        Self {
            count,
            mean: self.mean + distance * share,
            spread: self.spread + other.spread + distance * self.count * share * distance,
            least: self.least.min(other.least),
            greatest: self.greatest.max(other.greatest),
        }
    }
}

impl Scale {
    fn line(&self, mut moments: Moments, field: &Field) -> Line {
        let mut line = Line {
            from: 0.0,
            unit: 1.0,
            to: 0.0,
            constant: None,
        };
        if moments.count == 0.0 {
            return line;
        }
        let least = moments.least;
        let constant = Constant::at(least, field.data_type);
        if constant.covers(moments.greatest) {
            // A constant column is shifted and not scaled.
            line.constant = Some(constant);
            moments.greatest = least;
            moments.spread = 0.0;
        }
        match self.options.method {
            Method::Standard => {
                if self.options.with_mean {
                    line.from = moments.mean.clamp(least, moments.greatest);
                }
                if self.options.with_std {
                    line.unit = positive_or_one((moments.spread / moments.count).sqrt());
                }
            }
            Method::MinMax => {
                let [low, high] = self.options.feature_range;
                line.from = least;
                line.unit = positive_or_one(moments.greatest - least) / (high - low);
                line.to = low;
            }
            Method::MaxAbs => line.unit = positive_or_one(moments.greatest.max(-least)),
        }
        line
    }
}

fn positive_or_one(unit: f64) -> f64 {
    if unit > 0.0 { unit } else { 1.0 }
}

impl Transform for Scale {
    type Options = Options;
    type Summary = Vec<Moments>;
    type Fitted = Vec<Line>;

    const ACCEPTS: &[DataType] = DataType::NUMBERS;
    const LAYOUT: Layout = Layout::SameColumns;

    fn new(options: Options, fields: &[Field], _: Option<&Field>) -> Result<Self> {
        let range = options.feature_range;
        let problem = if range[0] >= range[1] {
            "`feature_range` must go from a lower number to a higher one"
        } else if range != Options::default().feature_range && options.method != Method::MinMax {
            "`feature_range` needs `method: minmax`"
        } else if !(options.with_mean && options.with_std) && options.method != Method::Standard {
            "`with_mean` and `with_std` need `method: standard`"
        } else {
            let fields = fields.to_vec();
            return Ok(Self { options, fields });
        };
        Err(Error::invalid(problem))
    }

    fn fit(&self, batch: &Batch) -> Result<Vec<Moments>> {
        batch.columns.iter().map(Moments::of).collect()
    }

    fn merge(&self, earlier: Vec<Moments>, later: Vec<Moments>) -> Result<Vec<Moments>> {
        let pairs = earlier.into_iter().zip(later);
        Ok(pairs.map(|(earlier, later)| earlier.merge(later)).collect())
    }

    fn finish(&self, summary: Vec<Moments>) -> Result<Vec<Line>> {
        let columns = summary.into_iter().zip(&self.fields);
        let lines = columns.map(|(moments, field)| self.line(moments, field));
        Ok(lines.collect())
    }

    fn outputs(&self, _: &Vec<Line>) -> Vec<Field> {
        let outputs = self.fields.iter().map(|field| match field.data_type {
            DataType::Float32 => field.clone(),
            _ => field.with_type(DataType::Float64),
        });
        outputs.collect()
    }

    fn apply(&self, lines: &Vec<Line>, batch: Batch) -> Result<Vec<Column>> {
        let mut outputs = Vec::new();
        for (column, line) in batch.columns.iter().zip(lines) {
            let values = column.to_f64()?;
            let scaled = values.iter().map(|&value| line.at(value));
            let values = match column.data_type() {
                DataType::Float32 => Values::Float32(scaled.map(|value| value as f32).collect()),
                _ => Values::Float64(scaled.collect()),
            };
            outputs.push(Column::new(values, column.validity().cloned())?);
        }
        Ok(outputs)
    }
}

millrace_sdk::export!(transform: Scale, name: "scale");

#[cfg(test)]
mod tests {
    use millrace_sdk::{Batch, Value, json, testing};

    use super::Scale;

    fn scale(options: Value, cells: &[Option<f64>]) -> Vec<Option<f64>> {
        let batch = Batch::new(vec![cells.iter().copied().collect()]);
        let columns = testing::fit::<Scale>(options, &["x"], &batch)
            .unwrap()
            .apply(batch)
            .unwrap();
        columns[0].numbers().unwrap().collect()
    }

    #[test]
    fn each_method_scales_and_keeps_nulls() {
        for (options, low, high) in [
            (json!({}), -1.0, 1.0),
            (json!({"with_mean": false}), -2.0, 0.0),
            (json!({"with_std": false}), -4.0, 4.0),
            (
                json!({"method": "minmax", "feature_range": [1, 3]}),
                1.0,
                3.0,
            ),
            (json!({"method": "maxabs"}), -1.0, 0.0),
        ] {
            let scaled = scale(options.clone(), &[Some(-8.0), None, Some(0.0)]);
            assert_eq!(scaled, [Some(low), None, Some(high)], "{options}");
        }
    }

    #[test]
    fn an_option_of_another_method_is_refused() {
        let batch = Batch::new(vec![[1.0, 2.0].into_iter().collect()]);
        for options in [
            json!({"feature_range": [-1, 1]}),
            json!({"method": "maxabs", "with_std": false}),
        ] {
            assert!(testing::fit::<Scale>(options, &["x"], &batch).is_err());
        }
    }

    #[test]
    fn a_large_offset_costs_no_precision() {
        assert_eq!(
            scale(json!({}), &[Some(1e12 - 1.0), Some(1e12 + 1.0)]),
            [Some(-1.0), Some(1.0)]
        );
    }

    #[test]
    fn a_constant_column_becomes_zero() {
        assert_eq!(scale(json!({}), &[Some(0.1); 7]), [Some(0.0); 7]);
        assert_eq!(scale(json!({}), &[None; 2]), [None; 2]);
    }

    #[test]
    fn a_column_that_varies_only_by_rounding_is_constant() {
        let tenths: f64 = [0.1; 1000].iter().sum();
        for [a, b] in [
            [0.3, 0.1 + 0.2],
            [-100.0, -tenths],
            [1e20, 1e20f64.next_up()],
        ] {
            for options in [
                json!({}),
                json!({"method": "minmax"}),
                json!({"with_std": false}),
            ] {
                assert_eq!(
                    scale(options.clone(), &[Some(a), Some(b)]),
                    [Some(0.0); 2],
                    "{a}, {options}"
                );
            }
            for options in [json!({"method": "maxabs"}), json!({"with_mean": false})] {
                let scaled = scale(options.clone(), &[Some(a), Some(b)]);
                assert_eq!(scaled[0], scaled[1], "{a}, {options}");
            }
        }
    }

    #[test]
    fn single_precision_has_coarser_rounding() {
        let scaled = |cells: [f32; 2]| {
            let batch = Batch::new(vec![cells.into_iter().collect()]);
            let columns = testing::fit::<Scale>(json!({}), &["x"], &batch)
                .unwrap()
                .apply(batch)
                .unwrap();
            columns[0].numbers().unwrap().flatten().collect::<Vec<_>>()
        };
        assert_eq!(scaled([0.3, 0.3f32.next_up()]), [0.0, 0.0]);
        assert_eq!(scaled([16_000_000.0, 16_000_001.0]), [-1.0, 1.0]);
    }

    #[test]
    fn a_real_spread_scales_however_small() {
        for [a, b] in [
            [-1e-18, 1e-18],
            [0.0, 1e-18],
            [1e15, 1e15 + 2.0],
            [1e9, 1e9 + 0.0009765625],
        ] {
            assert_eq!(
                scale(json!({}), &[Some(a), Some(b)]),
                [Some(-1.0), Some(1.0)],
                "{a}, {b}"
            );
        }
    }
}
