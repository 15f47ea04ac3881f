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

/// As three messages. That of the weights has a byte more if there are any, since a block may have
/// no rows.
pub(super) fn send_scored(gang: &dyn Gang, scored: &Scored) -> Result<(), Failure> {
    gang.send(0, TO_LEADER, to_bytes(&scored.labels))?;
    gang.send(0, TO_LEADER, to_bytes(&scored.predictions))?;
    let weights = match &scored.weights {
        Some(weights) => [to_bytes(weights), vec![1]].concat(),
        None => Vec::new(),
    };
    gang.send(0, TO_LEADER, weights)
}

pub(super) fn receive_scored(gang: &dyn Gang, from: usize) -> Result<Scored, Failure> {
    let labels = gang.receive(from, TO_LEADER)?;
    let predictions = gang.receive(from, TO_LEADER)?;
    let weights = gang.receive(from, TO_LEADER)?;
    Ok(Scored {
        labels: to_numbers(&labels),
        predictions: to_numbers(&predictions),
        weights: (!weights.is_empty()).then(|| to_numbers(&weights)),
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
        let metrics = metrics.into_iter();
        let metrics = metrics.map(|(name, bits)| (name, f64::from_bits(bits)));
        session.absorb(warnings, metrics.collect());
    }
    Ok(())
}

fn to_bytes(numbers: &[f64]) -> Vec<u8> {
    numbers.iter().copied().flat_map(f64::to_le_bytes).collect()
}

fn to_numbers(bytes: &[u8]) -> Vec<f64> {
    let (numbers, _) = bytes.as_chunks();
    numbers.iter().copied().map(f64::from_le_bytes).collect()
}
