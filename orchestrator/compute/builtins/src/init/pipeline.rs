//! Writes the drafted pipeline as commented YAML.

use std::{fmt::Write, path::Path};

use millrace_contract::Options;
use millrace_table::{Scalar, Table};
use serde_json::{Value, json};

use super::treatment::Treatment;

/// With fewer rows, a tenth is too few to judge by.
const MANY_ROWS: u64 = 2000;

/// What `date_parts` makes by default, each as COLUMN_PART.
const DATE_PARTS: [&str; 5] = ["year", "month", "day", "weekday", "hour"];

/// `classes` come with their numbers of rows. A regression has none.
pub(super) fn write(
    data: &Path,
    with: &Options,
    table: &Table,
    classes: &[(Scalar, u64)],
    treatments: Vec<(&str, Treatment)>,
) -> String {
    let mut pipeline = Pipeline {
        yaml: String::new(),
        last: "raw".to_owned(),
        treatments,
    };
    pipeline.start(data, with);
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
    fn start(&mut self, data: &Path, with: &Options) {
        let stem = data.file_name().unwrap_or_default().to_string_lossy();
        let stem = stem.split('.').next().unwrap_or_default().chars().take(60);
        let name: String = stem
            .map(|c| {
                if c.is_ascii_alphanumeric() {
                    c.to_ascii_lowercase()
                } else {
                    '-'
                }
            })
            .collect();
        let name = Some(name.trim_matches('-'))
            .filter(|name| name.starts_with(char::is_alphabetic))
            .unwrap_or("model");
        self.line(
            "# Drafted by `millrace init`. Before trusting its score, `drop` every column that",
        );
        self.line("# will not be known at the moment of prediction.");
        self.line(&format!("name: {}", yaml(&name.into())));
        self.line("steps:\n  raw:\n    uses: read\n    with:");
        let mut with = with.clone();
        let mut comments = Vec::new();
        for (option, treatment, comment) in [
            (
                "id",
                Treatment::Id,
                "different in every row, so not a feature",
            ),
            (
                "id",
                Treatment::SharedId,
                "not a feature; the rows of one id stay on one side of the split",
            ),
            ("drop", Treatment::Prose, "text that seldom repeats"),
        ] {
            let found = self.columns(treatment);
            if !found.is_empty() {
                let given = with
                    .remove(option)
                    .map(|given| given.as_array().cloned().unwrap_or(vec![given]));
                with.insert(
                    option.to_owned(),
                    [given.unwrap_or_default(), found].concat().into(),
                );
                comments.push((option, comment));
            }
        }
        let mut options: Vec<_> = with.iter().collect();
        options.sort_by_key(|(option, _)| (*option != "path", *option != "label"));
        for (option, value) in options {
            let comment = comments
                .iter()
                .rfind(|(commented, _)| commented == option)
                .map(|(_, comment)| format!("  # {comment}"));
            self.line(&format!(
                "      {option}: {}{}",
                yaml(value),
                comment.unwrap_or_default()
            ));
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
        // A split keeps together the rows that agree in all their ids, which beside another id these would not.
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
        let columns = self
            .treatments
            .iter()
            .filter(|(_, treatment)| *treatment == Treatment::Time);
        let is_taken = |part: &&str| {
            columns.clone().any(|(column, _)| {
                table
                    .schema()
                    .names()
                    .any(|name| name == format!("{column}_{part}"))
            })
        };
        let parts: Vec<&str> = DATE_PARTS
            .into_iter()
            .filter(|part| !is_taken(part))
            .collect();
        let more = match parts.len() {
            0 => return,
            all if all == DATE_PARTS.len() => String::new(),
            _ => format!(", parts: [{}]", parts.join(", ")),
        };
        let comment = "Trees need a date's parts to see seasons and weekdays.";
        self.transform(Treatment::Time, comment, "dates", "date_parts", &more);
    }

    fn encode(&mut self, classes: usize) {
        for (separator, name) in [(',', "tags"), (';', "semicolon_tags"), ('|', "pipe_tags")] {
            let comment = "Each row lists several items: count the commonest.";
            self.transform(
                Treatment::Tags(separator),
                comment,
                name,
                "count_vectorize",
                &format!(", separator: \"{separator}\""),
            );
        }
        let comment =
            "These have many levels. Columns with few do better when left to the trainer.";
        // Numbered classes would otherwise be averaged.
        let more = if classes > 2 { ", target: classes" } else { "" };
        self.transform(
            Treatment::ManyLevels,
            comment,
            "encoded",
            "target_encode",
            more,
        );
    }

    fn train(&mut self, table: &Table, classes: &[(Scalar, u64)]) {
        let mut comment = "Nulls and text columns need no preparation.".to_owned();
        let objective = match classes {
            [] => "regression".to_owned(),
            [first, second] => {
                comment += "\n  # Probabilities, precision and recall are those of the `positive` class, here the rarer one.";
                let (rarer, _) = if first.1 < second.1 { first } else { second };
                format!("binary, positive: {}", yaml(&json!(rarer)))
            }
            _ => "multiclass".to_owned(),
        };
        // The default of 20 rows in a leaf would leave a small table unsplit.
        let small = if table.rows() < 200 {
            ", min_data_in_leaf: 2"
        } else {
            ""
        };
        let with = format!(
            "objective: {objective}, num_iterations: 1000, learning_rate: 0.05, early_stopping_rounds: 30{small}"
        );
        self.step(&comment, "train", "gbdt", &with);
        self.line("\n  # The model holds its encoders, so it is given raw rows.");
        self.line("  report: {uses: evaluate, in: {model: train, data: split}}");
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
            self.step(
                comment,
                name,
                uses,
                &format!("columns: {}{more}", yaml(&columns.into())),
            );
        }
    }

    fn step(&mut self, comment: &str, name: &str, uses: &str, with: &str) {
        let input = std::mem::replace(&mut self.last, name.to_owned());
        self.line(&format!(
            "\n  # {comment}\n  {name}:\n    uses: {uses}\n    in: {input}\n    with: {{{with}}}"
        ));
    }

    fn columns(&self, wanted: Treatment) -> Vec<Value> {
        self.treatments
            .iter()
            .filter(|(_, treatment)| *treatment == wanted)
            .map(|(name, _)| (*name).into())
            .collect()
    }

    fn line(&mut self, line: &str) {
        let _ = writeln!(self.yaml, "{line}");
    }
}

/// A value that reads back as itself, whatever a column is called.
fn yaml(value: &Value) -> String {
    let is_plain = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
            && ![
                "true", "false", "null", "yes", "no", "on", "off", "nan", "inf", "infinity",
            ]
            .contains(&&*text.to_lowercase())
    };
    match value {
        Value::String(text) if is_plain(text) => text.clone(),
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(yaml).collect::<Vec<_>>().join(", ")
        ),
        other => other.to_string().replace('$', "$$"),
    }
}
