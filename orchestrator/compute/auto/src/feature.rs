//! What a member's trainer is given: columns that are worked out from signals and tallies.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, RecordBatch, types::Float32Type};
use millrace_learn::{Input, InputKind};
use millrace_table::arrays::{self, Vectors, VectorsBuilder};
use serde::{Deserialize, Serialize};

use crate::{
    reading::{Kind, Reading},
    tally::{Barred, Tally},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Feature {
    /// A signal as it is.
    Plain {
        signal: usize,
    },
    /// 1 for each of a sparse signal's first slots that a row has.
    Presence {
        signal: usize,
        width: u32,
    },
    /// A number, kept within `bounds` and multiplied by `scale`.
    Line {
        signal: usize,
        bounds: [f32; 2],
        scale: f32,
    },
    /// A slot for each knot, and one for nulls. A number is shared between the knots on either side,
    /// so that a weight for each makes a broken line.
    Curve {
        signal: usize,
        knots: Vec<f32>,
        height: f32,
    },
    Mean {
        tally: usize,
        output: usize,
    },
    Count {
        tally: usize,
    },
    /// A slot for each group.
    Group {
        tally: usize,
    },
}

/// All that features are worked out by.
#[derive(Clone, Copy)]
pub(crate) struct Encoder<'a> {
    pub readings: &'a [Reading],
    pub tallies: &'a [Tally],
}

/// Some rows' signals.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub signals: &'a [ArrayRef],
    pub count: usize,
    /// For training rows: the fold of each, and the fold that is held out.
    pub folds: Option<(&'a [u8], u8)>,
}

impl Encoder<'_> {
    /// Whether all that the feature names is there, and of the right kind.
    pub(crate) fn can_make(self, feature: &Feature) -> bool {
        let kind = |signal: &usize| self.readings.get(*signal).map(Reading::kind);
        match feature {
            Feature::Plain { signal } => kind(signal).is_some(),
            Feature::Presence { signal, .. } => matches!(kind(signal), Some(Kind::Sparse { .. })),
            Feature::Line { signal, bounds, .. } => {
                kind(signal) == Some(Kind::Numbers) && bounds[0] <= bounds[1]
            }
            Feature::Curve { signal, knots, .. } => {
                let ascends = knots.is_sorted_by(|a, b| a < b);
                kind(signal) == Some(Kind::Numbers) && !knots.is_empty() && ascends
            }
            Feature::Mean { tally, output } => self
                .tallies
                .get(*tally)
                .is_some_and(|it| *output < it.outputs),
            Feature::Count { tally } | Feature::Group { tally } => *tally < self.tallies.len(),
        }
    }

    /// The raw columns that a feature comes from.
    pub(crate) fn columns(self, feature: &Feature) -> Vec<usize> {
        let signals = match *feature {
            Feature::Plain { signal }
            | Feature::Presence { signal, .. }
            | Feature::Line { signal, .. }
            | Feature::Curve { signal, .. } => vec![signal],
            Feature::Mean { tally, .. } | Feature::Count { tally } | Feature::Group { tally } => {
                self.tallies[tally].key.signals().collect()
            }
        };
        Vec::from_iter(signals.into_iter().map(|it| self.readings[it].column))
    }

    pub(crate) fn inputs(self, features: &[Feature]) -> Vec<Input> {
        let input = |(number, feature): (usize, _)| Input {
            name: number.to_string(),
            kind: self.input_kind(feature),
        };
        features.iter().enumerate().map(input).collect()
    }

    pub(crate) fn encode(self, features: &[Feature], rows: Rows<'_>) -> RecordBatch {
        let columns = features.iter().map(|feature| self.column(feature, rows));
        arrays::batch(features.iter().map(|_| ""), columns.collect(), rows.count)
    }

    fn input_kind(self, feature: &Feature) -> InputKind {
        let sparse = |width: usize| InputKind::Sparse {
            width: width as u32,
            names: Vec::new(),
        };
        match feature {
            Feature::Plain { signal } => match self.readings[*signal].kind() {
                Kind::Numbers => InputKind::Number,
                Kind::Codes { levels } => InputKind::Category {
                    // The trainer is given codes, so the names need only be in order.
                    levels: (0..levels).map(|code| format!("{code:010}")).collect(),
                },
                Kind::Sparse { width } => sparse(width as usize),
            },
            Feature::Presence { width, .. } => sparse(*width as usize),
            Feature::Curve { knots, .. } => sparse(knots.len() + 1),
            Feature::Group { tally } => sparse(self.tallies[*tally].len()),
            Feature::Line { .. } | Feature::Mean { .. } | Feature::Count { .. } => {
                InputKind::Number
            }
        }
    }

    fn column(self, feature: &Feature, rows: Rows<'_>) -> ArrayRef {
        let numbers = |signal: usize| arrays::values::<Float32Type>(&rows.signals[signal]);
        match *feature {
            Feature::Plain { signal } => rows.signals[signal].clone(),
            Feature::Presence { signal, width } => presence(&rows.signals[signal], width),
            Feature::Line {
                signal,
                bounds: [least, most],
                scale,
            } => {
                let scaled = numbers(signal).iter().map(|x| x.clamp(least, most) * scale);
                Arc::new(Float32Array::from_iter_values(scaled))
            }
            Feature::Curve {
                signal,
                ref knots,
                height,
            } => curve(numbers(signal), knots, height),
            Feature::Mean { tally, output } => {
                let tally = &self.tallies[tally];
                statistic(tally, rows, |group, barred| {
                    tally.mean(group, output, barred)
                })
            }
            Feature::Count { tally } => {
                let tally = &self.tallies[tally];
                statistic(tally, rows, |group, barred| tally.count(group, barred))
            }
            Feature::Group { tally } => one_hot(&self.tallies[tally], rows),
        }
    }
}

/// A row of no known group gets 0.
fn statistic(tally: &Tally, rows: Rows<'_>, of: impl Fn(usize, Barred) -> f32) -> ArrayRef {
    let values = tally.key.values(rows.signals).into_iter().enumerate();
    let statistics = values.map(|(row, value)| {
        let barred = rows.folds.map(|(own, held_out)| [own[row], held_out]);
        tally.group(value).map_or(0.0, |group| of(group, barred))
    });
    Arc::new(Float32Array::from_iter_values(statistics))
}

fn one_hot(tally: &Tally, rows: Rows<'_>) -> ArrayRef {
    let mut vectors = VectorsBuilder::default();
    for value in tally.key.values(rows.signals) {
        if let Some(group) = tally.group(value) {
            vectors.push(group as u32, 1.0);
        }
        vectors.end_row();
    }
    vectors.finish(None)
}

fn presence(signal: &ArrayRef, width: u32) -> ArrayRef {
    let given = Vectors::of(signal).expect("the signal is sparse");
    let mut vectors = VectorsBuilder::default();
    for row in 0..signal.len() {
        for &slot in given.row(row).0.iter().take_while(|&&slot| slot < width) {
            vectors.push(slot, 1.0);
        }
        vectors.end_row();
    }
    vectors.finish(None)
}

fn curve(numbers: &[f32], knots: &[f32], height: f32) -> ArrayRef {
    let mut vectors = VectorsBuilder::default();
    for &number in numbers {
        let above = knots.partition_point(|&knot| knot <= number);
        if number.is_nan() {
            vectors.push(knots.len() as u32, height);
        } else if above == 0 || above == knots.len() || knots[above - 1] == number {
            vectors.push(above.saturating_sub(1) as u32, height);
        } else {
            let share = (number - knots[above - 1]) / (knots[above] - knots[above - 1]);
            vectors.push(above as u32 - 1, height * (1.0 - share));
            vectors.push(above as u32, height * share);
        }
        vectors.end_row();
    }
    vectors.finish(None)
}
