//! What depends on the order of the scores: the areas under the ROC and precision-recall curves.

use crate::{
    estimate::{Estimate, Scale},
    order::{Order, Tie, Weights},
    rows::Rows,
    scored::Scored,
    task::{POSITIVE, Task},
};

/// Of the positive class, or else the mean over the classes that occur, each against the rest.
pub(super) fn auc_and_average_precision(scored: &Scored) -> Vec<Estimate> {
    let mut areas = Areas::new(scored);
    let rows = scored.rows.len();
    let probabilities = &scored.columns.probabilities;
    match scored.task {
        Task::Multiclass { .. } if probabilities.is_empty() => {}
        Task::Multiclass { classes } => {
            for class in 0..=classes {
                let order = Order::new(rows, |row| {
                    let score = probabilities[row * classes..][..classes].get(class);
                    (score.copied().unwrap_or(0.0), scored.class(row) == class)
                });
                areas.add(class, &order);
            }
        }
        _ => areas.add(POSITIVE, scored.order()),
    }
    areas.means()
}

/// Sums over classes.
struct Areas<'a> {
    scored: &'a Scored,
    auc: Estimate,
    average_precision: Estimate,
    classes: f64,
    /// The sum of one over each class's support.
    scarcity: f64,
}

impl<'a> Areas<'a> {
    fn new(scored: &'a Scored) -> Self {
        let zero = |name| Estimate {
            name,
            scale: Scale::Unit,
            value: 0.0,
            influence: vec![0.0; scored.rows.len()],
            support: 0.0,
        };
        Self {
            scored,
            auc: zero("auc"),
            average_precision: zero("pr_auc"),
            classes: 0.0,
            scarcity: 0.0,
        }
    }

    /// Passes over a class that no row has, or that all have.
    fn add(&mut self, class: usize, order: &Order) {
        let rows = &self.scored.rows;
        let Some(all) = order.totals(rows) else {
            return;
        };
        add_auc(&mut self.auc, order, rows, all);
        add_average_precision(&mut self.average_precision, order, rows, all);
        let positives = rows.support(|row| self.scored.class(row) == class);
        let negatives = rows.support(|row| self.scored.class(row) != class);
        self.scarcity += 1.0 / positives.min(negatives);
        self.classes += 1.0;
    }

    fn means(self) -> Vec<Estimate> {
        let clusters = self.scored.rows.support(|_| true);
        let support = clusters.min(self.classes * self.classes / self.scarcity);
        let mut means = vec![self.auc, self.average_precision];
        for mean in &mut means {
            mean.value /= self.classes;
            mean.support = support;
            for influence in &mut mean.influence {
                *influence /= self.classes;
            }
        }
        means
    }
}

/// The share of pairs of a positive and a negative row that are in the right order. A tie is half.
fn add_auc(sum: &mut Estimate, order: &Order, rows: &Rows, all: Weights) {
    let positives_above = |tie: &Tie<'_>| tie.so_far.positive - tie.own.positive / 2.0;
    let ties = order.ties(rows);
    let pairs: f64 = ties
        .map(|tie| tie.own.negative * positives_above(&tie))
        .sum();
    let auc = (pairs / (all.positive * all.negative)).min(1.0);
    sum.value += auc;

    for tie in order.ties(rows) {
        let negatives_below = all.negative - tie.so_far.negative + tie.own.negative / 2.0;
        let slopes = Weights {
            positive: (negatives_below / all.negative - auc) / all.positive,
            negative: (positives_above(&tie) / all.positive - auc) / all.negative,
        };
        add_influence(sum, &tie, rows, slopes);
    }
}

/// The mean, over the positive rows, of the precision at their scores.
fn add_average_precision(sum: &mut Estimate, order: &Order, rows: &Rows, all: Weights) {
    // A row changes the precision at its own score, and at every lower one.
    let mut below = Weights::default();
    let mut precisions = 0.0;
    for tie in order.ties(rows) {
        let pull = pull_on_precision(&tie);
        below.positive += pull.positive;
        below.negative += pull.negative;
        precisions += tie.own.positive * precision(&tie);
    }
    let average = (precisions / all.positive).min(1.0);
    sum.value += average;

    for tie in order.ties(rows) {
        let slopes = Weights {
            positive: (precision(&tie) - average + below.positive) / all.positive,
            negative: below.negative / all.positive,
        };
        add_influence(sum, &tie, rows, slopes);
        let pull = pull_on_precision(&tie);
        below.positive -= pull.positive;
        below.negative -= pull.negative;
    }
}

fn precision(tie: &Tie<'_>) -> f64 {
    tie.so_far.positive / tie.so_far.both()
}

/// How the summed precisions of a tie's positive rows move with the weight of a row at or above it.
fn pull_on_precision(tie: &Tie<'_>) -> Weights {
    let share = tie.own.positive / tie.so_far.both();
    Weights {
        positive: share * (1.0 - precision(tie)),
        negative: -share * precision(tie),
    }
}

/// `slopes` are the derivatives by the weight of a positive and of a negative row of the tie.
fn add_influence(sum: &mut Estimate, tie: &Tie<'_>, rows: &Rows, slopes: Weights) {
    for entry in tie.entries {
        let row = entry.row();
        let slope = if entry.is_positive() {
            slopes.positive
        } else {
            slopes.negative
        };
        sum.influence[row] += rows.weight(row) * slope;
    }
}
