//! Applies a native trainer's stored model.

use millrace_contract::Failure;
use millrace_learn::{self as learn, Block, NO_LEVEL};
use millrace_table::Column;

use super::{features::Converter, to_failure};
use crate::{model::Model, score::Predictor};

pub(crate) fn predictor(
    model: &Model,
    trainer: &str,
    state: &[u8],
) -> Result<Box<dyn Predictor>, Failure> {
    let model = load(model, trainer, state)?;
    Ok(Box::new(Native {
        converters: model.inputs().iter().map(Converter::new).collect(),
        model,
    }))
}

pub(super) fn load(model: &Model, trainer: &str, state: &[u8]) -> Result<learn::Model, Failure> {
    let refuse = |why: &dyn std::fmt::Display| {
        Failure::bad_input(format!("cannot read this `{trainer}` model: {why}"))
    };
    let trained = learn::Model::from_json(state).map_err(|error| refuse(&error))?;
    if trained.inputs().len() != model.features.len()
        || trained.objective().outputs() != model.outputs()
    {
        return Err(refuse(&"its parts do not fit together"));
    }
    Ok(trained)
}

struct Native {
    model: learn::Model,
    converters: Vec<Converter>,
}

impl Predictor for Native {
    fn predict(
        &self,
        features: &[Column],
        rows: usize,
        unseen: &mut [u64],
    ) -> Result<Vec<f64>, Failure> {
        let mut columns = Vec::with_capacity(features.len());
        for (input, (column, converter)) in features.iter().zip(&self.converters).enumerate() {
            // A category is converted even when no tree reads it, to count the levels that are new.
            let wanted = self.model.reads(input) || !self.model.inputs()[input].levels().is_empty();
            let converted = if wanted {
                converter.view(column)
            } else {
                learn::Column::Unread
            };
            if let learn::Column::Codes(codes) = &converted {
                unseen[input] += (codes.iter().filter(|&&code| code == NO_LEVEL).count()
                    - column.null_count()) as u64;
            }
            columns.push(converted);
        }
        self.model
            .predict(&Block { rows, columns })
            .map_err(to_failure)
    }
}
