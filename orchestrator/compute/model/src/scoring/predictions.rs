//! A predictor's numbers as the columns that users get.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use millrace_table::{DataType, Field, Scalar, arrays};

use crate::model::Model;

impl Model {
    /// The columns that scoring adds: `prediction`, then the probabilities.
    pub fn prediction_fields(&self) -> Vec<Field> {
        let Some(classes) = &self.classes else {
            return vec![Field::new("prediction", DataType::F64)];
        };
        let mut fields = vec![Field::new("prediction", label_type(classes))];
        if self.outputs() == 1 {
            fields.push(Field::new("probability", DataType::F64));
        } else {
            for class in classes {
                fields.push(Field::new(format!("probability_{class}"), DataType::F64));
            }
        }
        fields
    }

    /// Those columns, from [`Model::outputs`] numbers for each row in turn.
    pub fn prediction_columns(&self, numbers: Vec<f64>) -> Vec<ArrayRef> {
        columns(self, numbers)
    }
}

pub(super) fn columns(model: &Model, numbers: Vec<f64>) -> Vec<ArrayRef> {
    let Some(classes) = &model.classes else {
        return vec![Arc::new(Float64Array::from(numbers))];
    };
    let rows = numbers.chunks(model.outputs());
    let chosen: Vec<u32> = rows.clone().map(|row| choose(model, row)).collect();
    let mut columns = vec![arrays::take(&class_column(classes), &chosen)];
    for class in 0..model.outputs() {
        let probabilities = rows.clone().map(|row| row[class]);
        columns.push(Arc::new(Float64Array::from_iter_values(probabilities)));
    }
    columns
}

/// The index of the class to predict. Of equally likely classes, it is the first.
fn choose(model: &Model, probabilities: &[f64]) -> u32 {
    if let (Some((_, threshold)), [.., positive]) = (model.positive(), probabilities) {
        return u32::from(*positive > threshold);
    }
    let mut best = 0;
    for (class, &probability) in probabilities.iter().enumerate() {
        if probability > probabilities[best] {
            best = class;
        }
    }
    best as u32
}

fn label_type(classes: &[Scalar]) -> DataType {
    if classes.iter().all(|class| matches!(class, Scalar::Bool(_))) {
        DataType::Bool
    } else if classes.iter().all(|class| matches!(class, Scalar::Int(_))) {
        DataType::Int
    } else if classes.iter().all(|class| class.as_number().is_some()) {
        DataType::F64
    } else {
        DataType::Text
    }
}

/// One row for each class, in the label's own type.
fn class_column(classes: &[Scalar]) -> ArrayRef {
    let each = classes.iter();
    match label_type(classes) {
        DataType::Bool => {
            let flags = each.map(|class| Some(matches!(class, Scalar::Bool(true))));
            Arc::new(BooleanArray::from_iter(flags))
        }
        DataType::Int => Arc::new(Int64Array::from_iter(each.map(|class| match class {
            Scalar::Int(number) => Some(*number),
            _ => None,
        }))),
        DataType::F64 => Arc::new(Float64Array::from_iter(each.map(Scalar::as_number))),
        _ => Arc::new(StringArray::from_iter_values(each.map(Scalar::to_string))),
    }
}
