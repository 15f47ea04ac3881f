"""Gives XGBoost the trees of a LightGBM classifier, so that both can be timed on the same work."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import xgboost

NO_PARENT = 2**31 - 1


def to_xgboost(dump: dict[str, Any]) -> xgboost.Booster:
    """`dump` is from `Booster.dump_model`. Rows must be float32, with NaN for null."""
    features, classes = dump["max_feature_idx"] + 1, dump["num_class"]
    params = {"objective": "multi:softprob", "num_class": classes} if classes > 1 else {"objective": "binary:logistic"}
    # A model of no trees, with a base score that changes no probability, has all the other fields.
    nothing = xgboost.DMatrix(np.zeros((1, features)), label=[0])
    document = json.loads(xgboost.train({**params, "base_score": 0.5}, nothing, 0).save_raw("json"))

    trees = [convert(info["tree_structure"], number, features) for number, info in enumerate(dump["tree_info"])]
    model = document["learner"]["gradient_booster"]["model"]
    model["trees"] = trees
    model["tree_info"] = [number % classes for number in range(len(trees))]
    model["iteration_indptr"] = list(range(0, len(trees) + 1, classes))
    model["gbtree_model_param"]["num_trees"] = str(len(trees))
    return xgboost.Booster(model_file=bytearray(json.dumps(document).encode()))


def convert(root: dict[str, Any], number: int, features: int) -> dict[str, Any]:
    nodes, parents, lefts = [root], [NO_PARENT], []
    # Breadth first, as the list grows: XGBoost takes a right child to follow the left one.
    for index, node in enumerate(nodes):
        lefts.append(-1 if "leaf_value" in node else len(nodes))
        if "leaf_value" not in node:
            children = [node["left_child"], node["right_child"]]
            # It sends a set of categories right, where LightGBM sends it left.
            nodes += reversed(children) if is_set(node) else children
            parents += [index, index]

    sets = {at: [int(code) for code in node["threshold"].split("||")] for at, node in enumerate(nodes) if is_set(node)}
    sizes = [len(codes) for codes in sets.values()]
    zeros = [0.0] * len(nodes)
    return {
        "id": number,
        "tree_param": {"num_feature": str(features), "num_nodes": str(len(nodes)), "size_leaf_vector": "1"},
        "parents": parents,
        "left_children": lefts,
        "right_children": [left + 1 if left > 0 else -1 for left in lefts],
        "split_indices": [node.get("split_feature", 0) for node in nodes],
        "split_conditions": [condition(node) for node in nodes],
        "split_type": [int(is_set(node)) for node in nodes],
        "default_left": [int(is_set(node) or node.get("default_left", False)) for node in nodes],
        "categories": [code for codes in sets.values() for code in codes],
        "categories_nodes": list(sets),
        "categories_segments": [sum(sizes[:at]) for at in range(len(sizes))],
        "categories_sizes": sizes,
        "base_weights": zeros,
        "loss_changes": zeros,
        "sum_hessian": zeros,
    }


def is_set(node: dict[str, Any]) -> bool:
    return node.get("decision_type") == "=="


def condition(node: dict[str, Any]) -> float:
    """A leaf's value, or the least float32 that goes right."""
    if "leaf_value" in node or is_set(node):
        return float(node.get("leaf_value", 0))
    largest = float(np.finfo(np.float32).max)
    if node["threshold"] >= largest:
        return largest
    nearest = np.float32(node["threshold"])
    return float(nearest if float(nearest) > node["threshold"] else np.nextafter(nearest, np.float32(np.inf)))
