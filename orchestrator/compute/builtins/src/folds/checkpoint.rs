//! A task has one checkpoint. This one holds the finished folds, and then the trainer's own
//! checkpoint of the fold or the final model that was under way.
//!
//! The bytes are a version and a count of folds. For each fold come its JSON and its predictions,
//! each after its length. The rest is the trainer's.

use millrace_contract::Checkpoint;

use super::figures::FoldResult;

const VERSION: u8 = 1;

/// A round has the number of finished folds above so many bits, so that a later fold always wins.
/// Below them is the trainer's round plus 1, or 0 between two folds.
const TRAINER_BITS: u32 = 48;

/// The finished folds, as they are saved.
pub(super) struct Finished {
    count: u64,
    bytes: Vec<u8>,
}

impl Finished {
    pub(super) fn new(results: &[FoldResult]) -> Self {
        let mut bytes = vec![VERSION, results.len() as u8];
        for result in results {
            let json = serde_json::to_vec(result).expect("a result is plain data");
            bytes.extend((json.len() as u64).to_le_bytes());
            bytes.extend(json);
            bytes.extend((size_of_val(&result.predictions[..]) as u64).to_le_bytes());
            bytes.extend(result.predictions.iter().flat_map(|it| it.to_le_bytes()));
        }
        let count = results.len() as u64;
        Self { count, bytes }
    }

    pub(super) fn checkpoint(&self, trainer: Option<&Checkpoint>) -> Checkpoint {
        let mut round = self.count << TRAINER_BITS;
        let mut bytes = self.bytes.clone();
        if let Some(trainer) = trainer {
            round += trainer.round + 1;
            bytes.extend_from_slice(&trainer.bytes);
        }
        Checkpoint { round, bytes }
    }
}

/// The finished folds and the trainer's checkpoint; `None` if another release wrote this.
pub(super) fn open(checkpoint: &Checkpoint) -> Option<(Vec<FoldResult>, Option<Checkpoint>)> {
    let (&[VERSION, count], mut rest) = checkpoint.bytes.split_first_chunk::<2>()? else {
        return None;
    };
    let mut results = Vec::new();
    for _ in 0..count {
        let mut result: FoldResult = serde_json::from_slice(take_piece(&mut rest)?).ok()?;
        let (numbers, _) = take_piece(&mut rest)?.as_chunks();
        result.predictions = numbers.iter().copied().map(f64::from_le_bytes).collect();
        results.push(result);
    }
    let round = (checkpoint.round % (1 << TRAINER_BITS)).checked_sub(1);
    let trainer = round.map(|round| Checkpoint {
        round,
        bytes: rest.to_vec(),
    });
    Some((results, trainer))
}

fn take_piece<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (piece, rest) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
    *bytes = rest;
    Some(piece)
}
