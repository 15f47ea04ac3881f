//! Gives each level of a column a slot in a vector, as scikit-learn's `OneHotEncoder` does.

use millrace_sdk::{
    Batch, Column, DataType, Error, Field, Layout, Result, Transform, Vectors, Vocabulary, host,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// More levels in one column are refused unless `max_categories` cuts them down.
const MAX_LEVELS: usize = 1_000_000;

pub struct OneHot {
    options: Options,
    fields: Vec<Field>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// Levels with fewer training rows share one slot, `infrequent`.
    min_frequency: u64,
    /// The most slots for a column, `infrequent` included. The most frequent levels keep their own.
    #[schemars(range(min = 1, max = 1_000_000))]
    max_categories: Option<usize>,
    /// Leaves out the first level's slot: always, or only where there are two.
    drop: Option<Dropping>,
    /// What a level gives that no training row had.
    handle_unknown: Unknown,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Dropping {
    First,
    IfBinary,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Unknown {
    #[default]
    Ignore,
    InfrequentIfExist,
    Error,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Counts {
    levels: Vocabulary<u64>,
    nulls: u64,
}

/// `None` is the slot of a dropped level.
#[derive(Serialize, Deserialize)]
pub struct Slots {
    names: Vec<String>,
    levels: Vocabulary<Option<u32>>,
    /// Absent if no training row was null.
    null: Option<Option<u32>>,
    infrequent: Option<u32>,
}

/// A level, or `None` for null, with its number of training rows.
type Level<'a> = (Option<&'a str>, u64);

impl Transform for OneHot {
    type Options = Options;
    type Summary = Vec<Counts>;
    type Fitted = Vec<Slots>;

    const ACCEPTS: &[DataType] = DataType::SCALARS;
    const LAYOUT: Layout = Layout::SameColumns;

    fn new(options: Options, fields: &[Field], _: Option<&Field>) -> Result<Self> {
        let fields = fields.to_vec();
        Ok(Self { options, fields })
    }

    fn fit(&self, batch: &Batch) -> Result<Vec<Counts>> {
        batch.columns.iter().map(Counts::of).collect()
    }

    fn merge(&self, mut earlier: Vec<Counts>, later: Vec<Counts>) -> Result<Vec<Counts>> {
        for (counts, more) in earlier.iter_mut().zip(later) {
            counts.levels.add_counts(&more.levels);
            counts.nulls += more.nulls;
        }
        Ok(earlier)
    }

    fn finish(&self, summary: Vec<Counts>) -> Result<Vec<Slots>> {
        let columns = summary.iter().zip(&self.fields);
        let slots = columns.map(|(counts, field)| self.assign(counts, field));
        slots.collect()
    }

    fn outputs(&self, fitted: &Vec<Slots>) -> Vec<Field> {
        let columns = fitted.iter().zip(&self.fields);
        let outputs =
            columns.map(|(slots, field)| Field::named_vector(&field.name, slots.names.clone()));
        outputs.collect()
    }

    fn apply(&self, fitted: &Vec<Slots>, batch: Batch) -> Result<Vec<Column>> {
        let columns = batch.columns.iter().zip(fitted).enumerate();
        let outputs =
            columns.map(|(position, (column, slots))| self.encode(position, column, slots));
        outputs.collect()
    }
}

impl Counts {
    fn of(column: &Column) -> Result<Self> {
        let mut counts = Self::default();
        for (level, rows) in column.categories()?.counts() {
            match level {
                Some(level) => *counts.levels.entry(level) += rows,
                None => counts.nulls += rows,
            }
        }
        Ok(counts)
    }

    /// In the order of their slots: numbers by value, text by its bytes, and null last.
    fn sorted(&self, data_type: DataType) -> Vec<Level<'_>> {
        let number = |level: Option<&str>| match level {
            Some(level) if data_type != DataType::Text => level.parse().unwrap_or(0.0),
            _ => 0.0_f64,
        };
        let mut levels = Vec::from_iter(self.levels.iter().map(|(name, rows)| (Some(name), *rows)));
        levels.sort_by(|&(a, _), &(b, _)| number(a).total_cmp(&number(b)).then(a.cmp(&b)));
        if self.nulls > 0 {
            levels.push((None, self.nulls));
        }
        levels
    }
}

impl OneHot {
    /// The indexes of the levels that do not share the slot `infrequent`, in order.
    fn frequent(&self, levels: &[Level<'_>]) -> Vec<usize> {
        let mut frequent = Vec::from_iter(0..levels.len());
        frequent.retain(|&at| levels[at].1 >= self.options.min_frequency);
        let needed = frequent.len() + usize::from(frequent.len() < levels.len());
        if let Some(most) = self.options.max_categories.filter(|most| needed > *most) {
            frequent.sort_by_key(|&at| std::cmp::Reverse(levels[at].1));
            frequent.truncate(most.saturating_sub(1));
            frequent.sort_unstable();
        }
        frequent
    }

    fn assign(&self, counts: &Counts, field: &Field) -> Result<Slots> {
        let levels = counts.sorted(field.data_type);
        let frequent = self.frequent(&levels);
        if frequent.len() > MAX_LEVELS {
            let name = &field.name;
            return Err(Error::invalid(format!(
                "column `{name}` has over {MAX_LEVELS} levels: set `max_categories`, or use `hash`"
            )));
        }

        let has_infrequent = frequent.len() < levels.len();
        let is_binary = frequent.len() + usize::from(has_infrequent) == 2;
        let (dropped, kept) = match (self.options.drop, frequent.split_first()) {
            (Some(drop), Some((first, rest))) if drop == Dropping::First || is_binary => {
                (Some(*first), rest)
            }
            _ => (None, &frequent[..]),
        };
        let names = kept.iter().map(|&at| levels[at].0.unwrap_or("null"));
        let mut names: Vec<String> = names.map(str::to_owned).collect();
        let infrequent = has_infrequent.then_some(names.len() as u32);
        if has_infrequent {
            names.push("infrequent".to_owned());
        }

        let slot = |at: usize| match kept.binary_search(&at) {
            Ok(slot) => Some(slot as u32),
            Err(_) if dropped == Some(at) => None,
            Err(_) => infrequent,
        };
        let by_level = (0..levels.len()).filter_map(|at| Some((levels[at].0?, slot(at))));
        Ok(Slots {
            names,
            levels: by_level.collect(),
            null: (counts.nulls > 0).then(|| slot(levels.len() - 1)),
            infrequent,
        })
    }

    fn encode(&self, position: usize, column: &Column, slots: &Slots) -> Result<Column> {
        let categories = column.categories()?;
        let known = Vec::from_iter(categories.levels().map(|level| match level {
            Some(name) => (level, slots.levels.get(name).copied()),
            None => (level, slots.null),
        }));
        let mut vectors = Vectors::default();
        let mut cells = Vec::new();
        let mut unseen = 0;
        for code in categories.codes() {
            let slot = match known[*code as usize] {
                (_, Some(slot)) => slot,
                (level, None) => {
                    unseen += usize::from(level.is_some());
                    self.unknown(level, slots, position)?
                }
            };
            cells.extend(slot.map(|slot| (slot, 1.0)));
            vectors.push(&mut cells);
        }
        host::count_unseen(position, unseen);
        Ok(vectors.into())
    }

    fn unknown(&self, level: Option<&str>, slots: &Slots, position: usize) -> Result<Option<u32>> {
        match self.options.handle_unknown {
            Unknown::Ignore => Ok(None),
            Unknown::InfrequentIfExist => Ok(slots.infrequent),
            Unknown::Error => Err(Error::invalid(format!(
                "column `{}` holds `{}`, which no training row did",
                self.fields[position].name,
                level.unwrap_or("null")
            ))),
        }
    }
}

millrace_sdk::export!(transform: OneHot, name: "one_hot");

#[cfg(test)]
mod tests {
    use millrace_sdk::{Batch, Column, Result, Value, json, testing};

    use super::OneHot;

    /// The slots' names, and the name of the slot that each of `rows` gets.
    fn encode(options: Value, training: Column, rows: Column) -> Result<(String, String)> {
        let fitted = testing::fit::<OneHot>(options, &["x"], &Batch::new(vec![training]))?;
        let (names, columns) = (
            &fitted.outputs[0].slots,
            fitted.apply(Batch::new(vec![rows]))?,
        );
        let vectors = columns[0].vectors()?;
        let hot = |row| {
            vectors
                .row(row)
                .next()
                .map_or("-", |(slot, _)| &names[slot as usize])
        };
        Ok((
            names.join(" "),
            (0..vectors.len()).map(hot).collect::<Vec<_>>().join(" "),
        ))
    }

    fn letters(text: &str) -> Column {
        text.chars()
            .map(|letter| (letter != '?').then(|| letter.to_string()))
            .collect()
    }

    #[test]
    fn options_mean_what_they_do_in_scikit_learn() {
        for (options, slots, rows) in [
            (json!({}), "a b c null", "a b c null -"),
            (json!({"drop": "first"}), "b c null", "- b c null -"),
            (json!({"drop": "if_binary"}), "a b c null", "a b c null -"),
            (
                json!({"min_frequency": 2}),
                "b c infrequent",
                "infrequent b c infrequent -",
            ),
            (
                json!({"max_categories": 2, "drop": "if_binary"}),
                "infrequent",
                "infrequent infrequent - infrequent -",
            ),
            (
                json!({"max_categories": 2, "handle_unknown": "infrequent_if_exist"}),
                "c infrequent",
                "infrequent infrequent c infrequent infrequent",
            ),
        ] {
            let encoded = encode(options.clone(), letters("cbca?bc"), letters("abc?z")).unwrap();
            assert_eq!(encoded, (slots.to_owned(), rows.to_owned()), "{options}");
        }
    }

    #[test]
    fn numbers_sort_as_numbers() {
        let numbers = || Column::from(vec![10_i64, -1, 9]);
        assert_eq!(
            encode(json!({}), numbers(), numbers()).unwrap().0,
            "-1 9 10"
        );
    }

    #[test]
    fn an_unknown_level_can_be_an_error() {
        let error = encode(
            json!({"handle_unknown": "error"}),
            letters("a"),
            letters("az"),
        )
        .unwrap_err();
        assert_eq!(
            error.to_string(),
            "column `x` holds `z`, which no training row did"
        );
    }
}
