//! A metric plugin as a step.

use millrace_contract::{Failure, Measurement, Options, Output};
use millrace_evaluation::{Block, OTHER_CLASS};
use millrace_model::plugins::guest_target;
use millrace_sandbox::Metric;
use millrace_sdk::{Scored, Target};
use serde_json::{Value, json};

use super::guest::Guest;
use crate::measuring::{Evaluation, Pair, Predictions, Tags};

pub(super) fn run(guest: &Guest<'_>) -> Result<Output, Failure> {
    let evaluation = Evaluation::new(guest.job)?;
    let options = &evaluation.options;
    let loaded = evaluation.load(None)?;
    let Some(candidate) = evaluation.load_candidate()? else {
        return evaluation.judge(&loaded, loaded.model(), |predictions| {
            measure(guest, options, predictions)
        });
    };
    evaluation.compare(&candidate, &loaded, |own, theirs| {
        Ok(Pair {
            own: measure(&guest.another()?, options, own)?.metrics,
            theirs: measure(guest, options, theirs)?,
            // A plugin does not tell how each row counts, which a paired test needs.
            ..Pair::default()
        })
    })
}

/// In a gang, only rank 0 runs the guest.
fn measure(
    guest: &Guest<'_>,
    options: &Options,
    predictions: &Predictions<'_>,
) -> Result<Output, Failure> {
    let mut target = guest_target(predictions.sample.classes);
    if let Target::Classes(names) = &mut target
        && predictions.counts.of_other_class > 0
    {
        names.push(OTHER_CLASS.to_owned());
    }
    let options = json!(options).to_string();
    let Guest { plugin, access, .. } = guest;
    let metric = predictions.gather(
        &Tags::default(),
        || Metric::open(plugin, &guest.session, access, &options, &target),
        |metric, block| metric.observe(scored(block, predictions)),
    )?;
    let Some(metric) = metric else {
        return Ok(Output::default());
    };
    let report = metric.finish()?.map(Value::Object);
    let mut output = predictions.output(Measurement::default(), report)?;
    guest.session.report(&mut output);
    Ok(output)
}

/// A plugin gets every class's probability, where a binary model gives one. That of
/// [`OTHER_CLASS`] is 0.
fn scored(block: Block, of: &Predictions<'_>) -> Scored {
    let mut predictions = block.predictions;
    if let Some(classes) = of.sample.classes {
        if predictions.len() == block.labels.len() {
            let positives = predictions.into_iter();
            predictions = positives.flat_map(|yes| [1.0 - yes, yes]).collect();
        }
        if of.counts.of_other_class > 0 {
            let rows = predictions.chunks(classes.len());
            predictions = rows.flat_map(|row| [row, &[0.0]].concat()).collect();
        }
    }
    Scored {
        labels: block.labels,
        predictions,
        weights: block.weights,
    }
}
