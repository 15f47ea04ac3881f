//! Reads XGBoost's JSON.

mod json;
mod tree;

use std::{collections::BTreeMap, str::FromStr};

use millrace_learn::Objective;
use millrace_table::Scalar;

use self::json::{Booster, Categories, Learner, Trees};
use super::{
    columns::Column,
    options::Options,
    source::{Source, multiclass},
    tree::{Budget, SourceTree, shown},
};
use crate::model::Origin;

type Settings = BTreeMap<String, String>;

pub(super) fn parse(bytes: &[u8], options: &Options) -> Result<Source, String> {
    if !options.categories.is_empty() {
        return Err("`categories` is only for LightGBM's files".to_owned());
    }
    let learner = Learner::parse(bytes)?;
    let settings = &learner.learner_model_param;
    let objective = objective(&learner.objective.name, settings)?;
    if setting(settings, "num_target")?.unwrap_or(1_usize) != 1 {
        return Err("a model of several targets or quantiles is not supported".to_owned());
    }
    refuse_own_missing_value(&learner.attributes)?;
    let all = trees_of(learner.gradient_booster)?;

    let best_round: Option<usize> = setting(&learner.attributes, "best_iteration")?;
    let kept = match best_round {
        Some(round) => trees_up_to(round, &all, objective.outputs())?,
        None => all.trees.len(),
    };
    let note = best_round.filter(|_| kept < all.trees.len()).map(|round| {
        let dropped = all.trees.len() - kept;
        format!("left out the {dropped} trees after early stopping's best iteration, {round}")
    });

    let count = setting(settings, "num_feature")?.unwrap_or(0);
    let names = &learner.feature_names;
    let name = |at| names.get(at).cloned().unwrap_or_else(|| format!("f{at}"));
    let mut columns = Column::all(count, name, &options.features)?;
    if !options.codes {
        name_categories(&mut columns, &all.cats.enc)?;
    }
    Ok(Source {
        base: base_scores(settings, objective)?,
        trees: in_turns(&all, kept, objective.outputs())?,
        origin: Origin {
            library: "XGBoost".to_owned(),
            objective: learner.objective.name,
        },
        objective,
        columns,
        single_precision: true,
        note,
    })
}

/// Ours that predicts alike.
fn objective(name: &str, settings: &Settings) -> Result<Objective, String> {
    Ok(match name {
        "binary:logistic" | "reg:logistic" => Objective::Binary,
        "multi:softprob" | "multi:softmax" => {
            multiclass(setting(settings, "num_class")?.unwrap_or(0))?
        }
        "reg:squarederror"
        | "reg:linear"
        | "reg:squaredlogerror"
        | "reg:pseudohubererror"
        | "reg:absoluteerror"
        | "reg:quantileerror" => Objective::Regression,
        "rank:pairwise" | "rank:ndcg" | "rank:map" => Objective::Lambdarank,
        "count:poisson" | "reg:gamma" | "reg:tweedie" => Objective::Poisson,
        _ => return Err(format!("the objective `{}` is not supported", shown(name))),
    })
}

/// Only before 2.0 did a file record the number that stood for a null.
fn refuse_own_missing_value(attributes: &Settings) -> Result<(), String> {
    let estimator = attributes.get("scikit_learn");
    match estimator.and_then(|json| json.split_once("\"missing\": ")) {
        Some((_, value)) if !value.starts_with("NaN") && !value.starts_with("null") => {
            Err("a `missing` other than NaN is not supported".to_owned())
        }
        _ => Ok(()),
    }
}

fn trees_of(booster: Booster) -> Result<Trees, String> {
    let mut trees = match (&*booster.name, booster.gbtree) {
        ("gbtree", _) => booster.model,
        ("dart", Some(inner)) => inner.model,
        (name, _) => return Err(format!("the booster `{}` is not supported", shown(name))),
    };
    trees.weight_drop = booster.weight_drop.or(trees.weight_drop);
    let count = trees.trees.len();
    let is_whole = setting(&trees.gbtree_model_param, "num_trees")? == Some(count)
        && trees.tree_info.len() == count
        && trees
            .weight_drop
            .as_ref()
            .is_none_or(|all| all.len() == count);
    if !is_whole {
        return Err("its lists of trees differ in length".to_owned());
    }
    Ok(trees)
}

/// How many trees there are up to the end of a round.
fn trees_up_to(round: usize, all: &Trees, outputs: usize) -> Result<usize, String> {
    let rounds = round.saturating_add(1);
    let end = match &all.iteration_indptr {
        Some(starts) => starts.get(rounds).copied(),
        None => setting::<usize>(&all.gbtree_model_param, "num_parallel_tree")?
            .and_then(|parallel| parallel.checked_mul(outputs)?.checked_mul(rounds)),
    };
    end.filter(|&end| end <= all.trees.len())
        .ok_or_else(|| format!("its `best_iteration`, {round}, is past its last tree"))
}

/// The first `kept` trees, so that the outputs take turns. A forest's round has several for each.
fn in_turns(all: &Trees, kept: usize, outputs: usize) -> Result<Vec<SourceTree>, String> {
    let mismatch = || "its trees do not match its classes".to_owned();
    let mut by_output = vec![Vec::new(); outputs];
    for (number, &output) in all.tree_info[..kept].iter().enumerate() {
        by_output.get_mut(output).ok_or_else(mismatch)?.push(number);
    }
    let mut budget = Budget::default();
    let mut trees = Vec::new();
    for turn in 0..kept.div_ceil(outputs) {
        for numbers in &by_output {
            let number = *numbers.get(turn).ok_or_else(mismatch)?;
            let weight = all.weight_drop.as_ref().map_or(1.0, |all| all[number].0);
            let tree = tree::read(&all.trees[number], weight, &mut budget);
            trees.push(tree.map_err(|why| format!("tree {number}: {why}"))?);
        }
    }
    Ok(trees)
}

/// The file has a probability or a mean, but a score where there are several classes. It has one
/// for all outputs, or from 3.1 on a list.
fn base_scores(settings: &Settings, objective: Objective) -> Result<Vec<f64>, String> {
    let text = settings
        .get("base_score")
        .ok_or("`base_score` is missing")?;
    let invalid = || format!("`base_score` cannot be `{}`", shown(text));
    let mut scores = Vec::new();
    for number in text.trim_matches(['[', ']']).split(',') {
        let number: f32 = number.trim().parse().map_err(|_| invalid())?;
        scores.push(f64::from(match objective {
            Objective::Binary => -(1.0 / number - 1.0).ln(),
            Objective::Poisson => number.ln(),
            _ => number,
        }));
    }
    if let [for_all] = scores[..] {
        scores = vec![for_all; objective.outputs()];
    }
    if scores.len() != objective.outputs() || !scores.iter().all(|score| score.is_finite()) {
        return Err(invalid());
    }
    Ok(scores)
}

fn name_categories(columns: &mut [Column], encoder: &[Categories]) -> Result<(), String> {
    for (column, categories) in columns.iter_mut().zip(encoder) {
        let by_code = match &categories.offsets {
            None => categories.values.iter().copied().map(Scalar::Int).collect(),
            Some(offsets) => texts(offsets, &categories.values).ok_or_else(|| {
                format!(
                    "the names of the categories of `{}` cannot be trusted, since XGBoost cuts \
                     them short unless all are ASCII; import it with `codes`",
                    shown(&column.name)
                )
            })?,
        };
        if !by_code.is_empty() {
            column.name_categories(&by_code);
        }
    }
    Ok(())
}

/// `None` unless all are ASCII, since the offsets count characters where the values are bytes.
fn texts(offsets: &[usize], values: &[i64]) -> Option<Vec<Scalar>> {
    let bytes = values
        .iter()
        .map(|&value| u8::try_from(value).ok().filter(u8::is_ascii));
    let text: String = bytes
        .map(|byte| byte.map(char::from))
        .collect::<Option<_>>()?;
    if !offsets.is_sorted() {
        return None;
    }
    let levels = offsets.windows(2).map(|ends| text.get(ends[0]..ends[1]));
    levels
        .map(|level| Some(Scalar::Text(level?.to_owned())))
        .collect()
}

fn setting<T: FromStr>(settings: &Settings, name: &str) -> Result<Option<T>, String> {
    let Some(text) = settings.get(name) else {
        return Ok(None);
    };
    let value = text
        .parse()
        .map_err(|_| format!("`{name}` cannot be `{}`", shown(text)))?;
    Ok(Some(value))
}
