//! What an operator may do to an executor.

use jiff::Timestamp;
use millrace_api::{ExecutorId, ExecutorSpec, Relabel};
use millrace_engine::{Engine, Executor};
use millrace_pipeline::file::{check_label, check_taint};

use crate::error::{ApiError, Result};

const MAX_SPEC_BYTES: usize = 16 << 10;
const MAX_CPU: u32 = 65_536;

pub(crate) enum Steer {
    Relabel(Relabel),
    Cordon,
    Uncordon,
    Drain,
}

impl Steer {
    pub(super) fn apply(&self, engine: &mut Engine, id: ExecutorId, now: Timestamp) -> Result<()> {
        let Some(Executor { spec, .. }) = engine.executor(id) else {
            return Err(ApiError::not_found(format!("there is no executor `{id}`")));
        };
        if spec.private || spec.dedicated {
            let name = &spec.name;
            return Err(ApiError::conflict(format!(
                "executor {name} exists for one run alone; cancel that run instead"
            )));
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

pub(crate) fn check_spec(spec: &ExecutorSpec) -> Result<()> {
    let size = serde_json::to_string(spec).map_or(0, |json| json.len());
    let is_too_large = size > MAX_SPEC_BYTES || spec.capacity.cpu > Some(MAX_CPU);
    if is_too_large || spec.name.contains(char::is_control) {
        return Err(ApiError::unprocessable(format!(
            "an executor has a plain name, at most {MAX_CPU} cpu, and at most {MAX_SPEC_BYTES} \
             bytes of labels, taints and resources"
        )));
    }
    for (key, value) in &spec.labels {
        check_label(key, value).map_err(ApiError::unprocessable)?;
    }
    for taint in &spec.taints {
        check_taint(taint).map_err(ApiError::unprocessable)?;
    }
    Ok(())
}
