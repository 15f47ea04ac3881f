//! Turns inputs into the terms that a solver sees, and its weights back into a model's.
//!
//! Numbers are standardised. Levels and slots that occur in training become sparse terms, scaled to
//! at most about 1 and numbered from the commonest, so that the weights in most demand share cache
//! lines.

use std::{
    iter::{repeat, zip},
    ops::Range,
};

use rayon::prelude::*;

use super::{
    Coefficients, Terms,
    coefficients::term_count,
    design::{RUN_ROWS, Run},
    moments::Moments,
};
use crate::{
    Dataset, Error, InputKind, Monitor, Subset,
    block::{Block, Column},
    collective::Collective,
};

pub(super) struct TermMap {
    /// For each input, its first place among all the sparse inputs' levels and slots; then their
    /// number.
    starts: Vec<usize>,
    /// The dense terms after the intercept.
    numbers: Vec<Number>,
    /// The term at each sparse place.
    term_at: Vec<u32>,
    /// What each term's values were divided by.
    pub scales: Vec<f64>,
    /// How many training rows of all ranks have each term.
    pub counts: Vec<u32>,
}

const NO_TERM: u32 = u32::MAX;

/// A numeric input, whose term is `(value - mean) * factor`.
#[derive(Clone, Copy)]
struct Number {
    input: usize,
    mean: f64,
    /// 0 for a constant column, which so keeps a weight of 0.
    factor: f64,
}

impl TermMap {
    /// Reads the source, and returns this rank's training and validation rows as well.
    pub(super) fn load(
        data: &Dataset<'_>,
        monitor: &dyn Monitor,
    ) -> Result<(Self, [Vec<Run>; 2]), Error> {
        let mut map = Self::with_numbers(data, monitor)?;
        let blocks = data.map_blocks(monitor, "loading", |index, block| {
            Ok([&data.train, &data.valid].map(|subset| map.runs(subset, index, block)))
        })?;
        let mut runs = [Vec::new(), Vec::new()];
        for [train, valid] in blocks {
            runs[0].extend(train);
            runs[1].extend(valid);
        }
        map.number_sparse_terms(data.gang, &runs[0])?;
        let all = runs.par_iter_mut().flatten();
        all.for_each(|run| map.renumber(run));
        Ok((map, runs))
    }

    pub(super) fn len(&self) -> usize {
        self.scales.len()
    }

    fn with_numbers(data: &Dataset<'_>, monitor: &dyn Monitor) -> Result<Self, Error> {
        let mut starts = vec![0];
        let mut places = 0;
        let mut inputs = Vec::new();
        for (index, input) in data.inputs.iter().enumerate() {
            match input.kind {
                InputKind::Number => inputs.push(index),
                _ => places += term_count(input),
            }
            starts.push(places);
        }
        let mut moments = Vec::new();
        if !inputs.is_empty() {
            let blocks = data.map_blocks(monitor, "measuring", |index, block| {
                let columns = inputs.iter().map(|&input| &block.columns[input]);
                Ok(Vec::from_iter(
                    columns.map(|column| Moments::of(column, &data.train, index)),
                ))
            })?;
            moments = Moments::of_all(data.gang, inputs.len(), &blocks)?;
        }
        let mut scales = vec![1.0];
        let mut numbers = Vec::new();
        for (input, moments) in inputs.into_iter().zip(moments) {
            if !moments.squares.is_finite() {
                let name = &data.inputs[input].name;
                let problem = format!("column `{name}` has numbers too large to square");
                return Err(Error::Data(problem));
            }
            let deviation = moments.deviation();
            scales.push(deviation.unwrap_or(1.0));
            numbers.push(Number {
                input,
                mean: moments.mean,
                factor: deviation.map_or(0.0, f64::recip),
            });
        }
        let counts = vec![data.train.total_rows() as u32; scales.len()];
        Ok(Self {
            starts,
            numbers,
            term_at: Vec::new(),
            scales,
            counts,
        })
    }

    /// A subset's rows of one block, with sparse places where their terms will be.
    fn runs(&self, subset: &Subset, index: usize, block: &Block) -> Vec<Run> {
        let firsts = subset.rows_of(index).step_by(RUN_ROWS);
        let runs = zip(subset.places(index).chunks(RUN_ROWS), firsts).map(|(places, first)| {
            let mut run = Run {
                rows: first..first + places.len(),
                dense: self.dense_rows(block, places),
                dense_width: 1 + self.numbers.len(),
                offsets: vec![0],
                terms: Vec::new(),
                values: Vec::new(),
            };
            self.add_sparse_rows(block, places, &mut run);
            run.compact();
            run
        });
        runs.collect()
    }

    /// For each row, 1 for the intercept and then its standardised numbers.
    fn dense_rows(&self, block: &Block, places: &[u16]) -> Vec<f32> {
        let width = 1 + self.numbers.len();
        let mut dense = vec![1.0; places.len() * width];
        for (term, number) in (1..).zip(&self.numbers) {
            for (row, &place) in dense.chunks_exact_mut(width).zip(places) {
                let value = block.columns[number.input].number(place.into(), 0);
                let standard = ((value - number.mean) * number.factor).clamp(-1e30, 1e30) as f32;
                row[term] = if value.is_finite() { standard } else { 0.0 };
            }
        }
        dense
    }

    fn add_sparse_rows(&self, block: &Block, places: &[u16], run: &mut Run) {
        let mut columns = Vec::from_iter(zip(&block.columns, self.spans()));
        columns.retain(|(_, span)| !span.is_empty());
        for &place in places {
            for (column, span) in &columns {
                let mut push = |(slot, value): (usize, f32)| {
                    if slot < span.len() && value.is_finite() && value != 0.0 {
                        run.terms.push((span.start + slot) as u32);
                        run.values.push(value);
                    }
                };
                match column {
                    Column::Codes(codes) => push((codes[usize::from(place)] as usize, 1.0)),
                    Column::Sparse(rows) => rows.row(place.into()).for_each(push),
                    Column::F32(_) | Column::F64(_) | Column::Unread => {}
                }
            }
            run.offsets.push(run.terms.len());
        }
    }

    /// Each input's sparse places.
    fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.starts.windows(2).map(|pair| pair[0]..pair[1])
    }

    fn number_sparse_terms(&mut self, gang: &dyn Collective, train: &[Run]) -> Result<(), Error> {
        // For each place, how many rows have it and the bits of its largest magnitude.
        let mut seen = vec![[0u32; 2]; self.starts[self.starts.len() - 1]];
        for run in train {
            for (&place, value) in zip(&run.terms, run.values.iter().chain(repeat(&1.0))) {
                let [count, largest] = &mut seen[place as usize];
                *count += 1;
                *largest = value.abs().to_bits().max(*largest);
            }
        }
        // The bits of numbers that are not negative order as they do.
        gang.combine(&mut seen, |own, theirs| {
            [own[0].saturating_add(theirs[0]), own[1].max(theirs[1])]
        })?;
        let mut places = Vec::from_iter((0..seen.len()).filter(|&place| seen[place][0] > 0));
        places.sort_by_key(|&place| std::cmp::Reverse(seen[place][0]));
        self.term_at = vec![NO_TERM; seen.len()];
        for place in places {
            let [count, largest] = seen[place];
            self.term_at[place] = self.scales.len() as u32;
            // A power of two, so that dividing by it loses nothing.
            let scale = f32::from_bits(largest.max(f32::MIN_POSITIVE.to_bits()) & 0xff80_0000);
            self.scales.push(scale.into());
            self.counts.push(count);
        }
        Ok(())
    }

    /// Replaces sparse places by their terms, and drops those that training never saw.
    fn renumber(&self, run: &mut Run) {
        run.values.resize(run.terms.len(), 1.0);
        let mut start = 0;
        let mut kept = 0;
        for end in &mut run.offsets[1..] {
            for cell in start..*end {
                let term = self.term_at[run.terms[cell] as usize];
                if let Some(&scale) = self.scales.get(term as usize) {
                    run.terms[kept] = term;
                    run.values[kept] = run.values[cell] / scale as f32;
                    kept += 1;
                }
            }
            start = std::mem::replace(end, kept);
        }
        run.terms.truncate(kept);
        run.values.truncate(kept);
        run.compact();
    }

    /// `weights` are the solver's, output after output.
    pub(super) fn coefficients(&self, weights: &[f64]) -> Coefficients {
        let mut terms = Vec::from_iter(self.spans().map(|span| {
            let own = self.term_at[span].iter();
            let weights = own.flat_map(|&term| self.unscaled(weights, term as usize));
            Terms {
                weights: weights.collect(),
                fill: 0.0,
            }
        }));
        let mut intercepts: Vec<f64> = self.unscaled(weights, 0).collect();
        for (term, &Number { input, mean, .. }) in (1..).zip(&self.numbers) {
            terms[input].weights = self.unscaled(weights, term).collect();
            terms[input].fill = mean;
            for (intercept, weight) in zip(&mut intercepts, &terms[input].weights) {
                *intercept -= weight * mean;
            }
        }
        Coefficients { intercepts, terms }
    }

    /// A term's weight for each output, in its input's units. They are 0 for [`NO_TERM`].
    fn unscaled(&self, weights: &[f64], term: usize) -> impl Iterator<Item = f64> {
        let by_output = weights.chunks(self.len()).map(move |own| own.get(term));
        by_output.map(move |weight| weight.map_or(0.0, |weight| weight / self.scales[term]))
    }
}

impl Run {
    fn compact(&mut self) {
        if self.values.iter().all(|&value| value == 1.0) {
            self.values.clear();
        }
        self.terms.shrink_to_fit();
        self.values.shrink_to_fit();
    }
}
