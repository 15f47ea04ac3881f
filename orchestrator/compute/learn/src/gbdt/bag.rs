//! The sample of rows that a round's trees see.

use super::{Options, rows::Rows};
use crate::{
    Simd, Subset,
    random::{Purpose, Stream},
};

/// The training rows that trees are grown on, and the others.
#[derive(Default)]
pub(super) struct Bag {
    draw: Option<usize>,
    pub inside: Rows,
    pub outside: Rows,
}

impl Bag {
    pub(super) fn draw(&mut self, options: &Options, train: &Subset, round: usize, simd: Simd) {
        let draw = if options.samples_rows() {
            round / options.bagging_freq
        } else {
            0
        };
        if self.draw.replace(draw) == Some(draw) {
            return;
        }
        let seed = options.bagging_seed.unwrap_or(options.seed);
        let stream = Stream::new(seed, Purpose::Bagging).branch(draw);
        let shares = [options.neg_bagging_fraction, options.pos_bagging_fraction]
            .map(|share| share * options.bagging_fraction);
        [self.inside, self.outside] = Rows::by(simd, train.len(), |row| {
            let share = shares[usize::from(train.labels[row] > 0.0)];
            stream.uniform(train.first_row() + row) < share
        });
    }
}
