//! One row of a leaderboard: the candidates that differ only in the seed of their split.

use std::{
    collections::{HashMap, HashSet},
    iter::zip,
};

use millrace_contract::{Measurement, Metrics, Options, Output};
use serde_json::{Value, json};

use crate::{goal::Goal, server_steps::step::Candidate};

pub(super) struct Entry<'a> {
    /// At least one, in the order of the seeds.
    candidates: Vec<&'a Candidate<'a>>,
    /// Their means.
    pub metrics: Metrics,
}

/// The entries that have as many seeds as any from their split, and how many others there are. A
/// mean that lacks a hard seed would look better than it is.
pub(super) fn of<'a>(candidates: &[&'a Candidate<'a>]) -> (Vec<Entry<'a>>, usize) {
    let by_step = candidates.chunk_by(|a, b| a.step == b.step);
    let groups = Vec::from_iter(by_step.flat_map(by_options));
    let mut most_seeds = HashMap::<&str, usize>::new();
    for group in &groups {
        let most = most_seeds.entry(group[0].source).or_default();
        *most = group.len().max(*most);
    }

    let mut entries = Vec::new();
    let mut incomplete = 0;
    for group in groups {
        let first = group[0];
        if first.seeds.is_empty() || group.len() == most_seeds[first.source] {
            entries.push(Entry::new(group));
        } else {
            incomplete += 1;
        }
    }
    (entries, incomplete)
}

fn by_options<'a>(candidates: &[&'a Candidate<'a>]) -> Vec<Vec<&'a Candidate<'a>>> {
    let mut groups: Vec<Vec<&Candidate<'_>>> = Vec::new();
    let mut positions = HashMap::new();
    let mut seen = HashSet::new();
    for &candidate in candidates {
        if candidate.seeds.is_empty() {
            groups.push(vec![candidate]);
            continue;
        }
        let position = *positions.entry(&candidate.options).or_insert(groups.len());
        if position == groups.len() {
            groups.push(Vec::new());
        }
        // A sweep may list a value twice.
        if seen.insert((position, &candidate.seeds)) {
            groups[position].push(candidate);
        }
    }
    groups
}

impl<'a> Entry<'a> {
    fn new(candidates: Vec<&'a Candidate<'a>>) -> Self {
        let mut metrics = candidates[0].output.metrics.clone();
        for (name, mean) in &mut metrics {
            let values = candidates.iter().map(|it| *it.output.metrics.get(name)?);
            let sum: Option<f64> = values.sum();
            *mean = sum.map(|sum| sum / candidates.len() as f64);
        }
        Self {
            candidates,
            metrics,
        }
    }

    /// It stands for them all. It is that of the first seed, so that luck plays no part.
    pub(super) fn first(&self) -> &'a Candidate<'a> {
        self.candidates[0]
    }

    pub(super) fn seeds(&self) -> Vec<&'a Value> {
        self.candidates
            .iter()
            .filter_map(|it| it.seeds.first().copied())
            .collect()
    }

    /// The first's, with the means for its metrics.
    pub(super) fn output(&self) -> Output {
        let mut output = self.first().output.clone();
        output.metrics.clone_from(&self.metrics);
        if let Some(measured) = &mut output.measured
            && self.candidates.len() > 1
        {
            measured.mark_averaged(self.candidates.len());
        }
        output
    }

    pub(super) fn loss(&self, goal: &Goal) -> f64 {
        self.mean(goal)
            .map_or(f64::INFINITY, |mean| goal.loss(mean))
    }

    /// The standard deviation of the goal's metric, if there are several seeds.
    pub(super) fn spread(&self, goal: &Goal) -> Option<f64> {
        let mean = self.mean(goal)?;
        let values = self
            .candidates
            .iter()
            .filter_map(|it| goal.value(it.output));
        let squares: f64 = values.map(|value| (value - mean) * (value - mean)).sum();
        let freedom = self.candidates.len() - 1;
        (freedom > 0).then(|| (squares / freedom as f64).sqrt())
    }

    fn mean(&self, goal: &Goal) -> Option<f64> {
        *self.metrics.get(&goal.metric)?
    }

    /// For each seed, which part of the table was measured, and how many rows.
    pub(super) fn rows(&self) -> Vec<(&'a str, u64)> {
        let outputs = self.candidates.iter().map(|it| it.output);
        let measured = outputs.filter_map(|output| output.measured.as_deref());
        measured.map(|it| (&*it.part, it.rows)).collect()
    }

    /// The first seed's rows and the number of seeds, which is all that an earlier `pick_best`
    /// passes on.
    pub(super) fn extent(&self) -> Option<(&'a str, u64, usize)> {
        let measured = self.first().output.measured.as_deref()?;
        let seeds = self.candidates.len() * measured.seeds.unwrap_or(1);
        Some((&*measured.part, measured.rows, seeds))
    }

    /// Whether both were measured on as many rows for each seed, as far as is known.
    pub(super) fn has_rows_like(&self, other: &Entry<'_>) -> bool {
        let mut by_seed = zip(self.rows(), other.rows());
        self.extent() == other.extent() && by_seed.all(|(own, theirs)| own == theirs)
    }

    /// The step that those rows came from, and what its sweep gave it.
    pub(super) fn source(&self) -> (&'a str, &'a Options) {
        let first = self.first();
        (first.source, &first.source_options)
    }

    /// As in "120 validation rows of `split`".
    pub(super) fn describe_rows(&self) -> String {
        let rows = self.rows();
        let counts = Vec::from_iter(rows.iter().map(|(_, count)| count.to_string()));
        let noun = match rows.first() {
            Some(("valid", _)) => "validation rows",
            Some(("test", _)) => "test rows",
            Some((Measurement::OUT_OF_FOLD, _)) => "out-of-fold rows",
            _ => "rows",
        };
        let (source, options) = self.source();
        let mut words = format!("{} {noun} of `{source}`", counts.join(", "));
        if !options.is_empty() {
            words += &format!(" with {}", json!(options));
        }
        words
    }
}
