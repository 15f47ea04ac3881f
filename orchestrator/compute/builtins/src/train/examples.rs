//! Which rows a trainer learns from and is measured on, with their labels and weights.

use millrace_contract::Failure;
use millrace_learn::{self as learn, ClassWeight, Dataset, Objective, ObjectiveName, Subset};
use millrace_table::{BLOCK_ROWS, DataType, Part, Scalar, Table};
use serde_json::Value;

use super::{features::Features, share::Share, to_failure};
use crate::{
    labels::{self, ClassIndex, list},
    seen::{self, SeenRows},
    step::Job,
};

/// The largest weight. Weights multiply gradients, which are single-precision.
const MAX_WEIGHT: f64 = 1e18;

/// What is to be predicted.
pub(super) struct Target {
    pub objective: ObjectiveName,
    /// In the order of the model's outputs. A binary model has the negative class, then the positive.
    pub classes: Option<Vec<Scalar>>,
}

impl Target {
    /// `known` are the classes of a model that is being continued.
    pub(super) fn new(
        share: &Share<'_>,
        objective: Option<ObjectiveName>,
        positive: Option<&Value>,
        known: Option<&[Scalar]>,
    ) -> Result<Self, Failure> {
        let label = &share.table.schema().fields[labels::column(share.table)?];
        let refuse = |problem: String| {
            Err(Failure::bad_input(format!(
                "label `{}` {problem}",
                label.name
            )))
        };
        let names_classes =
            known.is_some() || matches!(label.data_type, DataType::Text | DataType::Bool);
        let mut classes = match objective {
            Some(ObjectiveName::Binary | ObjectiveName::Multiclass) | None
                if objective.is_some() || names_classes =>
            {
                known.map_or_else(|| share.classes(), |known| Ok(known.to_vec()))?
            }
            _ if positive.is_some() => {
                return Err(Failure::bad_input("`positive` needs `objective: binary`"));
            }
            _ => {
                return Ok(Self {
                    objective: objective.unwrap_or(ObjectiveName::Regression),
                    classes: None,
                });
            }
        };
        let objective = objective.unwrap_or(if classes.len() == 2 {
            ObjectiveName::Binary
        } else {
            ObjectiveName::Multiclass
        });
        match (objective, classes.len()) {
            (_, 1) => {
                return refuse(format!(
                    "is `{}` in every training row, so there is nothing to learn",
                    classes[0]
                ));
            }
            (ObjectiveName::Binary, count @ 3..) => {
                return refuse(format!(
                    "has {count} classes ({}), but `binary` needs 2; use `objective: multiclass`",
                    list(&classes)
                ));
            }
            (_, count) if count > learn::Model::MAX_CLASSES => {
                let most = learn::Model::MAX_CLASSES;
                return refuse(format!(
                    "has {count} classes, and the limit is {most}; for a quantity, use `objective: regression`"
                ));
            }
            _ => {}
        }
        if let Some(positive) = positive {
            if objective != ObjectiveName::Binary {
                return Err(Failure::bad_input("`positive` needs `objective: binary`"));
            }
            let name = positive
                .as_str()
                .map_or_else(|| positive.to_string(), str::to_owned);
            let place = find_class(&classes, &name, "positive")?;
            if place == 0 && known.is_some() {
                return Err(Failure::bad_input(format!(
                    "the model to continue has `{}` as its positive class",
                    classes[1]
                )));
            }
            classes.swap(place, 1);
        }
        Ok(Self {
            objective,
            classes: Some(classes),
        })
    }

    pub(super) fn class_count(&self) -> usize {
        self.classes.as_ref().map_or(0, Vec::len)
    }
}

fn find_class(classes: &[Scalar], name: &str, option: &str) -> Result<usize, Failure> {
    ClassIndex::new(classes)
        .find(&Scalar::Text(name.to_owned()))
        .ok_or_else(|| {
            Failure::bad_input(format!(
                "`{option}` names `{name}`, which is not one of the classes ({})",
                list(classes)
            ))
        })
}

pub(super) struct Examples {
    pub train: Subset,
    valid: Subset,
    pub unfit: Unfit,
}

/// The rows of all ranks that a trainer does not get.
#[derive(Clone, Copy)]
pub(super) struct Unfit {
    /// Training rows, then validation rows.
    unlabelled: [u64; 2],
    /// Validation rows that the model has learnt from too.
    pub seen: u64,
    /// Validation rows of a class that the model does not have.
    pub of_other_class: u64,
}

impl Unfit {
    pub(super) fn warnings(&self, label: &str) -> impl Iterator<Item = String> {
        let unlabelled = self.unlabelled.into_iter().zip(["training", "validation"]);
        unlabelled
            .filter(|(count, _)| *count > 0)
            .map(move |(count, part)| {
                let rows = if count == 1 { "row was" } else { "rows were" };
                format!("{count} {part} {rows} left out because label `{label}` is null")
            })
    }
}

impl Examples {
    /// `seen` covers this rank's blocks.
    pub(super) fn read(
        job: &Job<'_>,
        share: &Share<'_>,
        target: &Target,
        seen: &SeenRows,
    ) -> Result<Self, Failure> {
        let table = share.table;
        let column = labels::column(table)?;
        let name = &table.schema().fields[column].name;
        let mut subsets = [Subset::default(), Subset::default()];
        let (mut unlabelled, mut seen_rows, mut of_other_class) = ([0; 2], 0, 0);
        let ticker = job.ticker("reading labels", share.blocks.len());
        for block in share.blocks.clone() {
            let written = table.read_column(block, column)?;
            let labels = labels::targets(&written, target.classes.as_deref())?;
            let weights = Weights::read(table, block)?;
            for (row, (label, part)) in labels.into_iter().zip(table.parts(block)?).enumerate() {
                let subset = match part {
                    Part::Train => 0,
                    Part::Valid => 1,
                    Part::Test => continue,
                };
                let is_of_other_class = target.classes.is_some() && label == labels::UNKNOWN_CLASS;
                if weights
                    .as_ref()
                    .is_some_and(|weights| weights.values[row] == 0.0)
                {
                    subsets[subset].push(row as u16, 0.0, Some(0.0));
                } else if label.is_nan() {
                    unlabelled[subset] += 1;
                } else if seen.contains(block, row) {
                    seen_rows += 1;
                } else if is_of_other_class && part == Part::Train {
                    let class = written
                        .scalar(row)
                        .map(|class| class.to_string())
                        .unwrap_or_default();
                    return Err(Failure::bad_input(format!(
                        "cannot continue from this model: row {} has the class `{class}`, which is not one of its own \
                         ({}); train a new model",
                        block * BLOCK_ROWS + row + 1,
                        list(target.classes.as_deref().unwrap_or_default())
                    )));
                } else if is_of_other_class {
                    of_other_class += 1;
                } else {
                    let weight = weights
                        .as_ref()
                        .map(|weights| weights.get(row))
                        .transpose()?;
                    subsets[subset].push(row as u16, label, weight);
                }
            }
            subsets.iter_mut().for_each(Subset::end_block);
            ticker.tick();
        }
        for subset in &mut subsets {
            subset.join(share.gang()).map_err(to_failure)?;
        }
        let mut counts = [unlabelled[0], unlabelled[1], seen_rows, of_other_class];
        share.gang().sum_counts(&mut counts).map_err(to_failure)?;
        let unfit = Unfit {
            unlabelled: [counts[0], counts[1]],
            seen: counts[2],
            of_other_class: counts[3],
        };

        let [train, valid] = subsets;
        if train.total_rows() == 0 && unfit.unlabelled[0] > 0 {
            return Err(Failure::bad_input(format!(
                "label `{name}` is null in every training row"
            )));
        }
        let left = valid.total_rows() as u64 + unfit.of_other_class;
        if left == 0 && unfit.seen == 0 && unfit.unlabelled[1] > 0 {
            return Err(Failure::bad_input(format!(
                "label `{name}` is null in every validation row"
            )));
        }
        seen::require_enough_left(left, unfit.seen, "validation rows", "the model")?;
        Ok(Self {
            train,
            valid,
            unfit,
        })
    }

    pub(super) fn weigh_classes(
        &mut self,
        share: &Share<'_>,
        target: &Target,
        weight: Option<&ClassWeight>,
    ) -> Result<(), Failure> {
        let Some(weight) = weight else { return Ok(()) };
        let classes = target.classes.as_ref().ok_or_else(|| {
            Failure::bad_input(
                "`class_weight` needs `objective: binary` or `objective: multiclass`",
            )
        })?;
        let mut factors = vec![1.0; classes.len()];
        match weight {
            ClassWeight::Balanced(_) => {
                let totals = self
                    .train
                    .class_totals(share.gang(), classes.len())
                    .map_err(to_failure)?;
                let even = totals.iter().sum::<f64>() / classes.len() as f64;
                factors
                    .iter_mut()
                    .zip(totals)
                    .filter(|(_, total)| *total > 0.0)
                    .for_each(|(factor, total)| *factor = even / total);
            }
            ClassWeight::ByClass(by_class) => {
                for (name, factor) in by_class {
                    factors[find_class(classes, name, "class_weight")?] = *factor;
                }
            }
        }
        self.train.weigh_classes(&factors);
        Ok(())
    }

    pub(super) fn into_dataset<'a>(
        self,
        features: &'a Features<'_>,
        target: &Target,
        objective: Objective,
    ) -> Dataset<'a> {
        let classes = target
            .classes
            .iter()
            .flatten()
            .map(Scalar::to_string)
            .collect();
        Dataset {
            gang: features.share.gang(),
            inputs: features.inputs.clone(),
            source: features,
            objective,
            classes,
            train: self.train,
            valid: self.valid,
        }
    }
}

/// One block of the weight column.
struct Weights<'a> {
    name: &'a str,
    first_row: usize,
    values: Vec<f64>,
}

impl<'a> Weights<'a> {
    fn read(table: &'a Table, block: usize) -> Result<Option<Self>, Failure> {
        let Some(column) = table.schema().weight() else {
            return Ok(None);
        };
        let name = &table.schema().fields[column].name;
        let values = table.read_column(block, column)?.to_f64();
        let values = values
            .ok_or_else(|| Failure::bad_input(format!("weight `{name}` must hold numbers")))?;
        Ok(Some(Self {
            name,
            first_row: block * BLOCK_ROWS + 1,
            values,
        }))
    }

    fn get(&self, row: usize) -> Result<f32, Failure> {
        let weight = self.values[row];
        if (0.0..=MAX_WEIGHT).contains(&weight) {
            return Ok(weight as f32);
        }
        let (name, row) = (self.name, self.first_row + row);
        let found = if weight.is_nan() {
            "null".to_owned()
        } else {
            format!("{weight:?}")
        };
        Err(Failure::bad_input(format!(
            "weight `{name}` is {found} in row {row}, but must be from 0 to {MAX_WEIGHT:e}"
        )))
    }
}
