//! Turns inputs into the terms that a solver sees, and its weights back into a model's.
//!
//! Numbers are standardised. Levels and slots that occur in training become sparse terms, scaled to at most
//! about 1 and numbered from the commonest, so that the weights in most demand share cache lines.

use rayon::prelude::*;

use super::{
    Coefficients, Terms,
    coefficients::term_count,
    design::{RUN_ROWS, Run},
    moments::Moments,
};
use crate::{
    Dataset, Error, Input, InputKind, Monitor, Subset,
    block::{Block, Column},
    collective::Collective,
};

pub(super) struct TermMap {
    /// For each input, its first place among all the sparse inputs' levels and slots; then their number.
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
        let (train, valid): (Vec<_>, Vec<_>) = blocks
            .into_iter()
            .map(|[train, valid]| (train, valid))
            .unzip();
        let mut runs =
            [train, valid].map(|blocks| blocks.into_iter().flatten().collect::<Vec<_>>());
        map.number_sparse_terms(data.gang, &runs[0])?;
        runs.par_iter_mut()
            .flatten()
            .for_each(|run| map.renumber(run));
        Ok((map, runs))
    }

    pub(super) fn len(&self) -> usize {
        self.scales.len()
    }

    fn with_numbers(data: &Dataset<'_>, monitor: &dyn Monitor) -> Result<Self, Error> {
        let is_number = |input: &Input| input.kind == InputKind::Number;
        let mut starts = vec![0];
        for input in data.inputs.iter() {
            starts.push(
                starts[starts.len() - 1]
                    + if is_number(input) {
                        0
                    } else {
                        term_count(input)
                    },
            );
        }
        let inputs: Vec<usize> = (0..data.inputs.len())
            .filter(|&input| is_number(&data.inputs[input]))
            .collect();
        let mut moments = Vec::new();
        if !inputs.is_empty() {
            let blocks = data.map_blocks(monitor, "measuring", |index, block| {
                let of = |&input: &usize| Moments::of(&block.columns[input], &data.train, index);
                Ok(inputs.iter().map(of).collect::<Vec<_>>())
            })?;
            moments = Moments::of_all(data.gang, inputs.len(), &blocks)?;
        }
        let mut scales = vec![1.0];
        let mut numbers = Vec::new();
        for (input, moments) in inputs.into_iter().zip(moments) {
            if !moments.squares.is_finite() {
                return Err(Error::Data(format!(
                    "column `{}` has numbers too large to square",
                    data.inputs[input].name
                )));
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
        let dense_width = 1 + self.numbers.len();
        let sparse: Vec<_> = block
            .columns
            .iter()
            .zip(self.starts.windows(2))
            .filter(|(_, span)| span[0] < span[1])
            .collect();
        let run = |(places, first): (&[u16], usize)| {
            let mut dense = vec![1.0; places.len() * dense_width];
            for (
                term,
                &Number {
                    input,
                    mean,
                    factor,
                },
            ) in (1..).zip(&self.numbers)
            {
                for (row, &place) in dense.chunks_exact_mut(dense_width).zip(places) {
                    let value = block.columns[input].number(place.into(), 0);
                    row[term] = if value.is_finite() {
                        ((value - mean) * factor).clamp(-1e30, 1e30) as f32
                    } else {
                        0.0
                    };
                }
            }
            let (mut offsets, mut terms, mut values) = (vec![0], Vec::new(), Vec::new());
            for &place in places {
                for &(column, span) in &sparse {
                    let mut push = |(slot, value): (usize, f32)| {
                        if slot < span[1] - span[0] && value.is_finite() && value != 0.0 {
                            terms.push((span[0] + slot) as u32);
                            values.push(value);
                        }
                    };
                    match column {
                        Column::Codes(codes) => push((codes[usize::from(place)] as usize, 1.0)),
                        Column::Sparse(rows) => rows.row(place.into()).for_each(push),
                        Column::F32(_) | Column::F64(_) | Column::Unread => {}
                    }
                }
                offsets.push(terms.len());
            }
            let mut run = Run {
                rows: first..first + places.len(),
                dense,
                dense_width,
                offsets,
                terms,
                values,
            };
            run.compact();
            run
        };
        subset
            .places(index)
            .chunks(RUN_ROWS)
            .zip(subset.rows_of(index).step_by(RUN_ROWS))
            .map(run)
            .collect()
    }

    fn number_sparse_terms(&mut self, gang: &dyn Collective, train: &[Run]) -> Result<(), Error> {
        // For each place, how many rows have it and the bits of its largest magnitude.
        let mut seen = vec![[0u32; 2]; self.starts[self.starts.len() - 1]];
        for run in train {
            for (&place, value) in run
                .terms
                .iter()
                .zip(run.values.iter().chain(std::iter::repeat(&1.0)))
            {
                let [count, largest] = &mut seen[place as usize];
                (*count, *largest) = (*count + 1, value.abs().to_bits().max(*largest));
            }
        }
        // The bits of numbers that are not negative order as they do.
        gang.combine(&mut seen, |own, theirs| {
            [own[0].saturating_add(theirs[0]), own[1].max(theirs[1])]
        })?;
        let mut places: Vec<usize> = (0..seen.len())
            .filter(|&place| seen[place][0] > 0)
            .collect();
        places.sort_by_key(|&place| std::cmp::Reverse(seen[place][0]));
        self.term_at = vec![NO_TERM; seen.len()];
        for place in places {
            self.term_at[place] = self.scales.len() as u32;
            // A power of two, so that dividing by it loses nothing.
            self.scales.push(
                f32::from_bits(seen[place][1].max(f32::MIN_POSITIVE.to_bits()) & 0xff80_0000)
                    .into(),
            );
            self.counts.push(seen[place][0]);
        }
        Ok(())
    }

    /// Replaces sparse places by their terms, and drops those that training never saw.
    fn renumber(&self, run: &mut Run) {
        run.values.resize(run.terms.len(), 1.0);
        let (mut start, mut kept) = (0, 0);
        for end in &mut run.offsets[1..] {
            for cell in start..*end {
                let term = self.term_at[run.terms[cell] as usize];
                if let Some(&scale) = self.scales.get(term as usize) {
                    (run.terms[kept], run.values[kept]) = (term, run.values[cell] / scale as f32);
                    kept += 1;
                }
            }
            (start, *end) = (*end, kept);
        }
        run.terms.truncate(kept);
        run.values.truncate(kept);
        run.compact();
    }

    /// `weights` are the solver's, output after output.
    pub(super) fn coefficients(&self, weights: &[f64]) -> Coefficients {
        let outputs = || weights.chunks(self.len());
        let unscaled = |term: usize| {
            outputs().map(move |weights| {
                weights
                    .get(term)
                    .map_or(0.0, |weight| weight / self.scales[term])
            })
        };
        let sparse = |span: &[usize]| {
            self.term_at[span[0]..span[1]]
                .iter()
                .flat_map(|&term| unscaled(term as usize))
                .collect()
        };
        let mut terms: Vec<Terms> = self
            .starts
            .windows(2)
            .map(|span| Terms {
                weights: sparse(span),
                fill: 0.0,
            })
            .collect();
        let mut intercepts: Vec<f64> = unscaled(0).collect();
        for (term, &Number { input, mean, .. }) in (1..).zip(&self.numbers) {
            terms[input] = Terms {
                weights: unscaled(term).collect(),
                fill: mean,
            };
            intercepts
                .iter_mut()
                .zip(&terms[input].weights)
                .for_each(|(intercept, weight)| *intercept -= weight * mean);
        }
        Coefficients { intercepts, terms }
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
