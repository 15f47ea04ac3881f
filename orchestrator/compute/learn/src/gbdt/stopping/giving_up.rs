//! A search's trial stops once it can no longer reach the score that it has to beat.
//!
//! Boosting gains less with every round. So a trial is hopeless if it would fall short even by
//! keeping up, to its last round, the pace of the later half of its rounds so far. A low learning
//! rate is far behind but still gains steadily, and goes on.

use serde::{Deserialize, de::IntoDeserializer, de::value};

use crate::{History, Metric, Objective, gbdt::options::ToBeat};

/// The earliest rounds say little: an AUC may stand still until a second feature is split on.
const MIN_ROUNDS: usize = 20;

/// How many times a trial is looked at, evenly over its rounds. The first quarter is passed over.
const LOOKS: usize = 20;

/// It follows the history alone, so a resumed session and every rank decide alike.
#[derive(Clone, Copy)]
pub(crate) struct GivingUp {
    pub metric: Metric,
    to_beat: f64,
    rounds: usize,
    /// The model will be that of the best round, and not of the last.
    keeps_best: bool,
}

impl GivingUp {
    /// `None` unless the metric is one that improves smoothly from round to round.
    pub(crate) fn new(
        to_beat: &ToBeat,
        objective: Objective,
        rounds: usize,
        keeps_best: bool,
    ) -> Option<Self> {
        let name = IntoDeserializer::<value::Error>::into_deserializer(&*to_beat.metric);
        let metric = Metric::deserialize(name).ok()?;
        let applies = metric != Metric::Error
            && metric.suits(objective)
            && metric.higher_is_better() == to_beat.maximize;
        applies.then_some(Self {
            metric,
            to_beat: to_beat.value,
            rounds,
            keeps_best,
        })
    }

    pub(crate) fn is_due(&self, history: &History) -> bool {
        let done = history.rounds;
        let is_looked_at = (MIN_ROUNDS.max(self.rounds / 4)..self.rounds).contains(&done)
            && done.is_multiple_of(self.rounds.div_ceil(LOOKS));
        let values = history.valid.get(self.metric.name());
        let Some(values) = values.filter(|_| is_looked_at) else {
            return false;
        };
        let (earlier, later) = values.split_at(values.len() / 2);
        let (Some(before), Some(now)) = (self.least_loss(earlier), self.least_loss(later)) else {
            return false;
        };
        let pace = (before - now).max(0.0) / later.len() as f64;
        let mut hope = now - pace * (self.rounds - done) as f64;
        if self.keeps_best {
            hope = hope.min(before);
        }
        hope > self.loss(self.to_beat)
    }

    fn least_loss(&self, values: &[Option<f64>]) -> Option<f64> {
        let losses = values.iter().flatten().map(|&value| self.loss(value));
        losses.min_by(f64::total_cmp)
    }

    fn loss(&self, value: f64) -> f64 {
        if self.metric.higher_is_better() {
            -value
        } else {
            value
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The round of 400 at which a trial gives up on a log loss of 0.3.
    fn gives_up_at(keeps_best: bool, curve: impl Fn(f64) -> f64) -> Option<usize> {
        let to_beat = ToBeat {
            metric: "logloss".to_owned(),
            maximize: false,
            value: 0.3,
        };
        let rule = GivingUp::new(&to_beat, Objective::Binary, 400, keeps_best).unwrap();
        let mut history = History::default();
        (1..=400).find(|&round| {
            let loss = curve(round as f64);
            history.record(Vec::new(), vec![("logloss".to_owned(), loss)]);
            rule.is_due(&history)
        })
    }

    #[test]
    fn a_trial_that_wins_in_its_last_round_goes_on_however_slow_it_is() {
        for rate in [0.0001, 0.003, 0.01, 0.1] {
            let left = |round: f64| (-rate * round).exp() - (-rate * 400.0).exp();
            let curve = |round| 0.299 + 0.4 * left(round) / left(0.0);
            assert_eq!(gives_up_at(false, curve), None, "{rate}");
        }
    }

    #[test]
    fn a_trial_that_has_levelled_off_or_crawls_gives_up_at_the_first_look() {
        assert_eq!(gives_up_at(true, |round| 0.35 + 0.3 / round), Some(100));
        assert_eq!(gives_up_at(true, |round| 0.69 - round / 4000.0), Some(100));
    }

    #[test]
    fn a_trial_that_overfits_gives_up_unless_its_best_round_is_kept() {
        let curve = |round: f64| 0.25 + (round - 10.0).abs() / 200.0;
        assert_eq!(gives_up_at(false, curve), Some(100));
        assert_eq!(gives_up_at(true, curve), None);
    }
}
