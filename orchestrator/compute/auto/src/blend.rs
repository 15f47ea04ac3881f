//! The model that `auto` makes.

use std::iter::zip;

use arrow_array::{RecordBatch, types::UInt32Type};
use millrace_learn::{Error, Model, Objective};
use millrace_table::{Field, arrays};
use serde::{Deserialize, Serialize};

use crate::{
    feature::{Encoder, Feature, Rows},
    member::Part,
    reading::{Kind, Reading, Rule, UNSEEN},
    tally::Tally,
};

/// The first byte of a stored blend. Every earlier version must stay readable.
const VERSION: u8 = 1;

/// Encoders and members. It is checked as it is read, so one that exists can be applied.
pub struct Blend {
    objective: Objective,
    readings: Vec<Reading>,
    tallies: Vec<Tally>,
    base: Vec<f64>,
    least: f64,
    members: Vec<Weighted>,
    /// By column, the signal whose unseen levels are worth a warning.
    categories: Vec<Option<usize>>,
}

struct Weighted {
    weight: f64,
    features: Vec<Feature>,
    model: Model,
}

/// A raw score is `base`, plus each part's score times its weight.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stored {
    pub readings: Vec<Reading>,
    pub tallies: Vec<Tally>,
    pub base: Vec<f64>,
    /// No prediction is lower: 0 for a label that is never negative.
    pub least: f64,
    pub parts: Vec<(f64, Part)>,
}

impl Stored {
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        postcard::to_extend(self, vec![VERSION]).expect("a blend is plain data")
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        match bytes {
            [VERSION, rest @ ..] => {
                postcard::from_bytes(rest).map_err(|error| Error::Model(error.to_string()))
            }
            [version, ..] if *version > VERSION => Err(Error::Data(format!(
                "the blend has format {version}, which needs a newer millrace"
            ))),
            _ => Err(Error::Model("it is not a blend".to_owned())),
        }
    }

    fn suits(&self, fields: &[Field], objective: Objective) -> bool {
        let is_plain = |signal: usize| {
            let kind = self.readings.get(signal).map(Reading::kind);
            matches!(kind, Some(Kind::Numbers | Kind::Codes { .. }))
        };
        let is_sound = |tally: &Tally| tally.is_whole() && tally.key.signals().all(is_plain);
        self.base.len() == objective.outputs()
            && self.readings.iter().all(|reading| reading.suits(fields))
            && self.tallies.iter().all(is_sound)
    }
}

impl Blend {
    /// Reads [`Trained::blend`](crate::Trained::blend), given the columns and the objective that it
    /// was trained with.
    pub fn from_bytes(bytes: &[u8], fields: &[Field], objective: Objective) -> Result<Self, Error> {
        let stored = Stored::from_bytes(bytes)?;
        if !stored.suits(fields, objective) {
            return Err(Error::Model("its parts do not fit together".to_owned()));
        }
        let encoder = Encoder {
            readings: &stored.readings,
            tallies: &stored.tallies,
        };
        let mut members = Vec::new();
        for (weight, part) in stored.parts {
            members.push(Weighted {
                weight,
                model: part.model(encoder, objective)?,
                features: part.features,
            });
        }
        Ok(Self {
            objective,
            categories: categories(&stored.readings, fields.len()),
            readings: stored.readings,
            tallies: stored.tallies,
            base: stored.base,
            least: stored.least,
            members,
        })
    }

    /// The fields that it reads, some more than once.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.readings.iter().map(|reading| reading.column)
    }

    /// As [`Model::predict_counting_unseen`], from a column for each of the fields.
    pub fn predict(&self, batch: &RecordBatch, unseen: &mut [u64]) -> Result<Vec<f64>, Error> {
        let read = |reading: &Reading| reading.rule.read(batch.column(reading.column));
        let signals = Vec::from_iter(self.readings.iter().map(read));
        for (unseen, signal) in zip(unseen, &self.categories) {
            if let Some(signal) = *signal {
                let codes = arrays::values::<UInt32Type>(&signals[signal]);
                *unseen += codes.iter().filter(|&&code| code == UNSEEN).count() as u64;
            }
        }

        let encoder = Encoder {
            readings: &self.readings,
            tallies: &self.tallies,
        };
        let rows = Rows {
            signals: &signals,
            count: batch.num_rows(),
            folds: None,
        };
        let mut scores = self.base.repeat(rows.count);
        for member in &self.members {
            let features = encoder.encode(&member.features, rows);
            for (score, gain) in zip(&mut scores, member.model.raw_scores(&features)?) {
                *score += member.weight * gain;
            }
        }
        self.objective.apply_link(&mut scores);
        scores.iter_mut().for_each(|it| *it = it.max(self.least));
        Ok(scores)
    }
}

/// New texts are to be expected in a column that is free text too.
fn categories(readings: &[Reading], columns: usize) -> Vec<Option<usize>> {
    let mut categories = vec![None; columns];
    for (signal, reading) in readings.iter().enumerate() {
        match reading.rule {
            Rule::Levels(_) => categories[reading.column] = Some(signal),
            Rule::Terms(_) => categories[reading.column] = None,
            _ => {}
        }
    }
    categories
}
