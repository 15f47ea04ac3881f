//! A transform as a step: fit on the training rows, then apply to all.

use arrow_array::ArrayRef;
use millrace_contract::{Failure, Output};
use millrace_model::plugins::{Applier, TransformSetup};
use millrace_sdk::DataType;
use millrace_table::{FittedPlugin, Operation, Schema, Stage, Table};
use serde_json::{Value, json};

use super::{
    fit::Fitting,
    guest::Guest,
    kind::accepted_fields,
    messages::share_findings,
    rows::{Keys, TrainingRows},
};
use crate::{columns, labels, step::table_output};

pub(super) fn run(
    guest: &Guest<'_>,
    accepts: &[DataType],
    fits: bool,
    uses_label: bool,
) -> Result<Output, Failure> {
    let job = guest.job;
    let table = job.table("data")?;
    let mut options = job.invocation.options.clone();
    let patterns = options.remove("columns").unwrap_or_default();
    let columns = select_columns(table.schema(), patterns)?;
    let setup = TransformSetup {
        plugin: guest.plugin.clone(),
        options: json!(options).to_string(),
        inputs: accepted_fields(table.schema(), &columns, accepts)?,
    };
    let spread = job.spread(&table);
    let keys = if uses_label {
        Keys::by_content(&table, &spread)?
    } else {
        Keys::ByPlace
    };

    let mut state = Vec::new();
    let mut warnings = Vec::new();
    if fits {
        let rows = TrainingRows {
            table: &table,
            columns: &columns,
            label: uses_label.then(|| labels::column(&table)).transpose()?,
            keys: &keys,
        };
        warnings = rows.check(&spread)?;
        let fitting = Fitting {
            guest,
            spread: &spread,
            setup: &setup,
            rows,
        };
        state = fitting.run()?;
    }

    if let Some(embedded) = guest.embedded {
        spread.put(job.blobs(), embedded.wasm)?;
    }
    let fitted = FittedPlugin {
        plugin: guest.digest,
        options,
        state: spread.put(job.blobs(), &state)?,
    };
    let applier = Applier::new(setup, guest.session.clone(), state)?;
    let stage = Stage {
        name: guest.plugin.describe()?.about.name.clone(),
        operation: Operation::Plugin(fitted),
        fitted: fits,
        inputs: columns::names(table.schema(), &columns),
        outputs: applier.outputs().to_vec(),
    };

    let ticker = job.ticker("encoding", spread.blocks(table.blocks()).len());
    let encoded = table.derive(&spread, stage, |block| {
        let inputs = needed_inputs(&table, block, &columns, &applier)?;
        let keys = fits.then(|| keys.of_block(&table, block)).transpose()?;
        let outputs = applier.apply(inputs, keys.unwrap_or_default(), block as u64, &mut [])?;
        ticker.tick();
        Ok(outputs)
    })?;
    share_findings(&guest.session, &spread)?;
    Ok(table_output(&encoded, warnings))
}

/// The features that a transform's option `columns` names.
pub(crate) fn select_columns(schema: &Schema, patterns: Value) -> Result<Vec<usize>, Failure> {
    let patterns: Vec<String> = serde_json::from_value(patterns)
        .map_err(|_| Failure::bad_input("`columns` must be a list of names"))?;
    columns::select(schema, &patterns)
}

/// The inputs that the guest must see in one block, each with its position among `columns`. One
/// that it needs in no block is not even read.
fn needed_inputs(
    table: &Table,
    block: usize,
    columns: &[usize],
    applier: &Applier,
) -> Result<Vec<(usize, ArrayRef)>, Failure> {
    let (positions, wanted): (Vec<usize>, Vec<usize>) = (columns.iter().copied().enumerate())
        .filter(|&(input, column)| applier.needs(input, table.null_count(column)))
        .unzip();
    let (_, arrays, _) = table.read(block, &wanted)?.into_parts();
    Ok((positions.into_iter().zip(arrays))
        .filter(|(input, array)| applier.needs(*input, array.null_count() as u64))
        .collect())
}
