//! `split`: marks each row for training, validation or test.

mod random;
mod rules;

use millrace_step::{Failure, Flow, Output, Problem, StepKind, StepPreview};
use millrace_table::find_name;
use schemars::JsonSchema;
use serde::Deserialize;

use self::{
    random::Draw,
    rules::{by_columns, by_index, by_time},
};
use crate::{
    labels,
    shape::{self, Known},
    step::{Job, Step, options_schema, previewed_options, problem, table_output, table_port},
};

const WOULD_LEAK: &str = "a step before this `split` has learnt from every row, which would leak the validation rows into training";
const SPLIT_FIRST: &str = "put `split` before it";

pub(crate) struct Split;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Options {
    /// A column that is true in validation rows. The column is removed.
    valid: Option<String>,
    /// Rows whose index, from 0, is divisible by this are validation rows.
    #[schemars(range(min = 2))]
    every: Option<u64>,
    /// The share of rows, drawn at random, to validate on.
    #[schemars(range(min = 0, max = 1))]
    fraction: Option<f64>,
    /// With `fraction`: which random draw.
    seed: Option<u64>,
    /// With `fraction`: draw that share of each value of this column, or with `true` of the label.
    stratify: Option<Stratify>,
    /// With `fraction`: rows with the same value in this column stay together.
    group: Option<String>,
    /// Rows from this time on are validation rows.
    time: Option<Time>,
    /// The test rows, given in the same way as the validation rows: a column, every how many, a share or a time.
    test: Option<Bound>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Stratify {
    ByLabel(bool),
    Column(String),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Time {
    /// A column of times or numbers.
    column: String,
    from: Bound,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Bound {
    Number(f64),
    Text(String),
}

/// Options that make sense together.
enum Method<'a> {
    Columns { valid: Option<&'a str>, test: Option<&'a str> },
    Every { valid: u64, test: Option<u64> },
    Fraction { valid: f64, test: f64 },
    Time { time: &'a Time, test: Option<&'a Bound> },
}

impl Step for Split {
    fn kind(&self) -> StepKind {
        let summary = "Marks each row for training, validation or test.";
        StepKind::new(summary, "1", options_schema::<Options>(), vec![table_port("data")], Flow::Table)
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        let mut shape = shape::table(step, "data").cloned().unwrap_or_default();
        shape.split = true;
        let options: Options = previewed_options(step)?;
        match (options.method(), &mut shape.columns) {
            (Err(message), _) => problems.push(problem(&[], message, None)),
            (Ok(_), None) => {}
            (Ok(method), Some(columns)) => {
                let stratify =
                    if let Some(Stratify::Column(name)) = &options.stratify { Some(&**name) } else { None };
                let [valid, test] = method.indicators();
                let named: [(&[&str], _); 5] = [
                    (&["valid"], valid),
                    (&["test"], test),
                    (&["stratify"], stratify),
                    (&["group"], options.group.as_deref()),
                    (&["time", "column"], options.time.as_ref().map(|time| &*time.column)),
                ];
                for (option, name) in named {
                    name.into_iter().for_each(|name| columns.require(name, option, problems));
                }
                for name in [valid, test].into_iter().flatten() {
                    if let Some(column) = find_name(name, columns.schema.names()) {
                        columns.schema.fields.remove(column);
                    }
                }
            }
        }
        Some(Known::Table(shape))
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let (options, table): (Options, _) = (job.options()?, job.table("data")?);
        if let Some(stage) = table.recipe().iter().find(|stage| stage.fitted) {
            return Err(Failure::bad_input(format!("{WOULD_LEAK} (`{}`); {SPLIT_FIRST}", stage.name)));
        }
        let method = options.method().map_err(Failure::bad_input)?;
        let mut consumed = Vec::new();
        for name in method.indicators().into_iter().flatten() {
            let name = &table.schema().fields[table.schema().require(name)?].name;
            if let Some(role) = table.schema().roles.of(name) {
                return Err(Failure::bad_input(format!(
                    "column `{name}` is the table's {role}, so it cannot mark the split"
                )));
            }
            consumed.push(name.clone());
        }
        let assign = match method {
            Method::Columns { valid, test } => by_columns(&table, valid, test)?,
            Method::Every { valid, test } => by_index(&table, valid, test),
            Method::Time { time, test } => by_time(&table, time, test)?,
            Method::Fraction { valid, test } => {
                let stratify = match &options.stratify {
                    None | Some(Stratify::ByLabel(false)) => None,
                    Some(Stratify::ByLabel(true)) => Some(labels::column(&table)?),
                    Some(Stratify::Column(name)) => Some(table.schema().require(name)?),
                };
                let group = options.group.as_ref().map(|name| table.schema().require(name)).transpose()?;
                let draw = Draw::new(&table, options.seed.unwrap_or(0), stratify, group, [valid, test])?;
                Box::new(move |block| draw.parts(block))
            }
        };
        let ticker = job.ticker("splitting", table.blocks());
        let split = table.with_split(&consumed, |block| assign(block).inspect(|_| ticker.tick()))?;

        let rows = split.split().unwrap_or_default();
        if rows.train == 0 {
            return Err(Failure::bad_input(format!(
                "the split leaves none of the {} rows for training",
                split.rows()
            )));
        }
        job.info(format!("{} training, {} validation and {} test rows", rows.train, rows.valid, rows.test));
        let has_method_for_valid = !matches!(options.method(), Ok(Method::Columns { valid: None, .. }));
        let empty =
            [("validation", rows.valid, has_method_for_valid), ("test", rows.test, options.test.is_some())];
        let warnings = empty.into_iter().filter(|&(_, rows, wanted)| wanted && rows == 0);
        Ok(table_output(&split, warnings.map(|(part, ..)| format!("the split has no {part} rows")).collect()))
    }
}

impl Options {
    fn method(&self) -> Result<Method<'_>, &'static str> {
        if self.fraction.is_none() && (self.seed.is_some() || self.stratify.is_some() || self.group.is_some())
        {
            return Err("`seed`, `stratify` and `group` go with `fraction`");
        }
        if self.group.is_some() && !matches!(self.stratify, None | Some(Stratify::ByLabel(false))) {
            return Err("`stratify` and `group` cannot be used together");
        }
        match (self.valid.as_deref(), self.every, self.fraction, &self.time, &self.test) {
            (valid @ Some(_), None, None, None, None) => Ok(Method::Columns { valid, test: None }),
            (valid, None, None, None, Some(Bound::Text(test))) => {
                Ok(Method::Columns { valid, test: Some(test) })
            }
            (Some(_), None, None, None, _) => Err("with `valid`, `test` must name a column too"),
            (None, Some(valid @ 2..), None, None, test) => match test {
                None => Ok(Method::Every { valid, test: None }),
                Some(Bound::Number(test)) if test.fract() == 0.0 && *test >= 2.0 => {
                    Ok(Method::Every { valid, test: Some(*test as u64) })
                }
                Some(_) => Err("with `every`, `test` must be a whole number of at least 2"),
            },
            (None, None, Some(valid), None, test) => match test {
                None if valid < 1.0 => Ok(Method::Fraction { valid, test: 0.0 }),
                Some(Bound::Number(test)) if *test >= 0.0 && valid + test < 1.0 => {
                    Ok(Method::Fraction { valid, test: *test })
                }
                _ => Err("`fraction` and `test` must be shares that add up to less than 1"),
            },
            (None, None, None, Some(time), test) => Ok(Method::Time { time, test: test.as_ref() }),
            _ => Err("`split` takes exactly one of `valid`, `every`, `fraction` and `time`"),
        }
    }
}

impl<'a> Method<'a> {
    /// The columns that mark the validation and the test rows.
    fn indicators(&self) -> [Option<&'a str>; 2] {
        if let Self::Columns { valid, test } = *self { [valid, test] } else { [None, None] }
    }
}
