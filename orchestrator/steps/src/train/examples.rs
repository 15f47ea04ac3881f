//! Which rows a trainer learns from and is measured on, with their labels and weights.

use millrace_learn::{self as learn, ClassWeight, Dataset, Objective, ObjectiveName, Subset};
use millrace_step::Failure;
use millrace_table::{BLOCK_ROWS, DataType, Part, Scalar, Table};
use serde_json::Value;

use super::{features::Features, share::Share, to_failure};
use crate::{labels, step::Job};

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
        let refuse = |problem: String| Err(Failure::bad_input(format!("label `{}` {problem}", label.name)));
        let names_classes = known.is_some() || matches!(label.data_type, DataType::Text | DataType::Bool);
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
                return Ok(Self { objective: objective.unwrap_or(ObjectiveName::Regression), classes: None });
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
            let name = positive.as_str().map_or_else(|| positive.to_string(), str::to_owned);
            let place = find_class(&classes, &name, "positive")?;
            if place == 0 && known.is_some() {
                return Err(Failure::bad_input(format!(
                    "the model to continue has `{}` as its positive class",
                    classes[1]
                )));
            }
            classes.swap(place, 1);
        }
        Ok(Self { objective, classes: Some(classes) })
    }

    pub(super) fn class_count(&self) -> usize {
        self.classes.as_ref().map_or(0, Vec::len)
    }
}

fn find_class(classes: &[Scalar], name: &str, option: &str) -> Result<usize, Failure> {
    let exact = classes.iter().position(|class| class.to_string() == name);
    let by_value = || {
        classes.iter().position(|class| class.as_number().is_some_and(|number| name.parse() == Ok(number)))
    };
    exact.or_else(by_value).ok_or_else(|| {
        Failure::bad_input(format!(
            "`{option}` names `{name}`, which is not one of the classes ({})",
            list(classes)
        ))
    })
}

fn list(classes: &[Scalar]) -> String {
    let shown = classes.iter().take(6).map(|class| format!("`{class}`"));
    shown.chain((classes.len() > 6).then(|| "…".to_owned())).collect::<Vec<_>>().join(", ")
}

pub(super) struct Examples {
    pub train: Subset,
    valid: Subset,
}

impl Examples {
    /// Rows whose label is null, or is a class that training does not have, are left out with a warning.
    pub(super) fn read(
        job: &Job<'_>,
        share: &Share<'_>,
        target: &Target,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Failure> {
        let table = share.table;
        let label = labels::column(table)?;
        let name = &table.schema().fields[label].name;
        let mut subsets = [Subset::default(), Subset::default()];
        let (mut nulls, mut strangers) = ([0u64; 2], [0u64; 2]);
        let ticker = job.ticker("reading labels", share.blocks.len());
        for block in share.blocks.clone() {
            let labels = labels::targets(&table.read_column(block, label)?, target.classes.as_deref())?;
            let weights = Weights::read(table, block)?;
            for (row, (label, part)) in labels.into_iter().zip(table.parts(block)?).enumerate() {
                let subset = match part {
                    Part::Train => 0,
                    Part::Valid => 1,
                    Part::Test => continue,
                };
                if label.is_nan() {
                    nulls[subset] += 1;
                } else if target.classes.is_some() && label == labels::UNKNOWN_CLASS {
                    strangers[subset] += 1;
                } else {
                    subsets[subset].push(
                        row as u16,
                        label,
                        weights.as_ref().map(|weights| weights.get(row)).transpose()?,
                    );
                }
            }
            subsets.iter_mut().for_each(Subset::end_block);
            ticker.tick();
        }
        for subset in &mut subsets {
            subset.join(share.gang()).map_err(to_failure)?;
        }
        for counts in [&mut nulls, &mut strangers] {
            share.gang().sum_counts(counts).map_err(to_failure)?;
        }
        let [train, valid] = subsets;
        if train.total_rows() == 0 && nulls[0] > 0 {
            return Err(Failure::bad_input(format!("label `{name}` is null in every training row")));
        }
        for (counts, why) in [(nulls, "null"), (strangers, "a class that the model does not have")] {
            for (count, part) in
                counts.into_iter().zip(["training", "validation"]).filter(|(count, _)| *count > 0)
            {
                let rows = if count == 1 { "row was" } else { "rows were" };
                warnings.push(format!("{count} {part} {rows} left out because label `{name}` is {why}"));
            }
        }
        Ok(Self { train, valid })
    }

    pub(super) fn weigh_classes(
        &mut self,
        share: &Share<'_>,
        target: &Target,
        weight: Option<&ClassWeight>,
    ) -> Result<(), Failure> {
        let Some(weight) = weight else { return Ok(()) };
        let classes = target.classes.as_ref().ok_or_else(|| {
            Failure::bad_input("`class_weight` needs `objective: binary` or `objective: multiclass`")
        })?;
        let mut factors = vec![1.0; classes.len()];
        match weight {
            ClassWeight::Balanced(_) => {
                let totals = self.train.class_totals(share.gang(), classes.len()).map_err(to_failure)?;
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
        let classes = target.classes.iter().flatten().map(Scalar::to_string).collect();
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
        let Some(column) = table.schema().weight() else { return Ok(None) };
        let name = &table.schema().fields[column].name;
        let values = table.read_column(block, column)?.to_f64();
        let values =
            values.ok_or_else(|| Failure::bad_input(format!("weight `{name}` must hold numbers")))?;
        Ok(Some(Self { name, first_row: block * BLOCK_ROWS + 1, values }))
    }

    fn get(&self, row: usize) -> Result<f32, Failure> {
        let weight = self.values[row];
        if (0.0..=MAX_WEIGHT).contains(&weight) {
            return Ok(weight as f32);
        }
        let (name, row) = (self.name, self.first_row + row);
        let found = if weight.is_nan() { "null".to_owned() } else { format!("{weight:?}") };
        Err(Failure::bad_input(format!(
            "weight `{name}` is {found} in row {row}, but must be from 0 to {MAX_WEIGHT:e}"
        )))
    }
}
