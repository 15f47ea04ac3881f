//! A plugin's stage, for a lone row.

use std::{
    iter::zip,
    sync::{PoisonError, RwLock},
};

use millrace_contract::Failure;

use super::{cell::Cell, memo::Memo};
use crate::plugins::Applier;

/// Its outputs take the places of its inputs among the row's cells, so a cell that a plugin is
/// spared does not even move.
pub(super) struct RowStage {
    /// The place of each input.
    inputs: Vec<usize>,
    /// The place of each output.
    pub outputs: Vec<usize>,
    /// If the plugin is cellwise.
    memo: Option<RwLock<Memo>>,
}

impl RowStage {
    /// Outputs beyond the number of inputs get new `places`.
    pub(super) fn new(
        inputs: Vec<usize>,
        outputs: usize,
        is_cellwise: bool,
        places: &mut usize,
    ) -> Self {
        let added = *places..*places + outputs.saturating_sub(inputs.len());
        *places = added.end;
        let has_memo = is_cellwise && outputs > 0 && outputs.is_multiple_of(inputs.len());
        Self {
            outputs: inputs.iter().copied().take(outputs).chain(added).collect(),
            memo: has_memo.then(|| RwLock::new(Memo::new(inputs.len(), outputs))),
            inputs,
        }
    }

    /// Calls `unseen` with each input whose value training did not have.
    pub(super) fn apply(
        &self,
        applier: &Applier,
        cells: &mut [Cell<'_>],
        mut unseen: impl FnMut(usize),
    ) -> Result<(), Failure> {
        let mut needed = Vec::with_capacity(self.inputs.len());
        for (input, &place) in self.inputs.iter().enumerate() {
            if applier.needs(input, cells[place].is_null().into()) {
                needed.push(input);
            }
        }
        if needed.is_empty() || self.recall(&needed, cells, &mut unseen) {
            return Ok(());
        }

        let columns = needed.iter().map(|&input| {
            let cell = &cells[self.inputs[input]];
            (input, cell.to_column(applier.inputs()[input].data_type))
        });
        let mut counts = vec![0; self.inputs.len()];
        let (given, outputs): (Vec<usize>, Vec<Cell<'static>>) = applier
            .apply_to_row(columns, &mut counts)?
            .map(|(output, column)| (output, Cell::of(column)))
            .unzip();
        self.remember(&needed, cells, &outputs, &counts);
        for (output, cell) in zip(given, outputs) {
            cells[self.outputs[output]] = cell;
        }
        let counted = (0..counts.len()).filter(|&input| counts[input] > 0);
        counted.for_each(unseen);
        Ok(())
    }

    /// Does the stage from memory, if that has an answer for every input that is `needed`.
    fn recall(
        &self,
        needed: &[usize],
        cells: &mut [Cell<'_>],
        unseen: &mut impl FnMut(usize),
    ) -> bool {
        let Some(memo) = &self.memo else {
            return false;
        };
        let memo = memo.read().unwrap_or_else(PoisonError::into_inner);
        let mut answers = Vec::with_capacity(needed.len());
        for &input in needed {
            let Some(answer) = memo.get(input, &cells[self.inputs[input]]) else {
                return false;
            };
            answers.push(answer);
        }
        for (&input, answer) in zip(needed, answers) {
            let places = &self.outputs[input * answer.outputs.len()..];
            for (&place, cell) in zip(places, &answer.outputs) {
                cells[place] = cell.clone();
            }
            if answer.is_unseen {
                unseen(input);
            }
        }
        true
    }

    /// `outputs` are those of the `needed` inputs, which `cells` still holds.
    fn remember(
        &self,
        needed: &[usize],
        cells: &[Cell<'_>],
        outputs: &[Cell<'static>],
        unseen: &[u64],
    ) {
        // No row waits for another, just to save a later one some time.
        let Some(Ok(mut memo)) = self.memo.as_ref().map(RwLock::try_write) else {
            return;
        };
        let share = self.outputs.len() / self.inputs.len();
        for (&input, outputs) in zip(needed, outputs.chunks(share)) {
            let cell = &cells[self.inputs[input]];
            memo.insert(input, cell, outputs, unseen[input] > 0);
        }
    }
}
