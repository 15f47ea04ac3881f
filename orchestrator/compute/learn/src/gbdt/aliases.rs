/// LightGBM's other names for each option.
pub const ALIASES: &[(&str, &[&str])] = &[
    (
        "objective",
        &["objective_type", "app", "application", "loss"],
    ),
    ("num_class", &["num_classes"]),
    ("boosting", &["boosting_type", "boost"]),
    (
        "num_iterations",
        &[
            "num_iteration",
            "n_iter",
            "num_tree",
            "num_trees",
            "num_round",
            "num_rounds",
            "nrounds",
            "num_boost_round",
            "n_estimators",
            "max_iter",
        ],
    ),
    ("learning_rate", &["shrinkage_rate", "eta"]),
    (
        "num_leaves",
        &["num_leaf", "max_leaves", "max_leaf", "max_leaf_nodes"],
    ),
    (
        "min_data_in_leaf",
        &[
            "min_data_per_leaf",
            "min_data",
            "min_child_samples",
            "min_samples_leaf",
        ],
    ),
    (
        "min_sum_hessian_in_leaf",
        &[
            "min_sum_hessian_per_leaf",
            "min_sum_hessian",
            "min_hessian",
            "min_child_weight",
        ],
    ),
    ("min_gain_to_split", &["min_split_gain"]),
    ("lambda_l1", &["reg_alpha", "l1_regularization"]),
    ("lambda_l2", &["reg_lambda", "lambda", "l2_regularization"]),
    ("max_delta_step", &["max_tree_output", "max_leaf_output"]),
    ("bagging_fraction", &["sub_row", "subsample", "bagging"]),
    (
        "pos_bagging_fraction",
        &["pos_sub_row", "pos_subsample", "pos_bagging"],
    ),
    (
        "neg_bagging_fraction",
        &["neg_sub_row", "neg_subsample", "neg_bagging"],
    ),
    ("bagging_freq", &["subsample_freq"]),
    ("bagging_seed", &["bagging_fraction_seed"]),
    ("feature_fraction", &["sub_feature", "colsample_bytree"]),
    (
        "feature_fraction_bynode",
        &["sub_feature_bynode", "colsample_bynode"],
    ),
    ("extra_trees", &["extra_tree"]),
    ("seed", &["random_seed", "random_state"]),
    ("data_random_seed", &["data_seed"]),
    (
        "monotone_constraints",
        &["mc", "monotone_constraint", "monotonic_cst"],
    ),
    ("max_bin", &["max_bins"]),
    ("bin_construct_sample_cnt", &["subsample_for_bin"]),
    ("is_unbalance", &["unbalance", "unbalanced_sets"]),
    ("metric", &["metrics", "metric_types"]),
    ("eval_at", &["ndcg_eval_at", "ndcg_at"]),
    (
        "is_provide_training_metric",
        &["training_metric", "is_training_metric", "train_metric"],
    ),
    (
        "early_stopping_round",
        &[
            "early_stopping_rounds",
            "early_stopping",
            "n_iter_no_change",
        ],
    ),
];
