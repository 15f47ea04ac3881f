//! A trainer's numbers as the columns that users get.

use millrace_table::{Column, DataType, Field, Scalar, Values};

use crate::model::Model;

/// `prediction`, then the probabilities.
pub(super) fn fields(model: &Model) -> Vec<Field> {
    let Some(classes) = &model.classes else {
        return vec![Field::new("prediction", DataType::F64)];
    };
    let prediction = Field::new("prediction", class_column(classes).0);
    let names = match model.outputs() {
        1 => vec!["probability".to_owned()],
        _ => classes
            .iter()
            .map(|class| format!("probability_{class}"))
            .collect(),
    };
    [prediction]
        .into_iter()
        .chain(
            names
                .into_iter()
                .map(|name| Field::new(name, DataType::F64)),
        )
        .collect()
}

pub(super) fn columns(model: &Model, numbers: Vec<f64>) -> Vec<Column> {
    let Some(classes) = &model.classes else {
        return vec![Column::new(Values::F64(numbers))];
    };
    let outputs = model.outputs();
    let likeliest = |row: &[f64]| match (row, model.cut()) {
        ([.., positive], Some(threshold)) => u32::from(*positive > threshold),
        _ => (0..outputs).fold(
            0,
            |best, class| if row[class] > row[best] { class } else { best },
        ) as u32,
    };
    let chosen: Vec<u32> = numbers.chunks(outputs).map(likeliest).collect();
    let probability = |class| {
        Column::new(Values::F64(
            numbers.chunks(outputs).map(|row| row[class]).collect(),
        ))
    };
    [class_column(classes).1.take(&chosen)]
        .into_iter()
        .chain((0..outputs).map(probability))
        .collect()
}

/// One row for each class, in the label's own type.
fn class_column(classes: &[Scalar]) -> (DataType, Column) {
    fn all<T>(classes: &[Scalar], value: impl Fn(&Scalar) -> Option<T>) -> Option<Vec<T>> {
        classes.iter().map(value).collect()
    }
    let boolean = |class: &Scalar| {
        if let Scalar::Bool(value) = class {
            Some(u8::from(*value))
        } else {
            None
        }
    };
    let integer = |class: &Scalar| {
        if let Scalar::Int(value) = class {
            Some(*value)
        } else {
            None
        }
    };
    let (data_type, values) = if let Some(values) = all(classes, boolean) {
        (DataType::Bool, Values::Bool(values))
    } else if let Some(values) = all(classes, integer) {
        (DataType::Int, Values::Int(values))
    } else if let Some(values) = all(classes, Scalar::as_number) {
        (DataType::F64, Values::F64(values))
    } else {
        let names: Vec<String> = classes.iter().map(Scalar::to_string).collect();
        (
            DataType::Text,
            Values::Text(names.iter().map(String::as_str).collect()),
        )
    };
    (data_type, Column::new(values))
}
