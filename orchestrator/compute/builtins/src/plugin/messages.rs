//! What the ranks of a plugin's step send each other.

use std::collections::BTreeMap;

use millrace_contract::{Channel, Failure, Gang};
use millrace_sandbox::Session;
use millrace_sdk::Outcome;
use millrace_table::Spread;

/// For what is too large to go to every rank, such as summaries.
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
