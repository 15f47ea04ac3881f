use millrace_sdk::{Batch, Column, DataType, Error, Field, Layout, Result, Transform, Values};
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

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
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
        // A long sum of doubles drifts by dozens of steps. Singles have too few digits to spare so many.
        let (epsilon, steps) = match data_type {
            DataType::Float32 => (f32::EPSILON.into(), 4.0),
            DataType::Float64 => (f64::EPSILON, 256.0),
            _ => (0.0, 0.0),
        };
        let step = value.abs() * epsilon;
        // Whole numbers are exact for as long as they fit, so counts and codes always differ.
        let slack = if step <= 2.0 {
            (step * steps).min(0.5)
        } else {
            step * steps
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

impl Scale {
    fn line(
        &self,
        Moments {
            count,
            mean,
            spread,
            least,
            greatest,
        }: Moments,
        field: &Field,
    ) -> Line {
        if count == 0.0 {
            return Line {
                from: 0.0,
                unit: 1.0,
                to: 0.0,
                constant: None,
            };
        }
        let Options {
            method,
            with_mean,
            with_std,
            feature_range: [low, high],
        } = self.options;
        let constant =
            Some(Constant::at(least, field.data_type)).filter(|constant| constant.covers(greatest));
        // A constant column is shifted and not scaled.
        let (greatest, spread) = if constant.is_some() {
            (least, 0.0)
        } else {
            (greatest, spread)
        };
        let or_one = |unit: f64| if unit > 0.0 { unit } else { 1.0 };
        let (from, unit, to) = match method {
            Method::Standard => {
                let from = if with_mean {
                    mean.clamp(least, greatest)
                } else {
                    0.0
                };
                let unit = if with_std {
                    or_one((spread / count).sqrt())
                } else {
                    1.0
                };
                (from, unit, 0.0)
            }
            Method::MinMax => (least, or_one(greatest - least) / (high - low), low),
            Method::MaxAbs => (0.0, or_one(greatest.max(-least)), 0.0),
        };
        Line {
            from,
            unit,
            to,
            constant,
        }
    }
}

impl Transform for Scale {
    type Options = Options;
    type Summary = Vec<Moments>;
    type Fitted = Vec<Line>;

    const ACCEPTS: &[DataType] = DataType::NUMBERS;
    const LAYOUT: Layout = Layout::SameColumns;

    fn new(options: Options, fields: &[Field], _: Option<&Field>) -> Result<Self> {
        if options.feature_range[0] >= options.feature_range[1] {
            return Err(Error::invalid(
                "`feature_range` must go from a lower number to a higher one",
            ));
        }
        if options.feature_range != Options::default().feature_range
            && !matches!(options.method, Method::MinMax)
        {
            return Err(Error::invalid("`feature_range` needs `method: minmax`"));
        }
        if !(options.with_mean && options.with_std || matches!(options.method, Method::Standard)) {
            return Err(Error::invalid(
                "`with_mean` and `with_std` need `method: standard`",
            ));
        }
        Ok(Self {
            options,
            fields: fields.to_vec(),
        })
    }

    fn fit(&self, batch: &Batch) -> Result<Vec<Moments>> {
        let moments = |column: &Column| {
            let values: Vec<f64> = column
                .numbers()?
                .flatten()
                .filter(|value| value.is_finite())
                .collect();
            let count = values.len() as f64;
            let mean = values.iter().sum::<f64>() / count.max(1.0);
            Ok(Moments {
                count,
                mean,
                spread: values
                    .iter()
                    .map(|value| (value - mean) * (value - mean))
                    .sum(),
                least: values.iter().copied().fold(f64::INFINITY, f64::min),
                greatest: values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            })
        };
        batch.columns.iter().map(moments).collect()
    }

    fn merge(&self, earlier: Vec<Moments>, later: Vec<Moments>) -> Result<Vec<Moments>> {
        let join = |(a, b): (Moments, Moments)| {
            let (count, distance) = (a.count + b.count, b.mean - a.mean);
            let share = b.count / count.max(1.0);
            Moments {
                count,
                mean: a.mean + distance * share,
                spread: a.spread + b.spread + distance * a.count * share * distance,
                least: a.least.min(b.least),
                greatest: a.greatest.max(b.greatest),
            }
        };
        Ok(earlier.into_iter().zip(later).map(join).collect())
    }

    fn finish(&self, summary: Vec<Moments>) -> Result<Vec<Line>> {
        Ok(summary
            .into_iter()
            .zip(&self.fields)
            .map(|(moments, field)| self.line(moments, field))
            .collect())
    }

    fn outputs(&self, _: &Vec<Line>) -> Vec<Field> {
        let output = |field: &Field| match field.data_type {
            DataType::Float32 => field.clone(),
            _ => field.with_type(DataType::Float64),
        };
        self.fields.iter().map(output).collect()
    }

    fn apply(&self, lines: &Vec<Line>, batch: Batch) -> Result<Vec<Column>> {
        let scale = |(column, line): (&Column, &Line)| {
            let values = column.to_f64()?;
            let scaled = values.iter().map(|&value| line.at(value));
            let values = match column.data_type() {
                DataType::Float32 => Values::Float32(scaled.map(|value| value as f32).collect()),
                _ => Values::Float64(scaled.collect()),
            };
            Column::new(values, column.validity().cloned())
        };
        batch.columns.iter().zip(lines).map(scale).collect()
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
