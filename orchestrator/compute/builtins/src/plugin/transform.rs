//! A transform as a step: fit on the training rows, then apply to all.

use millrace_contract::{Failure, Output};
use millrace_sdk::DataType;
use millrace_table::Stage;
use serde_json::Value;

use super::{
    Guest, convert,
    fit::Fitting,
    replay::Applier,
    rows::{Keys, TrainingRows},
    spread::share_findings,
};
use crate::{columns, labels, step::table_output};

pub(super) fn run(
    guest: &Guest<'_>,
    name: &str,
    accepts: &[DataType],
    fits: bool,
    uses_label: bool,
) -> Result<Output, Failure> {
    let (job, mut options) = (guest.job, guest.job.invocation.options.clone());
    let table = job.table("data")?;
    let columns = columns::select(
        table.schema(),
        &patterns(options.remove("columns").unwrap_or_default())?,
    )?;
    let fields = convert::accepted_fields(&table, &columns, accepts)?;
    let options_json = Value::Object(options.clone()).to_string();
    let spread = job.spread(&table);

    let keys = if uses_label {
        Keys::by_content(&table, &spread)?
    } else {
        Keys::ByPlace
    };

    let (state, warnings) = if fits {
        let label = uses_label.then(|| labels::column(&table)).transpose()?;
        let rows = TrainingRows {
            table: &table,
            columns: &columns,
            label,
            keys: &keys,
        };
        let warnings = rows.check(&spread)?;
        (
            Fitting {
                guest,
                spread: &spread,
                options: &options_json,
                fields: &fields,
                rows,
            }
            .run()?,
            warnings,
        )
    } else {
        Default::default()
    };

    let stored_state = spread.put(&**job.blobs(), &state)?;
    let applier = Applier::new(
        guest.plugin.clone(),
        guest.session.clone(),
        options_json,
        fields,
        state,
    )?;
    let stage = Stage {
        name: name.to_owned(),
        plugin: guest.embedded.map_or(Ok(guest.digest), |embedded| {
            spread.put(&**job.blobs(), embedded.wasm)
        })?,
        options,
        state: stored_state,
        fitted: fits,
        inputs: columns
            .iter()
            .map(|column| table.schema().fields[*column].name.clone())
            .collect(),
        outputs: applier.outputs.clone(),
    };

    let needed = |position: &u32| {
        !applier.spares(*position) || table.null_count(columns[*position as usize]) > 0
    };
    let positions: Vec<u32> = (0..columns.len() as u32).filter(needed).collect();
    let wanted: Vec<usize> = positions
        .iter()
        .map(|position| columns[*position as usize])
        .collect();
    let ticker = job.ticker("encoding", spread.blocks(table.blocks()).len());
    let encoded = table.derive(&spread, stage, |block| {
        let inputs = positions.iter().copied().zip(table.read(block, &wanted)?);
        let inputs = inputs
            .filter(|(position, column)| !applier.spares(*position) || column.validity.is_some());
        let keys = if fits {
            keys.of_block(&table, block)?
        } else {
            Vec::new()
        };
        let outputs = applier.apply(
            inputs.collect(),
            table.block_rows(block),
            keys,
            block as u64,
            &mut [],
        )?;
        ticker.tick();
        Ok(outputs)
    })?;
    share_findings(&guest.session, &spread)?;
    Ok(table_output(&encoded, warnings))
}

pub(super) fn patterns(columns: Value) -> Result<Vec<String>, Failure> {
    serde_json::from_value(columns)
        .map_err(|_| Failure::bad_input("`columns` must be a list of names"))
}
