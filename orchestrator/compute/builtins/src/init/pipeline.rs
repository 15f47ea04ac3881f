//! Writes the drafted pipeline as commented YAML.

use std::{collections::BTreeMap, mem};

use millrace_contract::Options;
use millrace_table::Table;
use serde_json::{Value, json};

use super::{
    choices::Choices,
    treatment::Treatment,
    yaml::{by_name, entries, yaml},
};
use crate::labels::Counted;

/// With fewer rows, a tenth is too few to judge by.
const MANY_ROWS: u64 = 2000;

/// What `date_parts` makes by default, each as COLUMN_PART.
const DATE_PARTS: [&str; 5] = ["year", "month", "day", "weekday", "hour"];

/// A regression has no `classes`.
pub(super) fn write(
    choices: &Choices,
    with: &Options,
    table: &Table,
    classes: &[Counted],
    treatments: Vec<(&str, Treatment)>,
) -> String {
    let mut pipeline = Pipeline {
        yaml: format!("name: {}\nsteps:\n", yaml(&json!(choices.name))),
        last: "raw".to_owned(),
        treatments,
        uses_auto: choices.suit_auto(),
    };
    pipeline.read(with.clone());
    if let Some(with) = &choices.split {
        pipeline.split(table, !classes.is_empty(), with);
    }
    if pipeline.uses_auto {
        pipeline.auto(classes, choices);
    } else {
        pipeline.dates(table);
        pipeline.encode(classes.len());
        pipeline.gbdt(table, classes, choices);
    }
    if choices.split.is_some() {
        pipeline.evaluate();
    }
    pipeline.yaml
}

struct Pipeline<'a> {
    yaml: String,
    /// The step that the next one reads from.
    last: String,
    treatments: Vec<(&'a str, Treatment)>,
    /// Otherwise the user has asked for `gbdt`, which needs encoders and rows to stop on.
    uses_auto: bool,
}

impl Pipeline<'_> {
    fn read(&mut self, mut with: Options) {
        let mut comments = BTreeMap::new();
        for treatment in [Treatment::Id, Treatment::SharedId, Treatment::Prose] {
            let (option, comment) = match treatment {
                Treatment::Id => ("id", "different in every row, so not a feature"),
                Treatment::SharedId => (
                    "id",
                    "not a feature; the rows of one id stay on one side of the split",
                ),
                _ => ("drop", "text that seldom repeats"),
            };
            let found = self.columns(treatment);
            if found.is_empty() {
                continue;
            }
            let given = match with.remove(option) {
                Some(Value::Array(many)) => many,
                one => Vec::from_iter(one),
            };
            with.insert(option.to_owned(), [given, found].concat().into());
            comments.insert(option, format!("  # {comment}"));
        }
        self.yaml += "  raw:\n    uses: read\n    with:\n";
        let mut options: Vec<_> = with.iter().collect();
        options.sort_by_key(|(option, _)| (*option != "path", *option != "label"));
        for (option, value) in options {
            let comment = comments.remove(&**option).unwrap_or_default();
            self.yaml += &format!("      {option}: {}{comment}\n", yaml(value));
        }
    }

    fn split(&mut self, table: &Table, has_classes: bool, given: &Options) {
        let mut comment = match self.uses_auto {
            true => "Rows are set aside to judge the model.".to_owned(),
            false => {
                "Validation rows say when to stop training; test rows judge the model.".to_owned()
            }
        };
        if !given.is_empty() {
            return self.step(&comment, "split", "split", &entries(by_name(given)));
        }
        if !self.columns(Treatment::Time).is_empty() {
            comment +=
                "\n  # To judge it on the future, split with `time: {column: NAME, from: DATE}`.";
        }
        let share = if table.rows() < MANY_ROWS { 0.15 } else { 0.1 };
        let mut with = match self.uses_auto {
            true => "fraction: 0.2".to_owned(),
            false => format!("fraction: {share}, test: {share}"),
        };
        // A split keeps together the rows that agree in all their ids, which beside another id
        // these would not.
        let shared = self.columns(Treatment::SharedId);
        let ids = shared.len() + self.columns(Treatment::Id).len() + table.schema().roles.id.len();
        match shared.first().filter(|_| ids > 1) {
            Some(group) => with += &format!(", group: {}", yaml(group)),
            None if has_classes => with += ", stratify: true",
            None => {}
        }
        self.step(&comment, "split", "split", &with);
    }

    fn dates(&mut self, table: &Table) {
        let mut parts = DATE_PARTS.to_vec();
        for (column, treatment) in &self.treatments {
            if *treatment == Treatment::Time {
                // A part's column must not have a name that is taken.
                parts.retain(|part| {
                    table
                        .schema()
                        .position(&format!("{column}_{part}"))
                        .is_none()
                });
            }
        }
        let more = match parts.len() {
            0 => return,
            all if all == DATE_PARTS.len() => String::new(),
            _ => format!(", parts: [{}]", parts.join(", ")),
        };
        let comment = "Trees need a date's parts to see seasons and weekdays.";
        self.transform(Treatment::Time, comment, "dates", "date_parts", &more);
    }

    fn encode(&mut self, classes: usize) {
        let comment = "Each row lists several items: count the commonest.";
        for (separator, name) in [(',', "tags"), (';', "semicolon_tags"), ('|', "pipe_tags")] {
            let tags = Treatment::Tags(separator);
            let more = format!(", separator: \"{separator}\"");
            self.transform(tags, comment, name, "count_vectorize", &more);
        }
        let comment =
            "These have many levels. Columns with few do better when left to the trainer.";
        // Numbered classes would otherwise be averaged.
        let more = if classes > 2 { ", target: classes" } else { "" };
        let many_levels = Treatment::ManyLevels;
        self.transform(many_levels, comment, "encoded", "target_encode", more);
    }

    fn auto(&mut self, classes: &[Counted], choices: &Choices) {
        let comment =
            "Text, dates and nulls need no preparation. `effort` is quick, normal or best.";
        let mut with = vec![("effort", json!("normal"))];
        if !choices.keep.is_empty() {
            with.push(("keep", json!(choices.keep)));
        }
        self.train("auto", comment, with, classes, choices);
    }

    fn gbdt(&mut self, table: &Table, classes: &[Counted], choices: &Choices) {
        let mut with = Vec::new();
        // So many rounds are safe only with rows to stop on.
        if choices.split.is_some() {
            with.push(("num_iterations", json!(1000)));
            with.push(("learning_rate", json!(0.05)));
            with.push(("early_stopping_rounds", json!(30)));
        }
        // The default of 20 rows in a leaf would leave a small table unsplit.
        if table.rows() < 200 {
            with.push(("min_data_in_leaf", json!(2)));
        }
        let comment = "Nulls and text columns need no preparation.";
        self.train("gbdt", comment, with, classes, choices);
    }

    /// The user's choices overrule the label's objective and the `defaults`.
    fn train(
        &mut self,
        uses: &str,
        comment: &str,
        defaults: Vec<(&str, Value)>,
        classes: &[Counted],
        choices: &Choices,
    ) {
        let mut comment = comment.to_owned();
        let mut with = Vec::new();
        match classes {
            [] => with.push(("objective", json!("regression"))),
            [first, second] => {
                with.push(("objective", json!("binary")));
                if choices.allows_positive() && choices.for_training("positive").is_none() {
                    comment += "\n  # Probabilities, precision and recall are those of the \
                                `positive` class, here the rarer one.";
                    let (rarer, _) = if first.1 < second.1 { first } else { second };
                    with.push(("positive", json!(rarer)));
                }
            }
            _ => with.push(("objective", json!("multiclass"))),
        }
        with.extend(defaults);
        with.retain(|(option, _)| choices.for_training(option).is_none());
        let usual = with.iter().map(|(option, value)| (*option, value));
        let with = entries(usual.chain(by_name(&choices.train)));
        self.step(&comment, "train", uses, &with);
    }

    fn evaluate(&mut self) {
        self.yaml += "\n  # The model holds its encoders, so it is given raw rows.\n";
        self.yaml += "  report: {uses: evaluate, in: {model: train, data: split}}\n";
    }

    fn transform(
        &mut self,
        treatment: Treatment,
        comment: &str,
        name: &str,
        uses: &str,
        more: &str,
    ) {
        let columns = self.columns(treatment);
        if !columns.is_empty() {
            let with = format!("columns: {}{more}", yaml(&columns.into()));
            self.step(comment, name, uses, &with);
        }
    }

    fn step(&mut self, comment: &str, name: &str, uses: &str, with: &str) {
        let input = mem::replace(&mut self.last, name.to_owned());
        self.yaml += &format!("\n  # {comment}\n  {name}:\n");
        self.yaml += &format!("    uses: {uses}\n    in: {input}\n    with: {{{with}}}\n");
    }

    fn columns(&self, wanted: Treatment) -> Vec<Value> {
        self.treatments
            .iter()
            .filter(|(_, treatment)| *treatment == wanted)
            .map(|(name, _)| (*name).into())
            .collect()
    }
}
