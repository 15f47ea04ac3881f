//! One value of a lone row, on its way from a request through guests to the trees.

use std::sync::Arc;

use millrace_formats::PlainCell;
use millrace_learn as learn;
use millrace_sdk::{Bits, Column, DataType, Strings, Values, Vectors};

#[derive(Clone)]
pub(super) enum Cell<'a> {
    Plain(PlainCell<'a>),
    /// Any other value, as a column of one row that is not null.
    Column(Arc<Column>),
}

impl Cell<'_> {
    pub(super) const NULL: Cell<'static> = Cell::Plain(PlainCell::Null);

    /// From a column of one row. NaN becomes null, as when the training table was stored.
    pub(super) fn of(column: Column) -> Cell<'static> {
        Cell::Plain(match column.values() {
            _ if column.is_null(0) => PlainCell::Null,
            Values::Float32(values) if values[0].is_nan() => PlainCell::Null,
            Values::Float64(values) if values[0].is_nan() => PlainCell::Null,
            Values::Boolean(bits) => PlainCell::Bool(bits.get(0)),
            Values::Integer(values) => PlainCell::Int(values[0]),
            Values::Float32(values) => PlainCell::F32(values[0]),
            Values::Float64(values) => PlainCell::F64(values[0]),
            _ => return Cell::Column(column.into()),
        })
    }

    #[inline]
    pub(super) fn is_null(&self) -> bool {
        matches!(self, Self::Plain(PlainCell::Null))
    }

    /// As a guest takes it, who was told of this type.
    pub(super) fn to_column(&self, data_type: DataType) -> Column {
        match *self {
            Self::Plain(PlainCell::Null) => null(data_type),
            Self::Plain(PlainCell::Bool(truth)) => Column::from_iter([truth]),
            Self::Plain(PlainCell::Int(number)) => vec![number].into(),
            Self::Plain(PlainCell::F32(number)) => vec![number].into(),
            Self::Plain(PlainCell::F64(number)) => vec![number].into(),
            Self::Plain(PlainCell::Text(text)) => Column::from_iter([text]),
            Self::Column(ref column) => Column::clone(column),
        }
    }

    /// As the trees take it.
    #[inline]
    pub(super) fn to_feature(&self) -> learn::Cell<'_> {
        match *self {
            Self::Plain(PlainCell::Null) => learn::Cell::Null,
            Self::Plain(PlainCell::Bool(truth)) => learn::Cell::Number(truth.into()),
            Self::Plain(PlainCell::Int(number)) => learn::Cell::Number(number as f64),
            Self::Plain(PlainCell::F32(number)) => learn::Cell::Number(number.into()),
            Self::Plain(PlainCell::F64(number)) => learn::Cell::Number(number),
            Self::Plain(PlainCell::Text(text)) => learn::Cell::Level(text),
            Self::Column(ref column) => feature(column),
        }
    }
}

fn feature(column: &Column) -> learn::Cell<'_> {
    match column.values() {
        Values::Timestamp(micros) => learn::Cell::Number(micros[0] as f64),
        Values::Text(texts) => learn::Cell::Level(texts.get(0)),
        Values::Dictionary { codes, levels } => learn::Cell::Level(levels.get(codes[0] as usize)),
        Values::Vector(vectors) => {
            let (slots, values) = vectors.entries();
            learn::Cell::Sparse { slots, values }
        }
        Values::TextList { .. } => unreachable!("trees take no lists"),
        Values::Boolean(_) | Values::Integer(_) | Values::Float32(_) | Values::Float64(_) => {
            unreachable!("such a cell is plain")
        }
    }
}

fn null(data_type: DataType) -> Column {
    let values = match data_type {
        DataType::Boolean => Values::Boolean(Bits::from_iter([false])),
        DataType::Integer => Values::Integer(vec![0]),
        DataType::Float32 => Values::Float32(vec![0.0]),
        DataType::Float64 => Values::Float64(vec![0.0]),
        DataType::Timestamp => Values::Timestamp(vec![0]),
        DataType::Text => Values::Text(Strings::from_iter([""])),
        DataType::TextList => Values::TextList {
            offsets: vec![0, 0],
            items: Strings::default(),
        },
        DataType::Vector => {
            let mut empty = Vectors::default();
            empty.push(&mut Vec::new());
            Values::Vector(empty)
        }
    };
    Column::new(values, Some(Bits::from_iter([false]))).expect("both have one row")
}
