//! What a trainer is to predict.

use millrace_contract::Failure;
use millrace_learn as learn;
use millrace_model::Objective;
use millrace_table::{DataType, Scalar, Table};
use serde_json::Value;

use super::share::Share;
use crate::labels::{self, ClassIndex, list};

pub(crate) struct Target {
    pub objective: Objective,
    /// In the order of the model's outputs. A binary model has the negative class first.
    pub classes: Option<Vec<Scalar>>,
}

impl Target {
    /// From the step's options and the label. `known` are the classes of a model being continued.
    pub(crate) fn new(
        share: &Share<'_>,
        objective: Option<Objective>,
        positive: Option<&Value>,
        known: Option<&[Scalar]>,
    ) -> Result<Self, Failure> {
        let table = share.table;
        let label = &table.schema().fields[labels::column(table)?];
        let has_classes = match objective {
            Some(objective) => matches!(objective, Objective::Binary | Objective::Multiclass),
            None => known.is_some() || matches!(label.data_type, DataType::Text | DataType::Bool),
        };
        let mut target = match known {
            _ if !has_classes => Self {
                objective: objective.unwrap_or(Objective::Regression),
                classes: None,
            },
            Some(known) => Self::of_classes(table, objective, known.to_vec())?,
            None => Self::of_classes(table, objective, share.classes()?)?,
        };
        if let Some(positive) = positive {
            target.make_positive(positive, known.is_some())?;
        }
        Ok(target)
    }

    pub(crate) fn class_count(&self) -> usize {
        self.classes.as_ref().map_or(0, Vec::len)
    }

    fn of_classes(
        table: &Table,
        objective: Option<Objective>,
        classes: Vec<Scalar>,
    ) -> Result<Self, Failure> {
        const LIMIT: usize = learn::Model::MAX_CLASSES;
        let objective = objective.unwrap_or(match classes.len() {
            2 => Objective::Binary,
            _ => Objective::Multiclass,
        });
        let listed = list(&classes);
        let problem = match classes.len() {
            1 => format!("is {listed} in every training row, so there is nothing to learn"),
            count @ 3.. if objective == Objective::Binary => format!(
                "has {count} classes ({listed}), but `binary` needs 2; use `objective: multiclass`"
            ),
            count if count > LIMIT => format!(
                "has {count} classes, and the limit is {LIMIT}; for a quantity, use `objective: \
                 regression`"
            ),
            _ => {
                let classes = Some(classes);
                return Ok(Self { objective, classes });
            }
        };
        labels::refuse(table, problem)
    }

    fn make_positive(&mut self, positive: &Value, is_continued: bool) -> Result<(), Failure> {
        let (Objective::Binary, Some(classes)) = (self.objective, &mut self.classes) else {
            return Err(Failure::bad_input("`positive` needs `objective: binary`"));
        };
        let name = match positive {
            Value::String(name) => name.clone(),
            other => other.to_string(),
        };
        let place = find_class(classes, &name, "positive")?;
        if place == 0 && is_continued {
            let own = &classes[1];
            return Err(Failure::bad_input(format!(
                "the model to continue has `{own}` as its positive class"
            )));
        }
        classes.swap(place, 1);
        Ok(())
    }
}

/// The index of the class that an `option` names.
pub(super) fn find_class(classes: &[Scalar], name: &str, option: &str) -> Result<usize, Failure> {
    let found = ClassIndex::new(classes).find(&Scalar::Text(name.to_owned()));
    found.ok_or_else(|| {
        let listed = list(classes);
        Failure::bad_input(format!(
            "`{option}` names `{name}`, which is not one of the classes ({listed})"
        ))
    })
}
