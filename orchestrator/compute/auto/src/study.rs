//! All that members learn from, and each fold's view of it.

use arrow_array::RecordBatch;
use millrace_learn::{Dataset, Error, Model, Session, Solo, Source};
use rayon::prelude::*;

use crate::{
    feature::{Encoder, Feature, Rows},
    folds::Folds,
    reading::Kind,
    signals::Signals,
    tally::{Key, Tally},
    target::Target,
};

/// With no more levels than this, trees split a category one level against the rest.
pub(crate) const FEW_LEVELS: usize = 3;

pub(crate) struct Study<'a> {
    pub signals: Signals,
    /// Those of categories, and then those of interactions.
    pub tallies: Vec<Tally>,
    /// How many of the tallies are of categories.
    pub categories: usize,
    pub target: Target,
    pub folds: Folds,
    /// The target of [`Folds::held_out`].
    pub held_out: Target,
    pub session: Session<'a>,
}

/// Some features of all rows, while one fold is held out.
pub(crate) struct Turn<'a> {
    study: &'a Study<'a>,
    features: &'a [Feature],
    pub fold: usize,
}

impl<'a> Study<'a> {
    /// With a tally for each category that has more than a few levels.
    pub(crate) fn new(
        signals: Signals,
        target: Target,
        folds: Folds,
        session: Session<'a>,
    ) -> Self {
        let has_many_levels = |kind| matches!(kind, Kind::Codes { levels } if levels > FEW_LEVELS);
        let categories = signals.kinds().filter(|&(_, kind)| has_many_levels(kind));
        let keys = Vec::from_iter(categories.map(|(signal, _)| Key(signal, None)));
        let mut study = Self {
            held_out: target.of_rows(&folds.held_out()),
            signals,
            tallies: Vec::new(),
            categories: keys.len(),
            target,
            folds,
            session,
        };
        study.add_tallies(&keys);
        study
    }

    pub(crate) fn encoder(&self) -> Encoder<'_> {
        Encoder {
            readings: &self.signals.readings,
            tallies: &self.tallies,
        }
    }

    pub(crate) fn add_tallies(&mut self, keys: &[Key]) {
        let tally = |&key| Tally::new(key, &self.signals, &self.target, &self.folds);
        let tallies: Vec<Tally> = keys.par_iter().map(tally).collect();
        self.tallies.extend(tallies);
    }

    pub(crate) fn turns<'t>(&'t self, features: &'t [Feature]) -> Vec<Turn<'t>> {
        let turn = |fold| Turn {
            study: self,
            features,
            fold,
        };
        (0..self.folds.turns).map(turn).collect()
    }
}

impl Turn<'_> {
    pub(crate) fn dataset(&self) -> Dataset<'_> {
        let Study { target, folds, .. } = self.study;
        let [train, valid] = folds.subsets(self.fold, target);
        let classes = 0..target.objective.classes().unwrap_or(0);
        Dataset {
            gang: &Solo,
            inputs: self.study.encoder().inputs(self.features).into(),
            source: self,
            objective: target.objective,
            classes: classes.map(|class| class.to_string()).collect(),
            train,
            valid,
        }
    }

    /// A model's scores of the training rows and of the held-out rows, each row after row.
    pub(crate) fn scores(&self, model: &Model) -> Result<[Vec<f64>; 2], Error> {
        let Study { target, folds, .. } = self.study;
        let mut scores = [Vec::new(), Vec::new()];
        for (block, rows) in folds.blocks.iter().enumerate() {
            let found = model.raw_scores(&self.read(block)?)?;
            for (row, found) in rows.clone().zip(found.chunks(target.outputs())) {
                scores[usize::from(usize::from(folds.of_row[row]) == self.fold)].extend(found);
            }
        }
        Ok(scores)
    }
}

impl Source for Turn<'_> {
    fn read(&self, block: usize) -> Result<RecordBatch, Error> {
        let Study { signals, folds, .. } = self.study;
        let own_folds = &folds.of_row[folds.blocks[block].clone()];
        let rows = Rows {
            signals: &signals.blocks[block],
            count: own_folds.len(),
            folds: Some((own_folds, self.fold as u8)),
        };
        Ok(self.study.encoder().encode(self.features, rows))
    }
}
