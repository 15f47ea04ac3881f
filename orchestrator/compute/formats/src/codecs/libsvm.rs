//! LIBSVM: on each line a label, perhaps a `qid:N`, then `index:value` pairs.
//!
//! A feature keeps its index, so files that count from 0 and from 1 need no guess.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use arrow_array::{ArrayRef, Float64Array, Int64Array};
use millrace_contract::Failure;
use millrace_table::{DataType, arrays::VectorsBuilder, limits::VECTOR_WIDTH};

use super::codec::Codec;
use crate::{
    Format, ReadOptions, Summary, cast,
    parse::{excerpt, whole},
    read::{Intake, PlainLines, Records, Remarks, Request, Selection, Sink, for_each_block},
};

impl Format {
    pub const LIBSVM: Self = Self("LIBSVM");
}

pub(super) const CODEC: Codec = Codec {
    format: Format::LIBSVM,
    extensions: &["libsvm", "svm"],
    is_start: None,
    column_names: |request| Ok(Some(column_names(request.options))),
    read,
    write: None,
};

pub(super) fn looks_like(text: &str) -> bool {
    let line = text.lines().find(|line| !line.starts_with('#'));
    let mut words = line.unwrap_or_default().split_whitespace();
    let label = words.next().unwrap_or_default();
    let Some((key, value)) = words.next().and_then(|word| word.split_once(':')) else {
        return false;
    };
    let is_key = key == "qid" || key.parse::<u32>().is_ok();
    label.parse::<f64>().is_ok() && is_key && value.parse::<f64>().is_ok()
}

/// The `qid` is a column only if it is to be the group.
fn column_names(options: &ReadOptions) -> Vec<String> {
    let trained = options.training.as_ref().map(|(schema, _)| &schema.roles);
    let label = options.label.as_deref();
    let label = label.or_else(|| trained?.label.as_deref());
    let group = options.group.clone().or_else(|| trained?.group.clone());
    let mut names = vec![label.unwrap_or("label").to_owned(), "features".to_owned()];
    names.extend(group);
    names
}

fn read(
    request: &Request<'_>,
    sink: &mut dyn Sink,
    remarks: &mut Remarks,
) -> Result<Summary, Failure> {
    let selection = select(request)?;
    let given_label = selection.columns[0].data_type.as_ref();
    let lines = PlainLines::new(request, Some(b'#'));
    let spellings = request.options.spellings(false);
    let reader = Reader {
        request,
        given_features: selection.columns[1].data_type.clone(),
        has_group: selection.roles.group.is_some(),
        width: AtomicU32::new(1),
    };
    if reader.given_features.is_none() && !sink.is_store() {
        // The sink must know the width before the first row.
        for_each_block(request, &lines, |_, rows| reader.parse(&rows).map(drop))?;
    }
    let mut label_type = given_label.cloned().unwrap_or(DataType::Int);
    loop {
        let schema = selection.schema([label_type.clone(), reader.features_type(), DataType::Int]);
        let intake = Intake::new(sink, &schema, &spellings);
        let guesses_whole = given_label.is_none() && label_type == DataType::Int;
        // No failure stands for a label that is not whole, when that was only a guess.
        let pass = for_each_block(request, &lines, |block, records| {
            let Parsed {
                labels,
                features,
                groups,
            } = reader.parse(&records)?;
            if guesses_whole && labels.iter().any(|&label| whole(label).is_none()) {
                return Err(None);
            }
            let labels: ArrayRef = Arc::new(Float64Array::from(labels));
            let mut columns = Vec::new();
            for (array, to) in [(labels, &label_type), (features, &reader.features_type())] {
                // Only a label can fail: features beyond the width are left out.
                columns.push(cast(&array, to, &spellings).map_err(|misfit| {
                    let (place, _) = records.iter().nth(misfit.row).unwrap_or_default();
                    request.refuse(place, format!("the label {misfit}"))
                })?);
            }
            columns.extend(groups);
            intake.push(block, columns.into_iter().map(Ok))
        });
        match pass {
            Err(Some(failure)) => return Err(failure),
            Err(None) => label_type = DataType::F64,
            Ok(tally) => {
                tally.report(request, remarks);
                let mut summary = intake.finish(tally.rows, remarks);
                summary.schema.fields[1].data_type = reader.features_type();
                return Ok(summary);
            }
        }
    }
}

fn select(request: &Request<'_>) -> Result<Selection, Failure> {
    let file = &request.files[0];
    let names = column_names(request.options);
    let options = ReadOptions {
        label: Some(names[0].clone()),
        only_for_scoring: false,
        ..request.options.clone()
    };
    let selection = Selection::new(file, &names, std::iter::empty(), Vec::new(), &options)?;
    if selection.columns.len() < names.len() {
        return Err(file.refuse("LIBSVM has no column to drop"));
    }
    if !matches!(
        selection.columns[1].data_type,
        None | Some(DataType::Vector { .. })
    ) {
        return Err(file.refuse("its features are a vector, and cannot be given another type"));
    }
    if let Some(group) = selection.columns.get(2)
        && !matches!(group.data_type, None | Some(DataType::Int))
    {
        return Err(file.refuse("its `qid` is a whole number, and cannot be given another type"));
    }
    Ok(selection)
}

struct Reader<'a> {
    request: &'a Request<'a>,

    given_features: Option<DataType>,
    has_group: bool,
    /// Of the rows parsed so far.
    width: AtomicU32,
}

struct Parsed {
    labels: Vec<f64>,
    features: ArrayRef,
    groups: Option<ArrayRef>,
}

impl Reader<'_> {
    fn features_type(&self) -> DataType {
        let width = self.width.load(Ordering::Relaxed);
        let found = DataType::Vector { width, names: None };
        self.given_features.clone().unwrap_or(found)
    }

    fn parse(&self, records: &Records) -> Result<Parsed, Failure> {
        let mut labels = Vec::new();
        let mut groups = Vec::new();
        let mut features = VectorsBuilder::default();
        let mut pairs = Vec::new();
        let mut width = 0;
        for (place, line) in records.iter() {
            let refuse = |problem| self.request.refuse(place, problem);
            let (label, qid) = parse_line(line, &mut pairs).map_err(refuse)?;
            labels.push(label);
            if self.has_group {
                groups.push(qid.map(parse_qid).transpose().map_err(refuse)?);
            }
            for (index, value) in pairs.drain(..).filter(|(_, value)| *value != 0.0) {
                features.push(index, value);
                width = width.max(index + 1);
            }
            features.end_row();
        }
        self.width.fetch_max(width, Ordering::Relaxed);
        let groups: ArrayRef = Arc::new(Int64Array::from(groups));
        Ok(Parsed {
            labels,
            features: features.finish(None),
            groups: self.has_group.then_some(groups),
        })
    }
}

/// Gives the label and any `qid`, and puts the line's pairs in `pairs`, by index.
fn parse_line<'a>(
    line: &'a str,
    pairs: &mut Vec<(u32, f32)>,
) -> Result<(f64, Option<&'a str>), String> {
    let before_comment = line.split('#').next().unwrap_or_default();
    let mut words = before_comment.split_ascii_whitespace().peekable();
    // Rows to be scored may come without a label.
    let label = match words.next_if(|word| !word.contains(':')) {
        Some(word) => fast_float2::parse(word)
            .map_err(|_| format!("the label `{}` is not a number", excerpt(word)))?,
        None => f64::NAN,
    };
    let qid = words.next_if(|word| word.starts_with("qid:"));
    for word in words {
        let (index, value) =
            pair(word).ok_or_else(|| format!("`{}` is not INDEX:VALUE", excerpt(word)))?;
        if index >= VECTOR_WIDTH {
            return Err(format!(
                "index {index} is past the limit of {VECTOR_WIDTH} features"
            ));
        }
        pairs.push((index, value));
    }
    if !pairs.is_sorted_by(|a, b| a.0 < b.0) {
        pairs.sort_by_key(|(index, _)| *index);
        if let Some([(index, _), _]) = pairs.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(format!("index {index} occurs twice"));
        }
    }
    Ok((label, qid))
}

fn parse_qid(word: &str) -> Result<i64, String> {
    let number = word.trim_start_matches("qid:").parse();
    number.map_err(|_| format!("`{}` is not a whole number", excerpt(word)))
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
