//! LIBSVM: on each line a label, then `index:value` pairs.
//!
//! A feature keeps the index that it has in the file, so files that count from 0 and from 1 need no guess.

use std::sync::atomic::{AtomicU32, Ordering};

use millrace_contract::Failure;

use super::{
    Contents, ReadOptions, Remarks, Request,
    lines::{PlainLines, Records, for_each_block},
    selection::Selection,
};
use crate::{
    Column, Csr, DataType, Values, limits,
    parse::{excerpt, whole},
    store::{Chunk, LayerWriter},
};

pub(super) fn column_names(options: &ReadOptions) -> Vec<String> {
    let trained = options
        .training
        .as_ref()
        .and_then(|(schema, _)| schema.roles.label.as_deref());
    vec![
        options
            .label
            .as_deref()
            .or(trained)
            .unwrap_or("label")
            .to_owned(),
        "features".to_owned(),
    ]
}

pub(super) fn read(request: &Request<'_>, remarks: &mut Remarks) -> Result<Contents, Failure> {
    let names = column_names(request.options);
    let options = ReadOptions {
        label: Some(names[0].clone()),
        only_for_scoring: false,
        ..request.options.clone()
    };
    let selection = Selection::new(
        &request.files[0],
        &names,
        std::iter::empty(),
        Vec::new(),
        &options,
    )?;
    let [label, features] = &selection.columns[..] else {
        return Err(request.files[0].refuse("LIBSVM has no column to drop"));
    };
    if features
        .data_type
        .as_ref()
        .is_some_and(|given| !matches!(given, DataType::Vector { .. }))
    {
        return Err(
            request.files[0].refuse("its features are a vector, and cannot be given another type")
        );
    }
    let lines = PlainLines {
        request,
        comment: Some(b'#'),
    };
    let spellings = options.spellings(false);
    let mut label_type = label.data_type.clone().unwrap_or(DataType::Int);
    loop {
        let width = AtomicU32::new(1);
        let writer = LayerWriter::new(request.blobs, 2);
        // No failure stands for a label that is not whole, when that was only a guess.
        let stored = for_each_block(request, &lines, |block, records| {
            let (labels, csr) = parse(request, &records)?;
            width.fetch_max(
                csr.indices.iter().max().map_or(0, |last| last + 1),
                Ordering::Relaxed,
            );
            if label.data_type.is_none()
                && label_type == DataType::Int
                && labels.iter().any(|&label| whole(label).is_none())
            {
                return Err(None);
            }
            let cast = |values, wanted: Option<&DataType>| {
                let column = Column::new(values);
                let Some(wanted) = wanted else {
                    return Ok(Chunk::encode(column));
                };
                column
                    .cast(wanted, &spellings)
                    .map(Chunk::encode)
                    .map_err(|misfit| {
                        let (file, line) = records
                            .iter()
                            .nth(misfit.row)
                            .map(|(place, _)| place)
                            .unwrap_or_default();
                        request.files[file].refuse_line(line, format!("the label {misfit}"))
                    })
            };
            let chunks = vec![
                cast(Values::F64(labels), Some(&label_type))?,
                cast(Values::Vector(csr), features.data_type.as_ref())?,
            ];
            Ok(writer.push(block, chunks)?)
        });
        let tally = match stored {
            Ok(tally) => tally,
            Err(Some(failure)) => return Err(failure),
            Err(None) => {
                label_type = DataType::F64;
                continue;
            }
        };
        tally.report(request.files, remarks);
        let vector = features.data_type.clone().unwrap_or(DataType::Vector {
            width: width.into_inner(),
            names: None,
        });
        return Ok(Contents {
            schema: selection.schema([label_type, vector]),
            spellings,
            rows: tally.rows,
            written: writer.finish()?,
        });
    }
}

fn parse(request: &Request<'_>, records: &Records) -> Result<(Vec<f64>, Csr), Failure> {
    let (mut labels, mut csr, mut cells) = (Vec::new(), Csr::default(), Vec::new());
    for ((file, line), text) in records.iter() {
        let refuse = |problem: String| request.files[file].refuse_line(line, problem);
        let mut words = text
            .split('#')
            .next()
            .unwrap_or_default()
            .split_ascii_whitespace()
            .peekable();
        // Rows to be scored may come without a label.
        labels.push(match words.next_if(|word| !word.contains(':')) {
            Some(word) => fast_float2::parse(word)
                .map_err(|_| refuse(format!("the label `{}` is not a number", excerpt(word))))?,
            None => f64::NAN,
        });
        words.next_if(|word| word.starts_with("qid:"));
        for word in words {
            let (index, value) = pair(word)
                .ok_or_else(|| refuse(format!("`{}` is not INDEX:VALUE", excerpt(word))))?;
            if index >= limits::VECTOR_WIDTH {
                return Err(refuse(format!(
                    "index {index} is past the limit of {} features",
                    limits::VECTOR_WIDTH
                )));
            }
            cells.push((index, value));
        }
        if !cells.is_sorted_by(|a, b| a.0 < b.0) {
            cells.sort_by_key(|(index, _)| *index);
            if let Some(twice) = cells.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(refuse(format!("index {} occurs twice", twice[0].0)));
            }
        }
        for (index, value) in cells.drain(..).filter(|(_, value)| *value != 0.0) {
            csr.indices.push(index);
            csr.values.push(value);
        }
        csr.offsets.push(csr.indices.len() as u32);
    }
    Ok((labels, csr))
}

#[inline]
fn pair(word: &str) -> Option<(u32, f32)> {
    let colon = word.bytes().position(|byte| byte == b':')?;
    let value = match &word[colon + 1..] {
        "1" => 1.0,
        value => fast_float2::parse(value).ok()?,
    };
    Some((word[..colon].parse().ok()?, value))
}
