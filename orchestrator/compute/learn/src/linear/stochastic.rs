//! The epochs of mini-batch SGD and Adam: alone, in step with a gang, or running ahead of it.

use std::{panic::resume_unwind, thread};

use super::{
    Optimizer, Options,
    batches::Batches,
    exchange::{Client, Owner},
    gradient::{Gradient, Scale},
    problem::Problem,
    shard::{Momentum, Pace, Shard},
};
use crate::{
    Error, Monitor, Objective,
    random::{Purpose, Stream},
};

/// Progress is reported after every so many batches.
const REPORT_EVERY: usize = 256;

pub(super) struct Descent<'a> {
    problem: &'a Problem<'a>,
    options: &'a Options,
    pub shard: Shard<'a>,
    /// How many batches a rank may be ahead of the slowest.
    max_lead: usize,
    /// How many rows the ranks take together for each batch.
    span: usize,
    scale: Scale,
    /// In the first epoch.
    pace: Pace,
}

impl<'a> Descent<'a> {
    /// `counts` says how many of all training rows have each term.
    pub(super) fn new(
        problem: &'a Problem<'a>,
        options: &'a Options,
        counts: &'a [u32],
        weights: &[f64],
        momentum: Momentum,
    ) -> Result<Self, Error> {
        let Problem { train, gang, .. } = *problem;
        let rows = train.total_rows();
        let max_lead = if gang.size() > 1 {
            options.max_lead()
        } else {
            0
        };
        let batch_size = options.batch_size().min(rows);
        let mut span = batch_size;
        if max_lead > 0 {
            // Each rank's rows now make a step of their own. All take as many steps as the rank
            // with the most rows needs, so that their clocks compare and every row counts alike.
            let mut most = [train.len() as u64];
            gang.combine(&mut most, u64::max)?;
            span = rows.div_ceil((most[0] as usize).div_ceil(batch_size).max(1));
        }
        let scale = Scale::new(problem, span)?;
        let rate = match options.learning_rate {
            Some(rate) => rate,
            None => default_rate(problem, options, span.div_ceil(batch_size))?,
        };
        let per_row = rows as f64 / (train.total_weight(gang)? * batch_size as f64);
        let pace = Pace {
            rate,
            per_row,
            per_unit: per_row / scale.units,
        };
        let momentum = (options.optimizer == Optimizer::Adam).then_some(momentum);
        let shard = Shard::new(problem, counts, weights, momentum);
        Ok(Self {
            problem,
            options,
            shard,
            max_lead,
            span,
            scale,
            pace,
        })
    }

    /// Makes a pass over the rows, and leaves all ranks' weights in `weights`. Returns whether it
    /// was stable.
    pub(super) fn epoch(
        &mut self,
        number: usize,
        weights: &mut Vec<f64>,
        monitor: &dyn Monitor,
    ) -> Result<bool, Error> {
        let problem = self.problem;
        let Problem { train, gang, .. } = *problem;
        let rows = train.total_rows();
        let stream = Stream::new(self.options.seed, Purpose::Shuffle).branch(number);
        let batches = Batches::new(problem.runs, train.first_row(), rows, self.span, stream);
        let rate = self.pace.rate / (1.0 + self.options.decay() * number as f64);
        let pace = Pace { rate, ..self.pace };
        let epoch = Epoch {
            problem,
            number,
            batches,
            scale: self.scale,
            max_lead: self.max_lead,
            monitor,
        };
        let clipped = if gang.size() == 1 {
            epoch.alone(&mut self.shard, pace)
        } else {
            let mut owner = Owner::new(gang, problem.objective.outputs(), &mut self.shard, pace);
            match self.max_lead {
                0 => epoch.in_gang(weights, || owner.answer_all())?,
                _ => epoch.in_gang_stale(&mut owner, weights)?,
            }
        };
        *weights = self.shard.all_weights()?;
        // An outlier may be clipped now and then, but not a tenth of the rows.
        Ok(clipped <= rows as u64 / 10)
    }
}

/// Each way of running it returns how many of all ranks' residuals were clipped.
struct Epoch<'a> {
    problem: &'a Problem<'a>,
    number: usize,
    batches: Batches,
    scale: Scale,
    max_lead: usize,
    monitor: &'a dyn Monitor,
}

impl Epoch<'_> {
    fn alone(&self, shard: &mut Shard<'_>, pace: Pace) -> u64 {
        let mut gradient = Gradient::new(self.problem.terms, self.problem.objective.outputs());
        let mut clipped = 0;
        for batch in 0..self.batches.count() {
            let rows = self.batches.rows(batch);
            gradient.touch(self.problem, rows);
            clipped += gradient.add(self.problem, rows, &shard.weights, self.scale);
            shard.step(&mut gradient, pace);
            self.report(batch + 1);
        }
        clipped
    }

    /// `answer` is called between each request and its replies. `weights` is where pulled weights
    /// are kept.
    fn in_gang(
        &self,
        weights: &mut [f64],
        mut answer: impl FnMut() -> Result<(), Error>,
    ) -> Result<u64, Error> {
        let client = self.client();
        let count = self.batches.count();
        let mut gradient = Gradient::new(self.problem.terms, client.outputs);
        let mut clipped = 0;
        // In step, the requests themselves keep the ranks together, and no clock need be sent.
        let is_bounded = self.max_lead > 0;
        for done in 0..=count {
            let rows = if done < count {
                self.batches.rows(done)
            } else {
                &[]
            };
            if is_bounded && done > self.max_lead {
                client.await_clock(done - self.max_lead)?;
            }
            client.request(&mut gradient, |gradient| gradient.touch(self.problem, rows))?;
            answer()?;
            client.await_weights(&gradient.touched, weights)?;
            self.report(done);
            if is_bounded && done > 0 && count - done >= self.max_lead {
                client.announce(done)?;
            }
            clipped += gradient.add(self.problem, rows, weights, self.scale);
        }
        // Once this returns, every rank has had its last reply.
        let mut clipped = [clipped];
        client.gang.sum_counts(&mut clipped)?;
        Ok(clipped[0])
    }

    /// Serves this rank's parameters from another thread, so that no rank waits for this one's
    /// batches.
    fn in_gang_stale(&self, owner: &mut Owner<'_, '_>, weights: &mut [f64]) -> Result<u64, Error> {
        /// Lets the scope end even after a panic.
        struct Dismissal<'a>(Client<'a>);
        impl Drop for Dismissal<'_> {
            fn drop(&mut self) {
                self.0.dismiss_owner();
            }
        }
        thread::scope(|scope| {
            let thread = thread::Builder::new().name("parameters".into());
            let server = thread.spawn_scoped(scope, || owner.serve());
            let server = server.map_err(|error| Error::Caller(error.into()))?;
            let dismissal = Dismissal(self.client());
            let clipped = self.in_gang(weights, || Ok(()));
            drop(dismissal);
            // An owner that fails makes its client fail, so its error is the cause.
            let lead = server.join().unwrap_or_else(|panic| resume_unwind(panic))?;
            if self.problem.gang.rank() == 0 && clipped.is_ok() {
                let epoch = self.number + 1;
                let count = self.batches.count();
                let note =
                    format!("epoch {epoch}: the greatest lead was {lead} of {count} batches");
                self.monitor.note(&note);
            }
            clipped
        })
    }

    fn client(&self) -> Client<'_> {
        Client {
            gang: self.problem.gang,
            outputs: self.problem.objective.outputs(),
        }
    }

    fn report(&self, done: usize) {
        let count = self.batches.count();
        let clock = self.number * count + done;
        self.problem.gang.set_clock(clock as u64);
        if done > 0 && done.is_multiple_of(REPORT_EVERY) {
            self.monitor.progress("descending", done, count);
        }
    }
}

/// `at_once` is how many steps may be taken from the same weights.
fn default_rate(problem: &Problem<'_>, options: &Options, at_once: usize) -> Result<f64, Error> {
    let Problem { train, gang, .. } = *problem;
    let rows = train.total_rows() as f64;
    let is_regression = problem.objective == Objective::Regression;
    if options.optimizer == Optimizer::Adam {
        if !is_regression {
            return Ok(0.01);
        }
        // Adam's steps are in the weights' own units, which for a regression are the label's.
        let mean = train.mean_label(gang)?;
        let squares = train
            .labels
            .iter()
            .map(|label| (label - mean) * (label - mean));
        return Ok(0.01 * (gang.sum_in_order(squares)? / rows).sqrt());
    }
    // The mean squared length of a row bounds the curvature of least squares; a logistic loss has
    // less.
    let squared_lengths = problem.runs.iter().map(|run| {
        let ones = run.terms.len() - run.values.len();
        sum_of_squares(&run.dense) + sum_of_squares(&run.values) + ones as f64
    });
    let bound = gang.sum_in_order(squared_lengths)? / rows * at_once as f64;
    Ok(if is_regression { 0.5 } else { 2.0 } / bound)
}

fn sum_of_squares(values: &[f32]) -> f64 {
    values.iter().map(|&value| f64::from(value * value)).sum()
}
