//! One of XGBoost's trees. It rounds a row's values to single precision before it tests them.

use millrace_learn::gbdt::{Node, last_to_round_below};

use super::json::Tree;
use crate::import::{
    decision::Decision,
    tree::{Budget, SourceNode, SourceSplit, SourceTree},
};

/// From here on, single precision cannot tell codes apart, and XGBoost takes them as unknown.
const CODE_LIMIT: u32 = 1 << f32::MANTISSA_DIGITS;

/// `weight` multiplies its leaves.
pub(super) fn read(tree: &Tree, weight: f32, budget: &mut Budget) -> Result<SourceTree, String> {
    let leaf_size = tree.tree_param.get("size_leaf_vector");
    if leaf_size.is_some_and(|size| !matches!(&**size, "0" | "1")) {
        return Err("leaves of several values (`multi_output_tree`) are not supported".to_owned());
    }
    let count = tree.left_children.len();
    let lengths = [
        tree.right_children.len(),
        tree.split_indices.len(),
        tree.split_conditions.len(),
        tree.split_type.len(),
        tree.default_left.len(),
        tree.loss_changes.len(),
        tree.sum_hessian.len(),
    ];
    if lengths.iter().any(|&length| length != count) {
        return Err("its lists differ in length".to_owned());
    }
    SourceTree::walk(count, |at| {
        let condition = tree.split_conditions[at].0;
        let mut node = Node {
            weight: tree.sum_hessian[at].0.into(),
            ..Node::default()
        };
        if tree.left_children[at] == -1 {
            node.value = (condition * weight).into();
            return Ok(SourceNode::Leaf(node));
        }
        let nulls_left = tree.default_left[at] != 0;
        let decision = match tree.split_type[at] {
            0 => by_threshold(condition, nulls_left),
            1 => by_set(codes(tree, at, budget)?, nulls_left),
            other => return Err(format!("the `split_type` {other} is not known")),
        };
        let children = [tree.left_children[at], tree.right_children[at]];
        Ok(SourceNode::Split(SourceSplit {
            feature: tree.split_indices[at],
            decision,
            children: children.map(|child| usize::try_from(child).unwrap_or(usize::MAX)),
            gain: tree.loss_changes[at].0.into(),
            node,
        }))
    })
}

fn by_threshold(threshold: f32, nulls_left: bool) -> Decision {
    Decision::of(vec![last_below(threshold)], |value| {
        if value.is_nan() {
            nulls_left
        } else {
            (value as f32) < threshold
        }
    })
}

/// The codes in the set go right. Any other number goes left, also a negative one.
fn by_set(mut codes: Vec<u32>, nulls_left: bool) -> Decision {
    codes.retain(|&code| code < CODE_LIMIT);
    codes.sort_unstable();
    let edges = codes.iter().flat_map(|&code| [code, code + 1]);
    let cuts = edges.map(|edge| last_below(edge as f32));
    Decision::of(cuts.collect(), |value| {
        let value = value as f32;
        if value.is_nan() {
            nulls_left
        } else {
            value < 0.0 || codes.binary_search(&(value as u32)).is_err()
        }
    })
}

/// The greatest double that is below `limit` in single precision.
fn last_below(limit: f32) -> f64 {
    // Doubles round to an infinity from halfway between the greatest single and its next step.
    let overflow = f64::from(f32::MAX).midpoint(2f64.powi(f32::MAX_EXP));
    match limit {
        f32::INFINITY => overflow.next_down(),
        f32::MIN => -overflow,
        _ => last_to_round_below(limit.next_down().into()),
    }
}

fn codes(tree: &Tree, node: usize, budget: &mut Budget) -> Result<Vec<u32>, String> {
    let codes = set_of(tree, node).ok_or("a split has no set of categories")?;
    budget.spend(codes.len())?;
    Ok(codes.to_vec())
}

fn set_of(tree: &Tree, node: usize) -> Option<&[u32]> {
    let set = tree.categories_nodes.binary_search(&node).ok()?;
    let from_start = tree.categories.get(*tree.categories_segments.get(set)?..)?;
    from_start.get(..*tree.categories_sizes.get(set)?)
}
