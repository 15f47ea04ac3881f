use std::cell::OnceCell;

use millrace_sdk::stats::ClassTotals;

use crate::{
    order::Order,
    rows::{Rows, take},
    task::{POSITIVE, Task},
};

/// All the rows that judge a model, with what it predicted for them.
pub struct Scored {
    pub(crate) task: Task,
    pub(crate) rows: Rows,
    pub(crate) columns: Columns,
    /// For a binary model.
    order: OnceCell<Order>,
    class_totals: OnceCell<Vec<ClassTotals>>,
}

/// A column that the task does not need is empty.
#[derive(Default)]
pub(crate) struct Columns {
    /// For a ranking, the labels' gains.
    pub labels: Vec<f64>,
    /// A value or a score. For classes, the probability of the positive or else the likeliest one.
    pub predictions: Vec<f64>,
    /// Of many classes, the likeliest.
    pub guesses: Vec<u32>,
    /// Of many classes, the probability of the label.
    pub likelihoods: Vec<f64>,
    /// Of many classes, the probability of each, row after row. Empty if there were too many.
    pub probabilities: Vec<f64>,
    pub groups: Vec<u64>,
}

impl Scored {
    pub(crate) fn new(task: Task, rows: Rows, columns: Columns) -> Self {
        Self {
            task,
            rows,
            columns,
            order: OnceCell::new(),
            class_totals: OnceCell::new(),
        }
    }

    /// How many clusters the rows form, unless each stands alone.
    pub fn clusters(&self) -> Option<usize> {
        self.rows.clusters()
    }

    #[inline]
    pub(crate) fn class(&self, row: usize) -> usize {
        self.columns.labels[row] as u32 as usize
    }

    /// The class that the model predicts.
    #[inline]
    pub(crate) fn guess(&self, row: usize) -> usize {
        match self.task {
            Task::Binary { threshold, .. } => (self.columns.predictions[row] > threshold).into(),
            _ => self.columns.guesses[row] as usize,
        }
    }

    #[inline]
    pub(crate) fn is_right(&self, row: usize) -> bool {
        self.guess(row) == self.class(row)
    }

    /// The probability that the model gave to the row's class.
    #[inline]
    pub(crate) fn likelihood(&self, row: usize) -> f64 {
        if !self.task.is_binary() {
            return self.columns.likelihoods[row];
        }
        match self.class(row) {
            0 => 1.0 - self.columns.predictions[row],
            POSITIVE => self.columns.predictions[row],
            _ => 0.0,
        }
    }

    /// A binary model's rows, by the probability of the positive class.
    pub(crate) fn order(&self) -> &Order {
        self.order.get_or_init(|| {
            Order::new(self.rows.len(), |row| {
                (self.columns.predictions[row], self.class(row) == POSITIVE)
            })
        })
    }

    /// For each class, and last for those that the model does not have.
    pub(crate) fn class_totals(&self) -> &[ClassTotals] {
        self.class_totals.get_or_init(|| {
            let classes = self.task.classes().unwrap_or(0);
            let mut totals = vec![ClassTotals::default(); classes + 1];
            for row in 0..self.rows.len() {
                let weight = self.rows.weight(row);
                totals[self.class(row)].actual += weight;
                totals[self.class(row)].right += weight * f64::from(self.is_right(row));
                totals[self.guess(row)].predicted += weight;
            }
            totals
        })
    }

    pub(crate) fn take(&self, chosen: &[u32]) -> Self {
        let all = &self.columns;
        let width = all.probabilities.len() / self.rows.len().max(1);
        let mut probabilities = Vec::with_capacity(chosen.len() * width);
        for &row in chosen {
            probabilities.extend_from_slice(&all.probabilities[row as usize * width..][..width]);
        }
        let columns = Columns {
            labels: take(&all.labels, chosen),
            predictions: take(&all.predictions, chosen),
            guesses: take(&all.guesses, chosen),
            likelihoods: take(&all.likelihoods, chosen),
            probabilities,
            groups: take(&all.groups, chosen),
        };
        Self::new(self.task.clone(), self.rows.take(chosen), columns)
    }
}
