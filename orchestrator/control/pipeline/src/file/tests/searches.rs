use expect_test::expect;
use millrace_contract::implied;
use serde_json::json;

use super::{Steps, check_problems, plan};
use crate::{
    file::{diagnostic::Report, json_schema, yaml},
    plan::{AxisValues, EdgeKind, Plan, Step},
};

const SEARCH: &str = r#"
params: {trials: 40, most: 256}
steps:
  raw: {uses: read, with: {path: a.csv}}
  split: {uses: split, in: raw}
  trees:
    uses: gbdt
    in: split
    sweep: {learning_rate: {range: [0, 1]}, num_leaves: {log: [8, $most]}, objective: [binary]}
    search: {trials: $trials, minimize: logloss}
  line: {uses: gbdt, in: split}
  best: {uses: pick_best, in: [trees, line]}
  report: {uses: evaluate, in: {model: best, data: split}}
"#;

fn step<'a>(plan: &'a Plan, name: &str) -> &'a Step {
    &plan.steps[plan.find(name).unwrap()]
}

fn whole_axes(step: &Step) -> Vec<&str> {
    let axes = step.sweep.iter();
    let whole = axes.filter(|axis| matches!(axis.values, AxisValues::Interval(it) if it.whole));
    whole.map(|axis| &*axis.option).collect()
}

#[test]
fn a_search_lends_its_goal_to_pick_best_and_has_test_rows_held_back() {
    let plan = plan(SEARCH);
    assert_eq!(step(&plan, "trees").search.as_ref().unwrap().trials, 40);
    let best = step(&plan, "best");
    assert_eq!(json!(best.options), json!({"minimize": "logloss"}));
    assert_eq!(best.inputs.len(), 2);

    let unpicked = self::plan(&SEARCH.replace("model: best", "model: trees"));
    for plan in [plan, unpicked] {
        assert_eq!(step(&plan, "split").options[implied::HOLDS_BACK], true);
    }
}

#[test]
fn a_range_is_of_whole_numbers_by_its_option_or_else_by_its_ends() {
    assert_eq!(whole_axes(step(&plan(SEARCH), "trees")), ["num_leaves"]);
    let untyped = plan(
        "steps: {a: {uses: noop, search: {trials: 9, maximize: m},
           sweep: {depth: {range: [2, 8]}, share: {range: [0.5, 1]}, l2: {log: [1.0, 10.0]}}}}",
    );
    assert_eq!(whole_axes(&untyped.steps[0]), ["depth"]);
}

#[test]
fn a_search_has_no_more_trials_than_there_are_combinations() {
    let plan = plan(
        "steps: {a: {uses: noop, search: {trials: 40, maximize: m},
           sweep: {n: {range: [1, 3]}, side: [left, right, left]}}}",
    );
    assert_eq!(plan.steps[0].search.as_ref().unwrap().trials, 6);
}

#[test]
fn averaged_seeds_share_their_test_rows_and_what_follows_the_choice_runs_once() {
    let seeded = SEARCH.replace("in: raw}", "in: raw, sweep: {seed: [1, 2]}}");
    let averaged = plan(&seeded);
    assert_eq!(step(&averaged, "split").options[implied::KEEPS_TEST], true);
    assert_eq!(step(&averaged, "line").inputs[0].kind, EdgeKind::Each);
    assert_eq!(step(&averaged, "report").inputs[1].kind, EdgeKind::First);

    let never_averaged = plan(
        "steps:
           raw: {uses: read, with: {path: a.csv}}
           split: {uses: split, in: raw, sweep: {seed: [1, 2]}}
           train: {uses: gbdt, in: split}
           report: {uses: evaluate, in: {model: train, data: split}}",
    );
    assert!(step(&never_averaged, "split").options.is_empty());
    assert_eq!(
        step(&never_averaged, "report").inputs[1].kind,
        EdgeKind::Each
    );
}

#[test]
fn splits_whose_models_compete_hold_back_alike() {
    let second = "other: {uses: split, in: raw}\n  line: {uses: gbdt, in: other}";
    let plan = plan(&SEARCH.replace("line: {uses: gbdt, in: split}", second));
    assert_eq!(step(&plan, "other").options[implied::HOLDS_BACK], true);
}

#[test]
fn figures_that_reach_pick_best_through_the_registry_keep_to_the_validation_rows() {
    let plan = plan(
        "steps:
           raw: {uses: read, with: {path: a.csv}}
           split: {uses: split, in: raw}
           train: {uses: gbdt, in: split, sweep: {num_leaves: [7, 31]}}
           report: {uses: evaluate, in: {model: train, data: split}}
           kept: {uses: register, in: report, with: {name: trials}}
           best: {uses: pick_best, in: kept, with: {maximize: auc}}",
    );
    assert_eq!(step(&plan, "report").options[implied::CHOOSES], true);
}

#[test]
fn the_editors_schema_knows_searches() {
    let validator = jsonschema::validator_for(&json_schema(&Steps::new())).unwrap();
    let parsed = |source: &str| {
        yaml::parse(source, &mut Report::default())
            .unwrap()
            .to_json()
    };
    validator.validate(&parsed(SEARCH)).unwrap();
    for (right, wrong) in [("log:", "logs:"), ("[0, 1]", "[0]"), ("$trials", "501")] {
        let source = SEARCH.replace(right, wrong);
        assert!(!validator.is_valid(&parsed(&source)), "{wrong}");
    }
}

#[test]
fn a_search_that_cannot_be_run_is_refused() {
    check_problems(
        r#"
        steps:
          raw: {uses: read, with: {path: a.csv}}
          a: {uses: gbdt, in: raw, sweep: {learning_rate: {log: [0.01, 0.3]}}}
          b: {uses: gbdt, in: raw, search: {trials: 9, maximize: auc}}
          c: {uses: noop, sweep: {x: [1]}, search: {trials: 501, minimise: auc, wave: 0}}
          d: {uses: noop, sweep: {x: [1]}, search: {trials: 9}}
          e:
            uses: gbdt
            in: raw
            sweep: {learning_rate: {log: [0, 1]}, num_leaves: {range: [1, 8.5]}}
            search: {trials: 9, maximize: auc}
          f:
            uses: noop
            sweep: {x: {range: [2, 1]}, y: {range: [1, two]}, z: {from: a}, w: []}
            search: {trials: 9, minimize: rmse}
          g: {uses: split, in: raw, sweep: {every: {range: [2, 9]}}, search: {trials: 9, maximize: auc}}
          h: {uses: pick_best, in: [e, f]}
          i: {uses: pick_best, in: [e, e]}
        "#,
        expect![[r#"
            3:52 a sweep cannot try every `learning_rate` in a range [add `search: {trials: 40, minimize: logloss}` to the step, or list the values]
            4:28 `search` needs a `sweep` to search in [add one such as `sweep: {learning_rate: {log: [0.01, 0.3]}}`]
            5:53 `trials` must be a whole number from 1 to 500, but it is `501`
            5:58 `search` has no key `minimise` [did you mean `minimize`?]
            5:79 `wave` must be a whole number from 1 to 32, but it is `0`
            6:36 `search` needs `trials`, and exactly one of `maximize` and `minimize` [write `search: {trials: 40, minimize: logloss}`]
            10:34 both ends of `log` must be above 0
            10:64 `num_leaves` must be at least 2, but it is `1`
            10:67 `num_leaves` must be a whole number, but it is `8.5`
            14:24 the first end of a range must be below the second
            14:44 `range` takes two numbers: `[LOW, HIGH]`
            14:58 a search cannot take its values from another step
            14:72 a search takes from 1 to 1000 choices for an option
            16:62 `split` measures nothing, so it cannot search [search on the trainer, and give this step's sweep lists]
            17:3 `pick_best` needs exactly one of `maximize` and `minimize`
            18:32 `e` is listed twice
        "#]],
    );
}
