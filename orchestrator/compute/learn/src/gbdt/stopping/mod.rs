mod giving_up;

pub(super) use self::giving_up::GivingUp;
use super::Options;
use crate::{History, Metric};

/// Early stopping. It follows the history alone, so a resumed session decides as an unbroken one
/// would.
pub(super) struct Stopping {
    patience: usize,
    min_delta: f64,
    watched: Vec<Watched>,
    seen: usize,
}

struct Watched {
    metric: Metric,
    /// The best number of rounds so far, and its loss.
    best: Option<(usize, f64)>,
}

impl Stopping {
    pub(super) fn new(options: &Options, metrics: &[Metric]) -> Self {
        let count = match (options.early_stopping_round, options.first_metric_only) {
            (0, _) => 0,
            (_, true) => 1,
            (_, false) => metrics.len(),
        };
        let watched = metrics.iter().map(|&metric| Watched { metric, best: None });
        Self {
            patience: options.early_stopping_round,
            min_delta: options.early_stopping_min_delta,
            watched: watched.take(count).collect(),
            seen: 0,
        }
    }

    /// Takes in the rounds that are new in `history`.
    pub(super) fn follow(&mut self, history: &History) {
        for Watched { metric, best } in &mut self.watched {
            let sign = if metric.higher_is_better() { -1.0 } else { 1.0 };
            let values = history.valid.get(metric.name()).into_iter().flatten();
            for (round, value) in values.enumerate().skip(self.seen) {
                if let Some(loss) = value.map(|value| sign * value)
                    && best.is_none_or(|(_, least)| loss < least - self.min_delta)
                {
                    *best = Some((round + 1, loss));
                }
            }
        }
        self.seen = history.rounds;
    }

    fn best_rounds(&self) -> impl Iterator<Item = usize> {
        let bests = self.watched.iter().filter_map(|watched| watched.best);
        bests.map(|(rounds, _)| rounds)
    }

    fn exhausted(&self) -> Option<usize> {
        let mut bests = self.best_rounds();
        bests.find(|best| self.seen - best >= self.patience)
    }

    pub(super) fn should_stop(&self) -> bool {
        self.exhausted().is_some()
    }

    /// How many rounds to keep if training ends now: the best by the metric that ended it, else by
    /// the first.
    pub(super) fn rounds_to_keep(&self) -> usize {
        let best = self.exhausted().or(self.best_rounds().next());
        best.unwrap_or(self.seen)
    }
}
