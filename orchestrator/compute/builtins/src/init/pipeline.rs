//! Writes the drafted pipeline as commented YAML.

use std::{collections::BTreeMap, mem, path::Path};

use millrace_contract::Options;
use millrace_table::Table;
use serde_json::{Value, json};

use super::treatment::Treatment;
use crate::labels::Counted;

/// With fewer rows, a tenth is too few to judge by.
const MANY_ROWS: u64 = 2000;

/// What `date_parts` makes by default, each as COLUMN_PART.
const DATE_PARTS: [&str; 5] = ["year", "month", "day", "weekday", "hour"];

const HEADING: &str = "\
# Drafted by `millrace init`. Before trusting its score, `drop` every column that
# will not be known at the moment of prediction.
";

/// A regression has no `classes`.
pub(super) fn write(
    data: &Path,
    with: &Options,
    table: &Table,
    classes: &[Counted],
    treatments: Vec<(&str, Treatment)>,
) -> String {
    let mut pipeline = Pipeline {
        yaml: format!("{HEADING}name: {}\nsteps:\n", name_for(data)),
        last: "raw".to_owned(),
        treatments,
    };
    pipeline.read(with.clone());
    pipeline.split(table, !classes.is_empty());
    pipeline.dates(table);
    pipeline.encode(classes.len());
    pipeline.train(table, classes);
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
        let mut comment =
            "Validation rows say when to stop training; test rows judge the model.".to_owned();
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

    fn train(&mut self, table: &Table, classes: &[Counted]) {
        let mut comment = "Nulls and text columns need no preparation.".to_owned();
        let objective = match classes {
            [] => "regression".to_owned(),
            [first, second] => {
                comment += "\n  # Probabilities, precision and recall are those of the `positive` \
                            class, here the rarer one.";
                let (rarer, _) = if first.1 < second.1 { first } else { second };
                format!("binary, positive: {}", yaml(&json!(rarer)))
            }
            _ => "multiclass".to_owned(),
        };
        let mut with = format!(
            "objective: {objective}, num_iterations: 1000, learning_rate: 0.05, \
             early_stopping_rounds: 30"
        );
        // The default of 20 rows in a leaf would leave a small table unsplit.
        if table.rows() < 200 {
            with += ", min_data_in_leaf: 2";
        }
        self.step(&comment, "train", "gbdt", &with);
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

/// The file's stem, as far as it makes a pipeline's name.
fn name_for(data: &Path) -> String {
    let file = data.file_name().unwrap_or_default().to_string_lossy();
    let stem: String = file.chars().take_while(|&c| c != '.').take(60).collect();
    let name = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    match name.trim_matches('-') {
        name if name.starts_with(char::is_alphabetic) => yaml(&name.to_lowercase().into()),
        _ => "model".to_owned(),
    }
}

/// A value that reads back as itself, whatever a column is called.
fn yaml(value: &Value) -> String {
    match value {
        Value::String(text) if needs_no_quotes(text) => text.clone(),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(yaml)).join(", ")),
        other => other.to_string().replace('$', "$$"),
    }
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
