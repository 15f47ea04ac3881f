//! The raw columns of an imported model, and its splits in terms of them.

use std::collections::BTreeMap;

use millrace_learn::{
    Input, InputKind,
    gbdt::{Split, Tree},
};
use millrace_table::{DataType, Field, Scalar, limits, repeated};

use super::{
    decision::{Decision, Restated},
    tree::{Budget, SourceTree, shown},
};

/// Beyond this, a double cannot tell whole numbers apart.
const LARGEST_EXACT: u64 = 1 << f64::MANTISSA_DIGITS;

pub(super) struct Column {
    pub name: String,
    values: Values,
}

/// What rows hold in a column.
enum Values {
    /// The numbers that the library's splits test, which may be codes.
    Tested,
    /// Categories that are numbers, by code.
    Numbers(Vec<f64>),
    /// Categories that are text.
    Texts {
        /// Sorted.
        levels: Vec<String>,
        /// For each code, where its spellings are. A number has none if it is spelt like a text.
        places: Vec<Vec<u32>>,
    },
}

impl Column {
    /// The `count` columns of a model, under the names that the user has `given`, or else its `own`.
    pub(super) fn all(
        count: usize,
        own: impl Fn(usize) -> String,
        given: &[String],
    ) -> Result<Vec<Self>, String> {
        const LIMIT: usize = limits::COLUMNS;
        if !(1..=LIMIT).contains(&count) {
            return Err(format!(
                "it has {count} features, and may have from 1 to {LIMIT}"
            ));
        }
        let names = match given.len() {
            0 => (0..count).map(own).collect(),
            same if same == count => given.to_vec(),
            other => {
                return Err(format!(
                    "it has {count} features, but `features` names {other}"
                ));
            }
        };
        if let Some(name) = repeated(names.iter().map(String::as_str)) {
            let name = shown(name);
            return Err(format!(
                "two features are named `{name}`; rename them with `features`"
            ));
        }
        let columns = names.into_iter().map(|name| Self {
            name,
            values: Values::Tested,
        });
        Ok(columns.collect())
    }

    /// Has rows hold these categories in place of their codes.
    pub(super) fn name_categories(&mut self, by_code: &[Scalar]) {
        let numbers: Option<Vec<f64>> = by_code.iter().map(exact_number).collect();
        self.values = match numbers {
            Some(numbers) if !numbers.is_empty() => Values::Numbers(numbers),
            _ => texts(by_code),
        };
    }

    pub(super) fn has_categories(&self) -> bool {
        !matches!(self.values, Values::Tested)
    }

    pub(super) fn field(&self) -> Field {
        let data_type = match self.values {
            Values::Tested | Values::Numbers(_) => DataType::F64,
            Values::Texts { .. } => DataType::Text,
        };
        Field::new(&self.name, data_type)
    }

    pub(super) fn input(&self) -> Input {
        let kind = match &self.values {
            Values::Tested | Values::Numbers(_) => InputKind::Number,
            Values::Texts { levels, .. } => InputKind::Category {
                levels: levels.clone(),
            },
        };
        let name = self.name.clone();
        Input { name, kind }
    }

    /// A category that training did not have goes where a null does, since pandas makes it one.
    fn restate(&self, decision: Decision, budget: &mut Budget) -> Result<Restated, String> {
        let mut codes_apart = |count: usize| {
            let ranges = decision.codes_apart(count);
            // Scoring keeps a bit for every level.
            budget.spend(count / 32 + ranges.iter().map(|codes| codes.len()).sum::<usize>())?;
            Ok::<_, String>(ranges.into_iter().flatten())
        };
        Ok(match &self.values {
            Values::Tested => decision.on_numbers(),
            Values::Numbers(numbers) => {
                let apart = codes_apart(numbers.len())?.map(|code| numbers[code]);
                decision.apart(apart.collect()).on_numbers()
            }
            Values::Texts { places, .. } => {
                let apart = codes_apart(places.len())?.flat_map(|code| &places[code]);
                let mut apart = Vec::from_iter(apart.copied());
                apart.sort_unstable();
                decision.on_levels(apart)
            }
        })
    }
}

pub(super) fn restate(trees: Vec<SourceTree>, columns: &[Column]) -> Result<Vec<Tree>, String> {
    let mut budget = Budget::default();
    let mut restated = Vec::new();
    for SourceTree { splits, leaves } in trees {
        let mut own = Vec::new();
        for mut split in splits {
            let Some(column) = columns.get(split.feature) else {
                return Err(format!(
                    "a tree splits on feature {}, which it lacks",
                    split.feature
                ));
            };
            let Restated { rule, is_mirrored } = column.restate(split.decision, &mut budget)?;
            if is_mirrored {
                split.children.reverse();
            }
            let [left, right] = split.children;
            own.push(Split {
                feature: split.feature as u32,
                rule,
                left,
                right,
                gain: split.gain,
                node: split.node,
            });
        }
        restated.push(Tree {
            splits: own,
            leaves,
        });
    }
    Ok(restated)
}

fn exact_number(category: &Scalar) -> Option<f64> {
    let number = category.as_number()?;
    (number.abs() < LARGEST_EXACT as f64).then_some(number)
}

fn texts(by_code: &[Scalar]) -> Values {
    let mut codes = BTreeMap::new();
    for (code, category) in by_code.iter().enumerate() {
        let known = codes.entry(category.to_string()).or_insert(code);
        if matches!(category, Scalar::Text(_)) {
            *known = code;
        }
    }
    codes.extend(without_padding(&codes));
    let mut places = vec![Vec::new(); by_code.len()];
    for (place, &code) in (0..).zip(codes.values()) {
        places[code].push(place);
    }
    let levels = codes.into_keys().collect();
    Values::Texts { levels, places }
}

/// pandas keeps the spaces around a CSV's cell, and our reader drops them. So a padded category is
/// known without them too, unless that could be another.
fn without_padding(codes: &BTreeMap<String, usize>) -> Vec<(String, usize)> {
    let mut bare = BTreeMap::<&str, Vec<usize>>::new();
    for (level, &code) in codes {
        let level = level.trim_matches([' ', '\t']);
        if !codes.contains_key(level) {
            bare.entry(level).or_default().push(code);
        }
    }
    bare.retain(|level, codes| codes.len() == 1 && !level.is_empty());
    Vec::from_iter(
        bare.into_iter()
            .map(|(level, codes)| (level.to_owned(), codes[0])),
    )
}
