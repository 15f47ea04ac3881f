//! Writes trees in LightGBM's text format.

use std::{
    collections::HashSet,
    fmt::{Display, Write},
    iter::repeat_n,
};

use super::{Rule, Tree, frame::FrameColumn, predict::bitset};
use crate::{Error, Input, Model, Objective, Predictor, input::FeatureMap};

/// Bits of LightGBM's `decision_type`.
const CATEGORICAL: u8 = 1;
const DEFAULT_LEFT: u8 = 2;
const NAN_IS_MISSING: u8 = 8;

/// The model's trees as a file that `lightgbm.Booster(model_file=…)` loads. It takes a frame with
/// the columns of [`Model::inputs`] in their order, and with categories as pandas categoricals.
///
/// `singles` names the numeric inputs whose values are rounded to single precision before the model
/// sees them.
pub fn to_lightgbm_text(model: &Model, singles: &[&str]) -> Result<String, Error> {
    let Predictor::Trees(forest) = model.predictor() else {
        let problem = "only trees can be written in LightGBM's format, and this model is linear";
        return Err(Error::Data(problem.into()));
    };
    let mut splits = forest.trees.iter().flat_map(|tree| &tree.splits);
    if forest.single_precision || splits.any(|split| matches!(split.rule, Rule::Bands { .. })) {
        let problem = "these imported trees have rules that its file cannot hold";
        return Err(Error::Data(problem.into()));
    }
    let mut columns = Vec::new();
    for (index, input) in model.inputs().iter().enumerate() {
        let is_single = singles.contains(&input.name.as_str());
        columns.push(FrameColumn::new(input, is_single, model.reads(index))?);
    }
    let mut text = Text("tree\nversion=v4\n".to_owned());
    text.header(model, &columns);
    let features = FeatureMap::new(model.inputs());
    for (number, tree) in forest.trees.iter().enumerate() {
        let rules = tree.splits.iter().map(|split| {
            let (input, _) = features.locate(split.feature as usize);
            columns[input].rule(&split.rule)
        });
        text.line("\nTree", [number]);
        // LightGBM has no base score: its first round carries it.
        text.tree(tree, forest.base.get(number).copied().unwrap_or(0.0), rules);
    }
    let categories = columns.iter().filter_map(FrameColumn::categories);
    let lists =
        Vec::from_iter(categories.map(|values| format!("[{}]", values.join(",")))).join(",");
    Ok(text.0 + &format!("\nend of trees\n\npandas_categorical:[{lists}]\n"))
}

/// Lines of the form `key=value value`.
struct Text(String);

impl Text {
    fn header(&mut self, model: &Model, columns: &[FrameColumn]) {
        let objective = match model.objective() {
            Objective::Binary => "binary sigmoid:1".to_owned(),
            Objective::Multiclass { classes } => format!("multiclass num_class:{classes}"),
            other => other.name().to_owned(),
        };
        let names = feature_names(model.inputs());
        let inputs = model.inputs().iter().zip(columns);
        let infos =
            inputs.flat_map(|(input, column)| repeat_n(feature_info(column), input.width()));
        self.line("num_class", [model.objective().outputs()]);
        self.line("num_tree_per_iteration", [model.objective().outputs()]);
        self.line("label_index", [0]);
        self.line("max_feature_idx", [names.len().saturating_sub(1)]);
        self.line("objective", [objective]);
        self.line("feature_names", names);
        self.line("feature_infos", infos);
    }

    /// `rules` are the splits' rules in terms of the frame's values.
    fn tree(&mut self, tree: &Tree, bias: f64, rules: impl Iterator<Item = Rule>) {
        // The sets of levels are bits in `words`, which `boundaries` divides among the splits.
        let mut words = Vec::new();
        let mut boundaries = vec![0];
        let decisions = rules.map(|rule| match rule {
            Rule::AtMost {
                threshold,
                nulls_left,
            } => {
                let side = if nulls_left { DEFAULT_LEFT } else { 0 };
                (format!("{threshold:e}"), NAN_IS_MISSING | side)
            }
            Rule::Present => ("inf".to_owned(), NAN_IS_MISSING),
            Rule::Bands { .. } => unreachable!("such a forest is refused"),
            Rule::Levels(codes) => {
                let set = boundaries.len() - 1;
                words.extend(bitset(&codes));
                boundaries.push(words.len());
                (set.to_string(), NAN_IS_MISSING | CATEGORICAL)
            }
        });
        let (thresholds, decision_types): (Vec<_>, Vec<_>) = decisions.unzip();
        let Tree { splits, leaves } = tree;
        let nodes = || splits.iter().map(|split| split.node);

        self.line("num_leaves", [leaves.len()]);
        self.line("num_cat", [boundaries.len() - 1]);
        self.line("split_feature", splits.iter().map(|split| split.feature));
        self.floats("split_gain", splits.iter().map(|split| split.gain));
        self.line("threshold", thresholds);
        self.line("decision_type", decision_types);
        self.line("left_child", splits.iter().map(|split| split.left.0));
        self.line("right_child", splits.iter().map(|split| split.right.0));
        self.floats("leaf_value", leaves.iter().map(|leaf| leaf.value + bias));
        self.floats("leaf_weight", leaves.iter().map(|leaf| leaf.weight));
        self.line("leaf_count", leaves.iter().map(|leaf| leaf.rows));
        self.floats("internal_value", nodes().map(|node| node.value + bias));
        self.floats("internal_weight", nodes().map(|node| node.weight));
        self.line("internal_count", nodes().map(|node| node.rows));
        if !words.is_empty() {
            self.line("cat_boundaries", boundaries);
            self.line("cat_threshold", words);
        }
        self.0.push_str("is_linear=0\nshrinkage=1\n\n");
    }

    fn floats(&mut self, key: &str, values: impl Iterator<Item = f64>) {
        self.line(key, values.map(|value| format!("{value:e}")));
    }

    fn line(&mut self, key: &str, values: impl IntoIterator<Item = impl Display>) {
        self.0.extend([key, "="]);
        for (index, value) in values.into_iter().enumerate() {
            let space = if index == 0 { "" } else { " " };
            write!(self.0, "{space}{value}").expect("writing to a string cannot fail");
        }
        self.0.push('\n');
    }
}

/// LightGBM takes only distinct names without spaces or punctuation.
fn feature_names(inputs: &[Input]) -> Vec<String> {
    let mut taken = HashSet::new();
    let mut names = Vec::new();
    for input in inputs {
        for slot in 0..input.width() {
            let mut name = input
                .feature_name(slot)
                .trim_end_matches(']')
                .replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
            while name.is_empty() || !taken.insert(name.clone()) {
                name = format!("{name}_{}", names.len());
            }
            names.push(name);
        }
    }
    names
}

/// LightGBM's note of the values that each feature takes. It tells categories from numbers by this.
fn feature_info(column: &FrameColumn) -> String {
    let Some(values) = column.categories() else {
        return "[-1e300:1e300]".to_owned();
    };
    let codes = (-1..values.len() as i64).map(|code| code.to_string());
    Vec::from_iter(codes).join(":")
}
