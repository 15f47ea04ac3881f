//! Reads LightGBM's text format: a header and then each tree, as lines of `key=value value`.

use std::{collections::HashMap, str::FromStr};

use millrace_learn::{Objective, gbdt::Node};

use super::{
    columns::Column,
    decision::Decision,
    options::Options,
    pandas,
    source::{Source, multiclass},
    tree::{Budget, SourceNode, SourceSplit, SourceTree, shown},
};
use crate::model::Origin;

/// LightGBM takes any number this near to zero as zero.
const NEARLY_ZERO: f64 = 1e-35_f32 as f64;

/// Bits of `decision_type`. The next two say which values are missing.
const CATEGORICAL: u8 = 1;
const DEFAULT_LEFT: u8 = 2;
const NONE_IS_MISSING: u8 = 0;
const ZERO_IS_MISSING: u8 = 1;
const NAN_IS_MISSING: u8 = 2;

/// The header's lines, or a tree's. A line without `=` has an empty value.
struct Section<'a>(HashMap<&'a str, &'a str>);

pub(super) fn parse(bytes: &[u8], options: &Options) -> Result<Source, String> {
    let text = str::from_utf8(bytes).map_err(|_| "it is not UTF-8")?;
    let (body, trailer) = text
        .split_once("\nend of trees")
        .filter(|(_, rest)| rest.contains("\nparameters:") == rest.contains("\nend of parameters"))
        .ok_or("it is cut short")?;
    let mut sections = body.split("\nTree=");
    let header = Section::new(sections.next().unwrap_or_default());
    let version = header.text("version")?;
    if !matches!(version, "v2" | "v3" | "v4") {
        let version = shown(version);
        return Err(format!(
            "its format is `{version}`, and only v2 to v4 are known"
        ));
    }

    let (name, objective, mut scale) = objective(&header)?;
    let outputs = objective.outputs();
    let count = sections.clone().count();
    if header.one::<usize>("num_tree_per_iteration")? != outputs || count % outputs != 0 {
        return Err("its trees do not match its classes".to_owned());
    }
    if header.0.contains_key("average_output") {
        scale /= (count / outputs) as f64;
    }
    let mut budget = Budget::default();
    let mut trees = Vec::new();
    for (number, text) in sections.enumerate() {
        let tree = tree(&Section::new(text), scale, &mut budget);
        trees.push(tree.map_err(|why| format!("tree {number}: {why}"))?);
    }

    let names = Vec::from_iter(header.words("feature_names")?);
    let mut columns = Column::all(names.len(), |at| names[at].to_owned(), &options.features)?;
    if !options.codes {
        let infos = Vec::from_iter(header.words("feature_infos")?);
        pandas::name_categories(&mut columns, &infos, trailer, &options.categories)?;
    }
    Ok(Source {
        origin: Origin {
            library: "LightGBM".to_owned(),
            objective: name.to_owned(),
        },
        objective,
        columns,
        base: vec![0.0; outputs],
        trees,
        single_precision: false,
        note: None,
    })
}

/// Its name, ours that predicts alike, and the factor that scores need for that.
fn objective<'a>(header: &Section<'a>) -> Result<(&'a str, Objective, f64), String> {
    let mut words = header.words("objective").into_iter().flatten();
    let name = words.next().unwrap_or("custom");
    let mut scale = 1.0;
    for word in words {
        match word.split_once(':') {
            Some(("sigmoid", factor)) => scale = number("sigmoid", factor)?,
            Some(("num_class", _)) => {}
            _ => {
                return Err(format!(
                    "the objective's option `{}` is not supported",
                    shown(word)
                ));
            }
        }
    }
    let objective = match name {
        "binary" | "cross_entropy" | "xentropy" => Objective::Binary,
        "multiclass" => multiclass(header.one("num_class")?)?,
        "regression" | "regression_l1" | "huber" | "fair" | "quantile" | "mape" => {
            Objective::Regression
        }
        "lambdarank" | "rank_xendcg" => Objective::Lambdarank,
        "poisson" | "gamma" | "tweedie" => Objective::Poisson,
        _ => return Err(format!("the objective `{}` is not supported", shown(name))),
    };
    Ok((name, objective, scale))
}

fn tree(lines: &Section<'_>, scale: f64, budget: &mut Budget) -> Result<SourceTree, String> {
    if lines.0.get("is_linear").is_some_and(|&flag| flag != "0") {
        return Err("linear trees (`linear_tree`) are not supported".to_owned());
    }
    let leaves = lines.nodes("leaf", lines.one("num_leaves")?, scale)?;
    let count = leaves.len().checked_sub(1).ok_or("it has no leaves")?;
    if count == 0 {
        return SourceTree::walk(1, |_| Ok(SourceNode::Leaf(leaves[0])));
    }
    let features: Vec<usize> = lines.list("split_feature", count)?;
    let thresholds: Vec<f64> = lines.list("threshold", count)?;
    let kinds: Vec<u8> = lines.list("decision_type", count)?;
    let lefts: Vec<i32> = lines.list("left_child", count)?;
    let rights: Vec<i32> = lines.list("right_child", count)?;
    let gains: Vec<f64> = lines.figures("split_gain", count);
    let nodes = lines.nodes("internal", count, scale)?;
    let sets = Sets::read(lines)?;

    // Here the leaves are numbered after the splits.
    let link = |child: i32| match usize::try_from(child) {
        Ok(split) if split < count => split,
        Ok(_) => usize::MAX,
        Err(_) => count + !child as usize,
    };
    SourceTree::walk(count + leaves.len(), |at| {
        if at >= count {
            return Ok(SourceNode::Leaf(leaves[at - count]));
        }
        let decision = if kinds[at] & CATEGORICAL == 0 {
            by_threshold(thresholds[at], kinds[at])?
        } else {
            by_set(&sets.codes(thresholds[at] as usize, budget)?)
        };
        Ok(SourceNode::Split(SourceSplit {
            feature: features[at],
            decision,
            children: [lefts[at], rights[at]].map(link),
            gain: gains[at],
            node: nodes[at],
        }))
    })
}

fn by_threshold(threshold: f64, kind: u8) -> Result<Decision, String> {
    let missing = kind >> 2;
    if !matches!(missing, NONE_IS_MISSING | ZERO_IS_MISSING | NAN_IS_MISSING) {
        return Err(format!("the `decision_type` {kind} is not known"));
    }
    let cuts = vec![threshold, (-NEARLY_ZERO).next_down(), NEARLY_ZERO];
    Ok(Decision::of(cuts, |value| {
        let is_zero = value.abs() <= NEARLY_ZERO || value.is_nan();
        match missing {
            NAN_IS_MISSING if value.is_nan() => kind & DEFAULT_LEFT != 0,
            ZERO_IS_MISSING if is_zero => kind & DEFAULT_LEFT != 0,
            _ if is_zero => 0.0 <= threshold,
            _ => value <= threshold,
        }
    }))
}

/// A value is cut to a whole number, so -0.5 is the code 0. A null is in no set.
fn by_set(codes: &[f64]) -> Decision {
    let edges = codes.iter().flat_map(|&code| [code, code + 1.0]);
    let cuts = edges.map(f64::next_down).chain([-1.0]);
    Decision::of(cuts.collect(), |value| {
        let code = value.trunc();
        codes.get(codes.partition_point(|&other| other < code)) == Some(&code)
    })
}

/// The sets of codes that a tree's splits send left: bits in `words`, which `boundaries` divide.
#[derive(Default)]
struct Sets {
    boundaries: Vec<usize>,
    words: Vec<u32>,
}

impl Sets {
    fn read(lines: &Section<'_>) -> Result<Self, String> {
        let count: usize = lines.one("num_cat")?;
        if count == 0 {
            return Ok(Self::default());
        }
        let boundaries: Vec<usize> = lines.list("cat_boundaries", count.saturating_add(1))?;
        let words = lines.list("cat_threshold", boundaries[count])?;
        Ok(Self { boundaries, words })
    }

    /// In order.
    fn codes(&self, set: usize, budget: &mut Budget) -> Result<Vec<f64>, String> {
        let words = match self.boundaries.get(set..) {
            Some(&[start, end, ..]) => self.words.get(start..end),
            _ => None,
        };
        let words = words.ok_or("a split names a set of categories that is not there")?;
        let mut codes = Vec::new();
        for (index, &word) in words.iter().enumerate() {
            budget.spend(word.count_ones().max(1) as usize)?;
            let bits = (0..32 - word.leading_zeros() as usize).filter(|bit| word >> bit & 1 == 1);
            codes.extend(bits.map(|bit| (32 * index + bit) as f64));
        }
        Ok(codes)
    }
}

impl<'a> Section<'a> {
    fn new(text: &'a str) -> Self {
        let pairs = text
            .lines()
            .map(|line| line.split_once('=').unwrap_or((line, "")));
        Self(
            pairs
                .map(|(key, value)| (key.trim_ascii(), value.trim_ascii()))
                .collect(),
        )
    }

    fn text(&self, key: &str) -> Result<&'a str, String> {
        self.0
            .get(key)
            .copied()
            .ok_or_else(|| format!("`{key}` is missing"))
    }

    fn words(&self, key: &str) -> Result<impl Iterator<Item = &'a str> + use<'a>, String> {
        Ok(self.text(key)?.split(' ').filter(|word| !word.is_empty()))
    }

    fn one<T: FromStr>(&self, key: &str) -> Result<T, String> {
        number(key, self.text(key)?)
    }

    fn list<T: FromStr>(&self, key: &str, count: usize) -> Result<Vec<T>, String> {
        let values = self.words(key)?.map(|word| number(key, word));
        let values = values.collect::<Result<Vec<T>, _>>()?;
        if values.len() != count {
            return Err(format!(
                "`{key}` has {} values in place of {count}",
                values.len()
            ));
        }
        Ok(values)
    }

    /// Numbers that only describe training, and that not every file has.
    fn figures<T: FromStr + Clone + Default>(&self, key: &str, count: usize) -> Vec<T> {
        self.list(key, count)
            .unwrap_or_else(|_| vec![T::default(); count])
    }

    /// `kind` is `leaf` or `internal`.
    fn nodes(&self, kind: &str, count: usize, scale: f64) -> Result<Vec<Node>, String> {
        let values: Vec<f64> = self.list(&format!("{kind}_value"), count)?;
        let rows = self.figures(&format!("{kind}_count"), count);
        let weights = self.figures(&format!("{kind}_weight"), count);
        let nodes = (0..count).map(|at| Node {
            value: values[at] * scale,
            rows: rows[at],
            weight: weights[at],
        });
        Ok(nodes.collect())
    }
}

fn number<T: FromStr>(key: &str, word: &str) -> Result<T, String> {
    word.parse()
        .map_err(|_| format!("`{key}` cannot be `{}`", shown(word)))
}
