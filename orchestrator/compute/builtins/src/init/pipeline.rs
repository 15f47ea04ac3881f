//! Writes the drafted pipeline as commented YAML.

use std::{collections::BTreeMap, mem};

use millrace_contract::Options;
use millrace_table::Table;
use serde_json::{Value, json};

use super::{choices::Choices, treatment::Treatment};
use crate::labels::Counted;

/// With fewer rows, a tenth is too few to judge by.
const MANY_ROWS: u64 = 2000;

/// What `date_parts` makes by default, each as COLUMN_PART.
const DATE_PARTS: [&str; 5] = ["year", "month", "day", "weekday", "hour"];

const ABOUT_THE_SPLIT: &str =
    "Validation rows say when to stop training; test rows judge the model.";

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
    };
    pipeline.read(with.clone());
    match &choices.split {
        Some(with) if with.is_empty() => pipeline.split(table, !classes.is_empty()),
        Some(with) => pipeline.step(ABOUT_THE_SPLIT, "split", "split", &entries(by_name(with))),
        None => {}
    }
    pipeline.dates(table);
    pipeline.encode(classes.len());
    pipeline.train(table, classes, choices);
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

    fn split(&mut self, table: &Table, has_classes: bool) {
        let mut comment = ABOUT_THE_SPLIT.to_owned();
        if !self.columns(Treatment::Time).is_empty() {
            comment +=
                "\n  # To judge it on the future, split with `time: {column: NAME, from: DATE}`.";
        }
        let share = if table.rows() < MANY_ROWS { 0.15 } else { 0.1 };
        let mut with = format!("fraction: {share}, test: {share}");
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

    fn train(&mut self, table: &Table, classes: &[Counted], choices: &Choices) {
        let mut comment = "Nulls and text columns need no preparation.".to_owned();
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
        with.retain(|(option, _)| choices.for_training(option).is_none());
        let usual = with.iter().map(|(option, value)| (*option, value));
        let with = entries(usual.chain(by_name(&choices.train)));
        self.step(&comment, "train", "gbdt", &with);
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

/// A value that reads back as itself, whatever a column is called.
fn yaml(value: &Value) -> String {
    match value {
        Value::String(text) if needs_no_quotes(text) => text.clone(),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(yaml)).join(", ")),
        Value::Object(map) => format!("{{{}}}", entries(by_name(map))),
        Value::String(text) => quoted(text).replace('$', "$$"),
        other => other.to_string(),
    }
}

/// What stands between a map's braces. No parameter is put into a key, so its `$` stays single.
fn entries<'a>(pairs: impl Iterator<Item = (&'a str, &'a Value)>) -> String {
    let written = pairs.map(|(key, value)| match needs_no_quotes(key) {
        true => format!("{key}: {}", yaml(value)),
        false => format!("{}: {}", quoted(key), yaml(value)),
    });
    Vec::from_iter(written).join(", ")
}

fn by_name(options: &Options) -> impl Iterator<Item = (&str, &Value)> {
    options.iter().map(|(name, value)| (name.as_str(), value))
}

/// As in JSON, which leaves a few characters unescaped that YAML does not allow.
fn quoted(text: &str) -> String {
    let mut escaped = String::new();
    for character in json!(text).to_string().chars() {
        match character {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                escaped += &format!("\\u{:04x}", u32::from(character));
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

fn needs_no_quotes(text: &str) -> bool {
    const RESERVED: [&str; 10] = [
        "true", "false", "null", "yes", "no", "on", "off", "nan", "inf", "infinity",
    ];
    let mut characters = text.chars();
    characters.next().is_some_and(|c| c.is_ascii_alphabetic())
        && characters.all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !RESERVED.contains(&&*text.to_lowercase())
}
