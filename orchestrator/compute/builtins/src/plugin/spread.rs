//! What the ranks of a plugin's step send each other.

use std::collections::BTreeMap;

use millrace_contract::{Channel, Failure, Gang};
use millrace_sandbox::Session;
use millrace_sdk::{Outcome, Scored};
use millrace_table::Spread;

/// For what is too large to go to every rank: summaries and predictions.
pub(super) const TO_LEADER: Channel = Channel(1);

/// Gives every rank the `outcome` that only rank 0 has.
pub(super) fn broadcast_outcome(
    gang: &dyn Gang,
    outcome: Option<Outcome>,
) -> Result<Outcome, Failure> {
    let (mut state, is_done) = match outcome {
        Some(Outcome::Done(state)) => (state, true),
        Some(Outcome::Again(state)) => (state, false),
        None => Default::default(),
    };
    state.push(u8::from(is_done));
    let mut state = gang.broadcast(state)?;
    Ok(if state.pop() == Some(1) {
        Outcome::Done(state)
    } else {
        Outcome::Again(state)
    })
}

/// As three messages. The weights' has a byte more if there are any, since a block may have no rows.
pub(super) fn send_scored(gang: &dyn Gang, scored: &Scored) -> Result<(), Failure> {
    let bytes = |numbers: &[f64]| {
        numbers
            .iter()
            .flat_map(|number| number.to_le_bytes())
            .collect::<Vec<_>>()
    };
    let weights = scored
        .weights
        .as_deref()
        .map(|weights| [bytes(weights), vec![1]].concat());
    let messages = [
        bytes(&scored.labels),
        bytes(&scored.predictions),
        weights.unwrap_or_default(),
    ];
    messages
        .into_iter()
        .try_for_each(|message| gang.send(0, TO_LEADER, message))
}

pub(super) fn receive_scored(gang: &dyn Gang, from: usize) -> Result<Scored, Failure> {
    let numbers = |bytes: Vec<u8>| {
        bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(f64::from_le_bytes)
            .collect()
    };
    let next = || gang.receive(from, TO_LEADER);
    let (labels, predictions, weights) = (numbers(next()?), numbers(next()?), next()?);
    Ok(Scored {
        labels,
        predictions,
        weights: (!weights.is_empty()).then(|| numbers(weights)),
    })
}

/// Gives every rank's session the warnings and metrics of the others' guests.
pub(super) fn share_findings(session: &Session, spread: &Spread) -> Result<(), Failure> {
    let (warnings, metrics) = session.findings();
    // As bits, since JSON has no NaN.
    let metrics: BTreeMap<String, u64> = metrics
        .into_iter()
        .map(|(name, value)| (name, value.to_bits()))
        .collect();
    for (warnings, metrics) in spread.all_gather((warnings, metrics))? {
        session.absorb(
            warnings,
            metrics
                .into_iter()
                .map(|(name, bits)| (name, f64::from_bits(bits)))
                .collect(),
        );
    }
    Ok(())
}
