//! A transform as a step: fit on the training rows, then apply to all.

use arrow_array::{ArrayRef, new_null_array};
use millrace_contract::{Failure, Options, Output};
use millrace_model::plugins::{Applier, TransformSetup};
use millrace_sdk::Kind;
use millrace_table::{Fill, FittedPlugin, Operation, Schema, Spread, Stage, Table};
use serde_json::{Value, json};

use super::{
    embedded::Embedded,
    fit::Fitting,
    guest::Guest,
    kind::accepted_fields,
    messages::share_findings,
    rows::{Keys, TrainingRows},
};
use crate::{columns, job::Job, labels, step::table_output};

pub(super) fn run(guest: &Guest<'_>) -> Result<Output, Failure> {
    let job = guest.job;
    let table = job.table("data")?;
    let mut options = job.invocation.options.clone();
    let patterns = patterns(options.remove("columns").unwrap_or_default())?;
    let spread = job.spread(&table);
    if let Some(embedded) = guest.embedded {
        spread.put(job.blobs(), embedded.wasm)?;
    }
    let (encoded, warnings) = encode(guest, &table, patterns, options, &spread)?;
    share_findings(&guest.session, &spread)?;
    Ok(table_output(&encoded, warnings))
}

/// Fits a stage of another table's recipe to this one, at one rank.
pub(crate) fn fit_again(
    job: &Job<'_>,
    table: &Table,
    stage: &Stage,
    fitted: &FittedPlugin,
) -> Result<Table, Failure> {
    if fitted.had_grants {
        return Err(Failure::bad_input(
            "it was fitted with an `allow`, which holds only in its own step",
        ));
    }
    let guest = Guest::of_stage(job, fitted.plugin)?;
    let mut patterns = fitted.patterns.clone();
    if patterns.is_empty() {
        patterns.clone_from(&stage.inputs);
    }
    let (encoded, _) = encode(
        &guest,
        table,
        patterns,
        fitted.options.clone(),
        &Spread::ALONE,
    )?;
    Ok(encoded)
}

/// The table with one more stage, and any warnings.
fn encode(
    guest: &Guest<'_>,
    table: &Table,
    mut patterns: Vec<String>,
    options: Options,
    spread: &Spread,
) -> Result<(Table, Vec<String>), Failure> {
    let job = guest.job;
    let Kind::Transform {
        ref accepts,
        fits,
        uses_label,
        ..
    } = guest.plugin.describe()?.kind
    else {
        return Err(Failure::bad_input("the plugin is not a transform"));
    };
    let columns = columns::select(table.schema(), &patterns)?;
    let setup = TransformSetup {
        plugin: guest.plugin.clone(),
        options: json!(options).to_string(),
        inputs: accepted_fields(table.schema(), &columns, accepts)?,
    };
    let keys = if uses_label {
        Keys::by_content(table, spread)?
    } else {
        Keys::ByPlace
    };

    let mut state = Vec::new();
    let mut warnings = Vec::new();
    if fits {
        let rows = TrainingRows {
            table,
            columns: &columns,
            label: uses_label.then(|| labels::column(table)).transpose()?,
            keys: &keys,
        };
        warnings = rows.check(spread)?;
        let fitting = Fitting {
            guest,
            spread,
            setup: &setup,
            rows,
        };
        state = fitting.run()?;
    }

    if !patterns.iter().any(|pattern| pattern.contains('*')) {
        patterns.clear();
    }
    let fitted = FittedPlugin {
        patterns,
        had_grants: fits && guest.has_grants,
        cellwise: guest.embedded.is_some_and(Embedded::is_cellwise),
        ..FittedPlugin::new(guest.digest, options, spread.put(job.blobs(), &state)?)
    };
    let applier = Applier::new(setup, guest.session.clone(), state)?;
    let fills = match fitted.cellwise {
        true => fills(table, &columns, &applier)?,
        false => vec![None; columns.len()],
    };
    let stage = Stage {
        name: guest.plugin.describe()?.about.name.clone(),
        operation: Operation::Plugin(fitted),
        fitted: fits,
        inputs: columns::names(table.schema(), &columns),
        outputs: applier.outputs().to_vec(),
    };

    // One that the guest needs in no block is not even read.
    let mut needed = Vec::from_iter(columns.iter().copied().enumerate());
    needed.retain(|&(input, column)| {
        fills[input].is_none() && applier.needs(input, table.null_count(column))
    });
    let ticker = job.ticker("encoding", spread.blocks(table.blocks()).len());
    let apply = |block| {
        let inputs = needed_inputs(table, block, &needed, &applier)?;
        let keys = fits.then(|| keys.of_block(table, block)).transpose()?;
        let outputs = applier.apply(inputs, keys.unwrap_or_default(), block as u64, &mut [])?;
        ticker.tick();
        Ok(outputs)
    };
    let apply = (!needed.is_empty()).then_some(apply);
    let encoded = table.derive_with_fills(spread, stage, &fills, apply)?;
    Ok((encoded, warnings))
}

/// By input, the one number that a cellwise plugin puts in place of every null, where that is all it
/// does to the column. The guest is asked for it once, and need not see the rows.
fn fills(
    table: &Table,
    columns: &[usize],
    applier: &Applier,
) -> Result<Vec<Option<Fill>>, Failure> {
    let mut nulls = Vec::new();
    for (input, &column) in columns.iter().enumerate() {
        if applier.only_fills(input) && table.null_count(column) > 0 {
            let data_type = table.schema().fields[column].data_type.to_arrow();
            nulls.push((input, new_null_array(&data_type, 1)));
        }
    }
    if nulls.is_empty() {
        return Ok(vec![None; columns.len()]);
    }
    let filled = applier.apply(nulls, Vec::new(), 0, &mut [])?;
    Ok(filled.into_iter().map(|cell| Fill::of(&cell?)).collect())
}

/// The features that a transform's option `columns` names.
pub(crate) fn select_columns(schema: &Schema, option: Value) -> Result<Vec<usize>, Failure> {
    columns::select(schema, &patterns(option)?)
}

fn patterns(option: Value) -> Result<Vec<String>, Failure> {
    serde_json::from_value(option)
        .map_err(|_| Failure::bad_input("`columns` must be a list of names"))
}

/// Those that the guest must see in one block, each with its position among its inputs. `needed` has
/// that position and the column of each.
fn needed_inputs(
    table: &Table,
    block: usize,
    needed: &[(usize, usize)],
    applier: &Applier,
) -> Result<Vec<(usize, ArrayRef)>, Failure> {
    let (positions, wanted): (Vec<usize>, Vec<usize>) = needed.iter().copied().unzip();
    let (_, arrays, _) = table.read(block, &wanted)?.into_parts();
    Ok((positions.into_iter().zip(arrays))
        .filter(|(input, array)| applier.needs(*input, array.null_count() as u64))
        .collect())
}
