//! From examples to a blend.

use std::iter::zip;

use millrace_learn::{Error, Session};
use millrace_table::Field;

use crate::{
    account::{Account, Column, LeakingColumn, MemberResult, Use},
    blend::Stored,
    blending::{self, Mix},
    course,
    effort::{Effort, Size},
    examples::Examples,
    folds::Folds,
    leaks,
    member::Member,
    signals::Signals,
    study::Study,
    tally::Tally,
    target::Target,
};

pub struct Settings {
    pub effort: Effort,
    pub seed: i64,
    /// Columns to learn from, however much of the label they tell.
    pub keep: Vec<usize>,
}

pub struct Trained {
    /// For [`Blend::from_bytes`](crate::Blend::from_bytes).
    pub blend: Vec<u8>,
    pub account: Account,
    /// The rows that were held out, in the order of `out_of_fold`.
    pub held_out: Vec<usize>,
    /// Their predictions, row after row. They chose the blend, so they flatter it a little.
    pub out_of_fold: Vec<f64>,
}

pub fn train(
    examples: &Examples<'_>,
    settings: &Settings,
    session: Session<'_>,
) -> Result<Trained, Error> {
    let fields = examples.fields;
    let target = Target::new(
        examples.objective,
        examples.labels.clone(),
        examples.weights.as_deref(),
    );
    let mut signals = Signals::read(examples, session.monitor)?;
    let leaks = leave_out_leaks(examples, &mut signals, &target, &settings.keep);
    if signals.readings.is_empty() {
        let problem = "there is nothing to learn from: each column is either the same in every \
                       training row, or text that differs in every one";
        return Err(Error::Data(problem.to_owned()));
    }

    let size = Size {
        rows: target.rows(),
        cells_in_row: signals.cells() as f64 / target.rows() as f64,
        outputs: target.outputs(),
    };
    let (count, turns) = settings.effort.folds_and_turns(size);
    let folds = Folds::new(&(examples.deal)(count)?, &examples.blocks, turns);
    let mut study = Study::new(signals, target, folds, session);
    let entries = course::train_members(&mut study, settings.effort, size, settings.seed)?;

    let gains = entries
        .iter()
        .map(|(_, member)| member.as_ref().map_or(&[][..], |it| &it.held_out));
    let gains = Vec::from_iter(gains);
    let mut mix = blending::mix(&study.held_out, &gains);
    let scores = mix.scores(&study.held_out, &gains);
    mix.allow_for_averaging(&study.held_out, &scores, study.folds.turns);
    let account = Account {
        columns: columns(fields, &study, &entries, &mix, &leaks),
        interactions: interactions(fields, &study),
        leaks,
        folds: study.folds.count,
        turns: study.folds.turns,
        members: member_results(&study, &entries, &mix),
        loss: study.held_out.shown_loss(&scores),
        scale: mix.scale(),
    };
    let held_out = study.folds.held_out();
    let mut out_of_fold = study.held_out.predictions(scores);
    let stored = assemble(study, entries, mix);
    out_of_fold
        .iter_mut()
        .for_each(|it| *it = it.max(stored.least));
    Ok(Trained {
        blend: stored.to_bytes(),
        account,
        held_out,
        out_of_fold,
    })
}

type Entries = [(&'static str, Option<Member>)];

/// Columns that are certain to be leaks stay only if no others would.
fn leave_out_leaks(
    examples: &Examples<'_>,
    signals: &mut Signals,
    target: &Target,
    keep: &[usize],
) -> Vec<LeakingColumn> {
    let fields = examples.fields;
    let mut leaks = leaks::find(fields, signals, target, examples.groups.as_deref());
    leaks.retain(|leak| !keep.contains(&leak.column));
    let certain = leaks.iter().filter(|leak| leak.is_certain);
    let mut left_out = Vec::from_iter(certain.map(|leak| leak.column));
    if signals
        .readings
        .iter()
        .all(|it| left_out.contains(&it.column))
    {
        left_out.clear();
    }
    signals.leave_out_columns(&left_out);
    let describe =
        |leak: leaks::Leak| LeakingColumn::new(fields, leak, left_out.contains(&leak.column));
    leaks.into_iter().map(describe).collect()
}

fn assemble(study: Study<'_>, entries: Vec<(&str, Option<Member>)>, mix: Mix) -> Stored {
    // Trees that were boosted from a linear member need its part too.
    let mut weights = mix.weights.clone();
    for ((_, member), weight) in zip(&entries, mix.weights) {
        if let Some(start) = member.as_ref().and_then(|member| member.start) {
            weights[start] += weight;
        }
    }
    let parts = zip(weights, entries).filter(|(weight, _)| *weight > 0.0);
    let parts = parts.filter_map(|(weight, (_, member))| Some((weight, member?.part)));
    let is_never_negative = study.target.labels.iter().all(|&label| label >= 0.0);
    Stored {
        tallies: study.tallies.iter().map(Tally::for_new_rows).collect(),
        readings: study.signals.readings,
        base: mix.base,
        least: if is_never_negative { 0.0 } else { f64::MIN },
        parts: parts.collect(),
    }
}

fn columns(
    fields: &[Field],
    study: &Study<'_>,
    entries: &Entries,
    mix: &Mix,
    leaks: &[LeakingColumn],
) -> Vec<Column> {
    let mut importances = vec![0.0; fields.len()];
    for ((_, member), weight) in zip(entries, &mix.weights) {
        let gains = member.iter().flat_map(|member| &member.gains);
        let total: f64 = gains.clone().map(|(_, gain)| gain).sum();
        for &(column, gain) in gains {
            importances[column] += weight * gain / total.max(f64::MIN_POSITIVE);
        }
    }
    let total = importances.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let mut readings = &study.signals.readings[..];
    let mut columns = Vec::new();
    for (column, field) in fields.iter().enumerate() {
        let own;
        (own, readings) = readings.split_at(readings.partition_point(|it| it.column == column));
        let is_leak = leaks
            .iter()
            .any(|it| it.left_out && it.column == field.name);
        columns.push(Column {
            name: field.name.clone(),
            role: if is_leak {
                Use::Leak
            } else {
                Use::of(field, own.iter())
            },
            importance: importances[column] / total,
        });
    }
    columns
}

fn interactions(fields: &[Field], study: &Study<'_>) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    for tally in &study.tallies[study.categories..] {
        let columns = tally
            .key
            .signals()
            .map(|it| study.signals.readings[it].column);
        let mut names = Vec::from_iter(columns.map(|column| fields[column].name.clone()));
        // Two parts of one date.
        names.dedup();
        if !found.contains(&names) {
            found.push(names);
        }
    }
    found
}

fn member_results(study: &Study<'_>, entries: &Entries, mix: &Mix) -> Vec<MemberResult> {
    let target = &study.held_out;
    let scale = mix.scale().max(f64::MIN_POSITIVE);
    let mut results = Vec::new();
    for ((name, member), weight) in zip(entries, &mix.weights) {
        results.extend(member.as_ref().map(|member| MemberResult {
            name,
            weight: weight / scale,
            loss: target.shown_loss(&target.above_prior(&member.held_out)),
            rounds: member.rounds,
        }));
    }
    results
}
