use std::sync::atomic::Ordering;

use millrace_contract::{FailureKind, Output};
use serde_json::{Value, json};

use crate::testing::Bench;

const TRAINERS: [&str; 2] = ["gbdt", "linear"];

/// 300 rows in which `x` tells the label, which cycles through `labels`.
fn cycling(header: &str, labels: &[&str]) -> String {
    let row = |row: usize| {
        format!(
            "{},{},{}\n",
            row % labels.len() * 10,
            ["a", "b", "", "c", "d", "e", "f"][row % 7],
            labels[row % labels.len()]
        )
    };
    format!("{header}\n{}", (0..300).map(row).collect::<String>())
}

fn read(bench: &Bench, labels: &[&str]) -> Output {
    bench.csv(&cycling("x,kind,y", labels), json!({"label": "y"}))
}

fn train(bench: &Bench, trainer: &str, options: Value, data: &Output) -> Output {
    bench.run(trainer, options, &[("data", data)]).unwrap()
}

fn predict(bench: &Bench, model: &Output, data: &Output, column: &str) -> Vec<Value> {
    bench.values(
        &bench
            .run("predict", json!({}), &[("model", model), ("data", data)])
            .unwrap(),
        column,
    )
}

fn report(bench: &Bench, output: &Output) -> Value {
    serde_json::from_slice(&bench.blobs().get(output.report.unwrap()).unwrap()).unwrap()
}

#[track_caller]
fn check_refusal(trainer: &str, csv: &str, roles: Value, options: Value, expected: &str) {
    let bench = Bench::new();
    let failure = bench
        .run(trainer, options, &[("data", &bench.csv(csv, roles))])
        .unwrap_err();
    assert_eq!(
        (failure.kind, failure.message.as_str()),
        (FailureKind::BadInput, expected)
    );
}

#[test]
fn classes_of_any_type_come_back_as_they_were() {
    let cases = [
        (&["3", "4", "5"][..], json!({"objective": "multiclass"})),
        (&["owl", "cat", "yak"], json!({})),
        (&["true", "false"], json!({})),
        (&["-1", "1"], json!({"objective": "binary", "positive": -1})),
    ];
    for (trainer, (labels, options)) in TRAINERS
        .into_iter()
        .flat_map(|trainer| cases.clone().map(|case| (trainer, case)))
    {
        let bench = Bench::new();
        let data = read(&bench, labels);
        let model = train(&bench, trainer, options, &data);
        assert_eq!(
            predict(&bench, &model, &data, "prediction"),
            bench.values(&data, "y"),
            "{trainer}"
        );
        assert!(model.on_training_rows);
    }
}

#[test]
fn the_probability_is_that_of_the_positive_class() {
    let bench = Bench::new();
    let data = read(&bench, &["no", "yes"]);
    for (options, first_is_positive) in [(json!({}), false), (json!({"positive": "no"}), true)] {
        let probability = predict(
            &bench,
            &train(&bench, "gbdt", options, &data),
            &data,
            "probability",
        )[0]
        .as_f64()
        .unwrap();
        assert_eq!(probability > 0.5, first_is_positive);
    }
}

#[test]
fn punctuation_in_names_changes_nothing_but_the_names() {
    let bench = Bench::new();
    let [plain, odd] = ["x,kind,y", "\"distance, km\",[a].[b],y"].map(|header| {
        let data = bench.csv(&cycling(header, &["1.5", "2", "7"]), json!({"label": "y"}));
        let model = train(&bench, "gbdt", json!({}), &data);
        (
            predict(&bench, &model, &data, "prediction"),
            report(&bench, &model),
        )
    });
    assert_eq!(plain.0, odd.0);
    assert_eq!(odd.1["importances"][0]["feature"], "distance, km");
}

#[test]
fn rows_with_a_null_label_are_left_out_and_counted() {
    for trainer in TRAINERS {
        let bench = Bench::new();
        let data = read(&bench, &["8", "", "8"]);
        let model = train(&bench, trainer, json!({}), &data);
        assert_eq!(
            model.warnings[0],
            "100 training rows were left out because label `y` is null"
        );
        assert_eq!(predict(&bench, &model, &data, "prediction")[1], 8.0);
        for options in [
            json!({"objective": "regression"}),
            json!({"objective": "binary"}),
        ] {
            let roles = json!({"label": "y", "types": {"y": "int"}});
            check_refusal(
                trainer,
                "x,y\n1,\n2,\n",
                roles,
                options,
                "label `y` is null in every training row",
            );
        }
    }
}

#[test]
fn validation_rows_of_one_class_have_no_auc() {
    for trainer in TRAINERS {
        let bench = Bench::new();
        let data = bench
            .run(
                "split",
                json!({"every": 3}),
                &[("data", &read(&bench, &["a", "a", "b"]))],
            )
            .unwrap();
        let model = train(&bench, trainer, json!({}), &data);
        assert_eq!(
            (
                model.metrics["auc"],
                model.metrics["accuracy"],
                model.on_training_rows
            ),
            (None, Some(1.0), false)
        );
        assert_eq!(
            model.warnings,
            ["`auc` is undefined, because the rows that it is measured on are all of one class"]
        );
    }
}

#[test]
fn class_weights_and_row_weights_tilt_the_model_alike() {
    let bench = Bench::new();
    let rows = ["0,1,a\n".repeat(90), "0,9,b\n".repeat(10)].concat();
    let cases = [
        (
            "gbdt",
            json!({"drop": ["w"]}),
            json!({"class_weight": "balanced"}),
        ),
        (
            "linear",
            json!({"drop": ["w"]}),
            json!({"class_weight": {"b": 9}}),
        ),
        ("gbdt", json!({"weight": "w"}), json!({})),
        ("linear", json!({"weight": "w"}), json!({})),
    ];
    for (trainer, mut roles, options) in cases {
        roles["label"] = "y".into();
        let data = bench.csv(&format!("x,w,y\n{rows}"), roles);
        let probability = predict(
            &bench,
            &train(&bench, trainer, options.clone(), &data),
            &data,
            "probability",
        )[0]
        .as_f64()
        .unwrap();
        assert!(
            (probability - 0.5).abs() < 1e-6,
            "{trainer} {options}: {probability}"
        );
    }
}

#[test]
fn an_alias_is_the_same_option() {
    let bench = Bench::new();
    let data = read(&bench, &["1", "2", "4"]);
    let [named, aliased] = [
        json!({"num_iterations": 3, "learning_rate": 0.5}),
        json!({"n_estimators": 3, "eta": 0.5, "loss": "l2"}),
    ]
    .map(|options| train(&bench, "gbdt", options, &data));
    assert_eq!(named, aliased);
    assert_eq!(
        report(&bench, &named)["history"]["train"]["mse"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn a_model_can_be_continued_on_rows_with_new_levels() {
    let bench = Bench::new();
    let table = |rows: &str| {
        bench.csv(
            &format!("kind,y\n{}", rows.repeat(50)),
            json!({"label": "y"}),
        )
    };
    let old = table("m,1\nz,5\n");
    let new = table("a,9\nz,5\n");
    let options = json!({"num_iterations": 1, "learning_rate": 1.0});
    let first = train(&bench, "gbdt", options.clone(), &old);
    let second = bench
        .run("gbdt", options, &[("data", &new), ("model", &first)])
        .unwrap();
    let rounded = |data| {
        predict(&bench, &second, data, "prediction")[..2]
            .iter()
            .map(|value| value.as_f64().unwrap().round())
            .collect::<Vec<_>>()
    };
    assert_eq!(rounded(&new), [9.0, 5.0]);
    assert_eq!(rounded(&old)[1], 5.0);

    let other = bench.csv("size,y\n1,2\n", json!({"label": "y"}));
    let failure = bench
        .run("gbdt", json!({}), &[("data", &other), ("model", &first)])
        .unwrap_err();
    assert_eq!(
        failure.message,
        "cannot continue from this model: the table has no column `kind`, which the model needs"
    );
}

#[test]
fn a_continued_model_remembers_the_rows_of_its_old_trees() {
    let bench = Bench::new();
    let rows: String = (0..300).map(|row| format!("{row},{}\n", row % 7)).collect();
    let raw = bench.csv(&format!("x,y\n{rows}"), json!({"label": "y"}));
    let [old, new] = [3, 5].map(|every| {
        bench
            .run("split", json!({"every": every}), &[("data", &raw)])
            .unwrap()
    });
    let run = |step, model: &Output, data: &Output| {
        bench.run(step, json!({}), &[("model", model), ("data", data)])
    };
    let rows = |output: &Output| {
        output
            .measured
            .as_ref()
            .map(|it| [it.rows, it.left_out])
            .unwrap()
    };
    let first = train(&bench, "gbdt", json!({}), &old);
    let same = run("gbdt", &first, &old).unwrap();
    assert_eq!(rows(&same), [100, 0]);
    let resplit = run("gbdt", &same, &new).unwrap();
    assert_eq!(rows(&resplit), [20, 40]);
    assert_eq!(rows(&run("evaluate", &resplit, &old).unwrap()), [20, 80]);
}

#[test]
fn a_continued_model_ignores_the_new_tables_encoders() {
    let bench = Bench::new();
    let rows: String = (0..240)
        .map(|row| {
            format!(
                "2027-01-{:02}T{:02}:00:00Z,{}\n",
                row / 24 + 1,
                row % 24,
                row % 24
            )
        })
        .collect();
    let raw = bench.csv(&format!("at,y\n{rows}"), json!({"label": "y"}));
    let [old, new] = [0, 5].map(|hours| {
        bench
            .run(
                "date_parts",
                json!({"columns": ["at"], "utc_offset": hours}),
                &[("data", &raw)],
            )
            .unwrap()
    });
    let first = train(&bench, "gbdt", json!({"num_iterations": 3}), &old);
    let more = |data: &Output| {
        bench
            .run(
                "gbdt",
                json!({"num_iterations": 3}),
                &[("data", data), ("model", &first)],
            )
            .unwrap()
    };
    assert_eq!(
        [more(&new).artifact, more(&raw).artifact],
        [more(&old).artifact, more(&old).artifact]
    );
}

#[test]
fn a_checkpoint_that_cannot_be_read_costs_only_time() {
    let bench = Bench::new();
    let data = read(&bench, &["a", "b"]);
    bench.context.checkpoint_due.store(true, Ordering::Relaxed);
    let first = train(&bench, "gbdt", json!({"num_iterations": 3}), &data);
    bench
        .context
        .checkpoint
        .lock()
        .unwrap()
        .as_mut()
        .unwrap()
        .bytes
        .truncate(40);
    assert_eq!(
        train(&bench, "gbdt", json!({"num_iterations": 3}), &data),
        first
    );
}

#[test]
fn bad_labels_weights_and_options_are_refused_with_their_cause() {
    let label = || json!({"label": "y"});
    let three = "x,y\n1,a\n2,b\n3,c\n";
    let cases = [
        (
            three,
            json!({"objective": "binary"}),
            "label `y` has 3 classes (`a`, `b`, `c`), but `binary` needs 2; use `objective: multiclass`",
        ),
        (
            three,
            json!({"objective": "regression"}),
            "the label must be a number here, but it holds text (such as `a`)",
        ),
        (
            three,
            json!({"class_weight": {"d": 2}}),
            "`class_weight` names `d`, which is not one of the classes (`a`, `b`, `c`)",
        ),
        (
            three,
            json!({"num_class": 4}),
            "`num_class` is 4, but the training rows have 3 classes",
        ),
        (
            three,
            json!({"eta": 0.1, "learning_rate": 0.2}),
            "`eta` and `learning_rate` are two names for one option",
        ),
        (
            three,
            json!({"subsample": 0.5}),
            "`subsample` has no effect without `bagging_freq`; add `bagging_freq: 1`",
        ),
        (
            three,
            json!({"metric": "rmse"}),
            "`metric` `rmse` does not apply to `objective: multiclass`",
        ),
        (
            three,
            json!({"early_stopping_rounds": 5}),
            "`early_stopping_rounds` needs validation rows: put a `split` before this step",
        ),
        (
            three,
            json!({"monotone_constraints": {"z": 1}}),
            "`monotone_constraints` names `z`, which is not a feature column",
        ),
        (
            "x,y\n1,a\n2,a\n",
            json!({}),
            "label `y` is `a` in every training row, so there is nothing to learn",
        ),
        (
            "x,y\n1,-2\n",
            json!({"objective": "poisson"}),
            "a `poisson` label must be between 0.0 and 1e30, but one is -2.0",
        ),
        (
            "x,y\n1,a\n2,b\n",
            json!({"alpha": 5}),
            "`alpha` applies only to `quantile` and `huber`; the L1 penalty is `lambda_l1`",
        ),
        (
            "y\n1\n2\n",
            json!({}),
            "there are no feature columns: every column has a role",
        ),
    ];
    for (csv, options, expected) in cases {
        check_refusal("gbdt", csv, label(), options, expected);
    }
    let weighted = json!({"label": "y", "weight": "w"});
    check_refusal(
        "linear",
        "x,w,y\n1,1,1\n2,-1,2\n",
        weighted,
        json!({}),
        "weight `w` is -1.0 in row 2, but must be from 0 to 1e18",
    );
    check_refusal(
        "linear",
        three,
        label(),
        json!({"decay": 1}),
        "`decay` applies only to `optimizer: sgd` and `optimizer: adam`",
    );
}

#[test]
fn constant_labels_have_no_r2() {
    let bench = Bench::new();
    let rows: String = (0..60)
        .map(|x| format!("{x},{}\n", if x % 2 == 0 { 0.1 } else { x.into() }))
        .collect();
    let raw = bench.csv(&format!("x,y\n{rows}"), json!({"label": "y"}));
    let split = bench
        .run("split", json!({"every": 2}), &[("data", &raw)])
        .unwrap();
    assert_eq!(
        bench
            .run("linear", json!({}), &[("data", &split)])
            .unwrap()
            .metrics["r2"],
        None
    );
}
