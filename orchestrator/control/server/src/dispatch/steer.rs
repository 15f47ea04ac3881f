//! What an operator may do to an executor.

use jiff::Timestamp;
use millrace_api::{ExecutorId, ExecutorSpec, Relabel};
use millrace_engine::Engine;
use millrace_pipeline::file::{check_label, check_taint};

use crate::error::ApiError;

const MAX_SPEC_BYTES: usize = 16 << 10;
const MAX_CPU: u32 = 65_536;

pub(crate) enum Steer {
    Relabel(Relabel),
    Cordon,
    Uncordon,
    Drain,
}

impl Steer {
    pub(super) fn apply(
        &self,
        engine: &mut Engine,
        id: ExecutorId,
        now: Timestamp,
    ) -> Result<(), ApiError> {
        let unknown = || ApiError::not_found(format!("there is no executor `{id}`"));
        let spec = &engine.executor(id).ok_or_else(unknown)?.spec;
        if spec.private || spec.dedicated {
            let message = format!(
                "executor {} exists for one run alone; cancel that run instead",
                spec.name
            );
            return Err(ApiError::conflict(message));
        }
        match self {
            Self::Relabel(Relabel { set, remove }) => {
                let mut spec = spec.clone();
                for key in remove {
                    spec.labels.remove(key);
                }
                spec.labels.extend(set.clone());
                check_spec(&spec)?;
                engine.relabel(id, spec.labels);
            }
            Self::Cordon => engine.cordon(id, true),
            Self::Uncordon => engine.cordon(id, false),
            Self::Drain => engine.evacuate(id, now),
        }
        Ok(())
    }
}

pub(crate) fn check_spec(spec: &ExecutorSpec) -> Result<(), ApiError> {
    let size = serde_json::to_string(spec).map_or(0, |json| json.len());
    if size > MAX_SPEC_BYTES
        || spec.name.contains(char::is_control)
        || spec.capacity.cpu > Some(MAX_CPU)
    {
        return Err(ApiError::unprocessable(format!(
            "an executor has a plain name, at most {MAX_CPU} cpu, and at most {MAX_SPEC_BYTES} bytes of labels, taints and resources"
        )));
    }
    let labels = spec
        .labels
        .iter()
        .try_for_each(|(key, value)| check_label(key, value));
    labels
        .and_then(|()| spec.taints.iter().try_for_each(|taint| check_taint(taint)))
        .map_err(ApiError::unprocessable)
}
