//! Which rows a trainer learns from and is measured on, with their labels and weights.

use arrow_array::ArrayRef;
use millrace_contract::Failure;
use millrace_learn::{ClassWeight, Dataset, Objective, Subset};
use millrace_table::{BLOCK_ROWS, Part, Scalar, Table, arrays, print_rows};

use super::{
    errors::to_failure,
    features::Features,
    share::Share,
    target::{Target, find_class},
};
use crate::{
    job::Job,
    labels,
    seen::{self, SeenRows},
};

/// The largest weight. Weights multiply gradients, which are single-precision.
const MAX_WEIGHT: f64 = 1e18;

pub(crate) const NO_GROUP: &str = "ranking needs groups of rows, but the table has none";
pub(crate) const NAME_A_GROUP: &str = "name their column with the `group` option of `read`";

#[derive(Default)]
pub(crate) struct Examples {
    pub train: Subset,
    valid: Subset,
    pub left_out: LeftOut,
}

/// The rows of all ranks that a trainer does not get.
#[derive(Clone, Copy, Default)]
pub(crate) struct LeftOut {
    unlabelled_training: u64,
    unlabelled_validation: u64,
    /// Validation rows that the model has learnt from too.
    pub seen: u64,
    /// Validation rows of a class that the model does not have.
    pub of_other_class: u64,
}

impl Examples {
    /// `seen` covers this rank's blocks.
    pub(crate) fn read(
        job: &Job<'_>,
        share: &Share<'_>,
        target: &Target,
        seen: &SeenRows,
    ) -> Result<Self, Failure> {
        let mut examples = Self::default();
        let ticker = job.ticker("reading labels", share.blocks.len());
        for block in share.blocks.clone() {
            examples.add_block(share.table, block, target.classes.as_deref(), seen)?;
            ticker.tick();
        }
        examples.train.join(share.gang()).map_err(to_failure)?;
        examples.valid.join(share.gang()).map_err(to_failure)?;
        examples.left_out.add_other_ranks(share)?;
        examples.require_enough(share.table)?;
        Ok(examples)
    }

    pub(crate) fn weigh_classes(
        &mut self,
        share: &Share<'_>,
        target: &Target,
        weight: Option<&ClassWeight>,
    ) -> Result<(), Failure> {
        let Some(weight) = weight else { return Ok(()) };
        let Some(classes) = &target.classes else {
            return Err(Failure::bad_input(
                "`class_weight` needs `objective: binary` or `objective: multiclass`",
            ));
        };
        let mut factors = vec![1.0; classes.len()];
        match weight {
            ClassWeight::Balanced(_) => {
                let totals = self.train.class_totals(share.gang(), classes.len());
                let totals = totals.map_err(to_failure)?;
                let even = totals.iter().sum::<f64>() / classes.len() as f64;
                for (factor, total) in factors.iter_mut().zip(totals) {
                    if total > 0.0 {
                        *factor = even / total;
                    }
                }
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

    /// Gives each row the key of its group.
    pub(crate) fn read_groups(&mut self, share: &Share<'_>) -> Result<(), Failure> {
        let table = share.table;
        let Some(column) = table.schema().group() else {
            return Err(Failure::bad_input(format!("{NO_GROUP}; {NAME_A_GROUP}")));
        };
        let keys = print_rows(table, &[column])?;
        for subset in [&mut self.train, &mut self.valid] {
            let mut groups = Vec::with_capacity(subset.len());
            for (own, block) in share.blocks.clone().enumerate() {
                for &place in subset.places(own) {
                    let row = block * BLOCK_ROWS + usize::from(place);
                    if keys[row] == 0 {
                        let name = &table.schema().fields[column].name;
                        return Err(Failure::bad_input(format!(
                            "group `{name}` is null in row {}, but ranking needs a group for every row",
                            row + 1
                        )));
                    }
                    groups.push(keys[row]);
                }
            }
            subset.groups = groups;
        }
        Ok(())
    }

    pub(crate) fn into_dataset<'a>(
        self,
        features: &'a Features<'_>,
        target: &Target,
        objective: Objective,
    ) -> Dataset<'a> {
        let classes = target.classes.iter().flatten();
        Dataset {
            gang: features.share.gang(),
            inputs: features.inputs.clone().into(),
            source: features,
            objective,
            classes: classes.map(Scalar::to_string).collect(),
            train: self.train,
            valid: self.valid,
        }
    }

    fn add_block(
        &mut self,
        table: &Table,
        block: usize,
        classes: Option<&[Scalar]>,
        seen: &SeenRows,
    ) -> Result<(), Failure> {
        let labels = table.read_column(block, labels::column(table)?)?;
        let targets = labels::targets(&labels, classes)?;
        let weights = Weights::read(table, block)?;
        let left_out = &mut self.left_out;
        for (row, (target, part)) in targets.into_iter().zip(table.parts(block)?).enumerate() {
            let (subset, unlabelled) = match part {
                Part::Train => (&mut self.train, &mut left_out.unlabelled_training),
                Part::Valid => (&mut self.valid, &mut left_out.unlabelled_validation),
                Part::Test => continue,
            };
            if weights.as_ref().is_some_and(|all| all.values[row] == 0.0) {
                subset.push(row as u16, 0.0, Some(0.0));
            } else if target.is_nan() {
                *unlabelled += 1;
            } else if seen.contains(block, row) {
                left_out.seen += 1;
            } else if let Some(classes) = classes
                && target == labels::UNKNOWN_CLASS
            {
                if part == Part::Train {
                    return Err(new_class(&labels, block, row, classes));
                }
                left_out.of_other_class += 1;
            } else {
                let weight = weights.as_ref().map(|all| all.get(row)).transpose()?;
                subset.push(row as u16, target, weight);
            }
        }
        self.train.end_block();
        self.valid.end_block();
        Ok(())
    }

    fn require_enough(&self, table: &Table) -> Result<(), Failure> {
        let left_out = &self.left_out;
        if self.train.total_rows() == 0 && left_out.unlabelled_training > 0 {
            return labels::refuse(table, "is null in every training row");
        }
        let left = self.valid.total_rows() as u64 + left_out.of_other_class;
        if left == 0 && left_out.seen == 0 && left_out.unlabelled_validation > 0 {
            return labels::refuse(table, "is null in every validation row");
        }
        seen::require_enough_left(left, left_out.seen, "validation rows", "the model")
    }
}

/// Only a model that is continued can lack the class of a training row.
fn new_class(labels: &ArrayRef, block: usize, row: usize, classes: &[Scalar]) -> Failure {
    let class = arrays::scalar(labels, row).map(|class| class.to_string());
    Failure::bad_input(format!(
        "cannot continue from this model: row {} has the class `{}`, which is not one of its own \
         ({}); train a new model",
        block * BLOCK_ROWS + row + 1,
        class.unwrap_or_default(),
        labels::list(classes)
    ))
}

impl LeftOut {
    pub(crate) fn warnings(&self, label: &str) -> Vec<String> {
        let mut warnings = Vec::new();
        for (count, part) in [
            (self.unlabelled_training, "training"),
            (self.unlabelled_validation, "validation"),
        ] {
            if count > 0 {
                let rows = if count == 1 { "row was" } else { "rows were" };
                warnings.push(format!(
                    "{count} {part} {rows} left out because label `{label}` is null"
                ));
            }
        }
        warnings
    }

    fn add_other_ranks(&mut self, share: &Share<'_>) -> Result<(), Failure> {
        let counts = [
            &mut self.unlabelled_training,
            &mut self.unlabelled_validation,
            &mut self.seen,
            &mut self.of_other_class,
        ];
        let mut totals = counts.each_ref().map(|count| **count);
        share.gang().sum_counts(&mut totals).map_err(to_failure)?;
        for (count, total) in counts.into_iter().zip(totals) {
            *count = total;
        }
        Ok(())
    }
}

/// One block of the weight column.
struct Weights<'a> {
    name: &'a str,
    block: usize,
    values: Vec<f64>,
}

impl<'a> Weights<'a> {
    fn read(table: &'a Table, block: usize) -> Result<Option<Self>, Failure> {
        let Some(column) = table.schema().weight() else {
            return Ok(None);
        };
        let name = &table.schema().fields[column].name;
        let values = arrays::to_f64(&table.read_column(block, column)?)
            .ok_or_else(|| Failure::bad_input(format!("weight `{name}` must hold numbers")))?;
        Ok(Some(Self {
            name,
            block,
            values,
        }))
    }

    fn get(&self, row: usize) -> Result<f32, Failure> {
        let found = match self.values[row] {
            weight @ 0.0..=MAX_WEIGHT => return Ok(weight as f32),
            weight if weight.is_nan() => "null".to_owned(),
            weight => format!("{weight:?}"),
        };
        let name = self.name;
        let row = self.block * BLOCK_ROWS + row + 1;
        Err(Failure::bad_input(format!(
            "weight `{name}` is {found} in row {row}, but must be from 0 to {MAX_WEIGHT:e}"
        )))
    }
}
