//! Writes trees in LightGBM's text format.

use std::{collections::HashSet, fmt::Write};

use super::{Forest, Rule, Split, Tree, frame::FrameColumn, predict::bitset};
use crate::{Error, Input, Model, Objective, Predictor, input::FeatureMap};

/// Bits of LightGBM's `decision_type`.
const CATEGORICAL: u8 = 1;
const DEFAULT_LEFT: u8 = 2;
const NAN_IS_MISSING: u8 = 8;

/// The model's trees as a file that `lightgbm.Booster(model_file=…)` loads. It takes a frame with the columns of
/// [`Model::inputs`] in their order, and with categories as pandas categoricals.
///
/// `singles` names the numeric inputs whose values are rounded to single precision before the model sees them.
pub fn to_lightgbm_text(model: &Model, singles: &[&str]) -> Result<String, Error> {
    let Predictor::Trees(forest) = model.predictor() else {
        return Err(Error::Data(
            "only trees can be written in LightGBM's format, and this model is linear".into(),
        ));
    };
    let objective = match model.objective() {
        Objective::Binary => "binary sigmoid:1".to_owned(),
        Objective::Multiclass { classes } => format!("multiclass num_class:{classes}"),
        other => other.name().to_owned(),
    };
    let (names, outputs) = (feature_names(model.inputs()), forest.base.len());
    let mut text = String::from("tree\nversion=v4\n");
    line(&mut text, "num_class", [outputs]);
    line(&mut text, "num_tree_per_iteration", [outputs]);
    line(&mut text, "label_index", [0]);
    line(
        &mut text,
        "max_feature_idx",
        [names.len().saturating_sub(1)],
    );
    line(&mut text, "objective", [objective]);
    line(&mut text, "feature_names", &names);
    let columns = model.inputs().iter().enumerate().map(|(index, input)| {
        FrameColumn::new(input, singles.contains(&&*input.name), model.reads(index))
    });
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    let infos = model
        .inputs()
        .iter()
        .zip(&columns)
        .flat_map(|(input, column)| feature_infos(input, column));
    line(&mut text, "feature_infos", infos);
    let features = FeatureMap::new(model.inputs());
    write_trees(&mut text, forest, &|split| {
        columns[features.locate(split.feature as usize).0].rule(&split.rule)
    });
    let categories = columns
        .iter()
        .filter_map(FrameColumn::categories)
        .map(|values| format!("[{}]", values.join(",")));
    let categories = categories.collect::<Vec<_>>().join(",");
    Ok(format!(
        "{text}\nend of trees\n\npandas_categorical:[{categories}]\n"
    ))
}

/// `rule_of` gives a split's rule in terms of the frame's values.
fn write_trees(text: &mut String, forest: &Forest, rule_of: &dyn Fn(&Split) -> Rule) {
    for (number, tree) in forest.trees.iter().enumerate() {
        text.push('\n');
        line(text, "Tree", [number]);
        // LightGBM has no base score: its first round carries it.
        write_tree(
            text,
            tree,
            forest.base.get(number).copied().unwrap_or(0.0),
            rule_of,
        );
        text.push('\n');
    }
}

fn write_tree(text: &mut String, tree: &Tree, bias: f64, rule_of: &dyn Fn(&Split) -> Rule) {
    let (mut boundaries, mut words) = (vec![0], Vec::new());
    let mut decide = |rule: &Rule| match rule {
        Rule::AtMost {
            threshold,
            nulls_left,
        } => (
            format!("{threshold:e}"),
            NAN_IS_MISSING | if *nulls_left { DEFAULT_LEFT } else { 0 },
        ),
        Rule::Present => ("inf".to_owned(), NAN_IS_MISSING),
        Rule::Levels(codes) => {
            words.extend(bitset(codes));
            boundaries.push(words.len());
            (
                (boundaries.len() - 2).to_string(),
                NAN_IS_MISSING | CATEGORICAL,
            )
        }
    };
    let (thresholds, decisions): (Vec<_>, Vec<_>) = tree
        .splits
        .iter()
        .map(|split| decide(&rule_of(split)))
        .unzip();
    let number = |value: f64| format!("{value:e}");
    let (splits, leaves) = (tree.splits.iter(), tree.leaves.iter());

    line(text, "num_leaves", [leaves.len()]);
    line(text, "num_cat", [boundaries.len() - 1]);
    line(
        text,
        "split_feature",
        splits.clone().map(|split| split.feature),
    );
    line(
        text,
        "split_gain",
        splits.clone().map(|split| number(split.gain)),
    );
    line(text, "threshold", thresholds);
    line(text, "decision_type", decisions);
    line(text, "left_child", splits.clone().map(|split| split.left.0));
    line(
        text,
        "right_child",
        splits.clone().map(|split| split.right.0),
    );
    line(
        text,
        "leaf_value",
        leaves.clone().map(|leaf| number(leaf.value + bias)),
    );
    line(
        text,
        "leaf_weight",
        leaves.clone().map(|leaf| number(leaf.weight)),
    );
    line(text, "leaf_count", leaves.map(|leaf| leaf.rows));
    line(
        text,
        "internal_value",
        splits.clone().map(|split| number(split.node.value + bias)),
    );
    line(
        text,
        "internal_weight",
        splits.clone().map(|split| number(split.node.weight)),
    );
    line(text, "internal_count", splits.map(|split| split.node.rows));
    if !words.is_empty() {
        line(text, "cat_boundaries", boundaries);
        line(text, "cat_threshold", words);
    }
    text.push_str("is_linear=0\nshrinkage=1\n");
}

fn line(text: &mut String, key: &str, values: impl IntoIterator<Item = impl std::fmt::Display>) {
    text.extend([key, "="]);
    for (index, value) in values.into_iter().enumerate() {
        let space = if index == 0 { "" } else { " " };
        write!(text, "{space}{value}").expect("writing to a string cannot fail");
    }
    text.push('\n');
}

/// LightGBM takes only distinct names without spaces or punctuation.
fn feature_names(inputs: &[Input]) -> Vec<String> {
    let mut taken = HashSet::new();
    let names = inputs
        .iter()
        .flat_map(|input| (0..input.width()).map(|slot| input.feature_name(slot)));
    let plain = names.enumerate().map(|(feature, name)| {
        let mut name = name
            .trim_end_matches(']')
            .replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        while name.is_empty() || !taken.insert(name.clone()) {
            name = format!("{name}_{feature}");
        }
        name
    });
    plain.collect()
}

/// LightGBM's note of the values that each feature takes. It tells categories from numbers by this.
fn feature_infos(input: &Input, column: &FrameColumn) -> impl Iterator<Item = String> + use<> {
    let info = match column.categories() {
        Some(values) => (0..values.len()).fold("-1".to_owned(), |mut info, code| {
            write!(info, ":{code}").expect("writing to a string cannot fail");
            info
        }),
        None => "[-1e300:1e300]".to_owned(),
    };
    std::iter::repeat_n(info, input.width())
}
