use expect_test::expect;
use millrace_contract::{Measurement, Options, Output};
use serde_json::{Value, json};

use super::{Candidate, Goal, choose};

struct Trial {
    step: &'static str,
    leaves: u64,
    seed: Option<Value>,
    split: &'static str,
    output: Output,
}

fn trial(step: &'static str, leaves: u64, seed: Option<u64>, auc: f64) -> Trial {
    let measured = Measurement {
        rows: 100,
        part: "valid".to_owned(),
        ..Measurement::default()
    };
    let mut output = Output {
        json: Some(json!([step, leaves, seed])),
        measured: Some(measured.into()),
        ..Output::default()
    };
    output.set_metric("auc", auc);
    Trial {
        step,
        leaves,
        seed: seed.map(Value::from),
        split: "split",
        output,
    }
}

fn best_of(trials: &[Trial]) -> Result<Output, String> {
    let candidates = trials.iter().map(|trial| Candidate {
        step: trial.step,
        options: Options::from_iter([("leaves".to_owned(), trial.leaves.into())]),
        seeds: trial.seed.iter().collect(),
        source: trial.split,
        source_options: Options::new(),
        output: &trial.output,
    });
    let goal = Goal::either(Some("auc"), None).unwrap();
    choose(&goal, &Vec::from_iter(candidates), 0).map_err(|failure| failure.message)
}

#[test]
fn the_best_mean_over_seeds_wins_and_its_first_seed_is_passed_on() {
    let best = best_of(&[
        trial("trees", 4, Some(1), 0.625),
        trial("trees", 8, Some(1), 0.25),
        trial("trees", 4, Some(2), 0.875),
        trial("trees", 8, Some(2), 1.0),
    ]);
    let best = best.unwrap();
    let json = best.json.unwrap();
    assert_eq!(best.metrics["auc"], Some(0.75));
    assert_eq!(best.measured.unwrap().seeds, Some(2));
    assert_eq!(json["output"], json!(["trees", 4, 1]));
    assert_eq!(json["seeds"], json!([1, 2]));
    assert_eq!(json["leaderboard"][1]["metrics"]["auc"], 0.625);
    assert_eq!(json["leaderboard"][0]["spread"], 0.03125_f64.sqrt());
}

#[test]
fn a_setting_that_lacks_a_hard_seed_does_not_win_by_that() {
    let best = best_of(&[
        trial("trees", 4, Some(1), 0.9),
        trial("trees", 8, Some(1), 0.8),
        trial("trees", 4, Some(2), 0.6),
        trial("trees", 8, Some(2), f64::NAN),
    ]);
    let best = best.unwrap();
    assert_eq!(best.json.unwrap()["options"], json!({"leaves": 4}));
    expect![[r#"
        `auc` is undefined for 1 of 4 trials
        1 of 2 settings lack a result for some seeds of the split, and were left out"#]]
    .assert_eq(&best.warnings.join("\n"));
}

#[test]
fn a_step_that_lacks_a_seed_is_left_out_beside_one_that_has_them_all() {
    let best = best_of(&[
        trial("trees", 4, Some(1), 0.7),
        trial("trees", 4, Some(2), 0.6),
        trial("line", 0, Some(1), 0.9),
        trial("line", 0, Some(2), f64::NAN),
    ]);
    let best = best.unwrap();
    assert_eq!(best.json.unwrap()["step"], "trees");
    assert!(best.warnings[1].starts_with("1 of 2 settings lack a result"));
}

#[test]
fn an_earlier_choice_among_seeds_competes_with_a_step_that_has_the_same_seeds() {
    let mut chosen = trial("chosen", 4, None, 0.8);
    chosen.output.measured.as_mut().unwrap().mark_averaged(2);
    let best = best_of(&[
        chosen,
        trial("line", 0, Some(1), 0.9),
        trial("line", 0, Some(2), 0.6),
    ]);
    let best = best.unwrap();
    assert_eq!(best.json.unwrap()["step"], "chosen");
    assert!(best.warnings.is_empty(), "{:?}", best.warnings);
}

#[test]
fn the_leaderboard_of_several_steps_names_them() {
    let best = best_of(&[trial("trees", 4, None, 0.7), trial("line", 0, None, 0.8)]).unwrap();
    let json = best.json.as_ref().unwrap();
    assert_eq!(json["step"], "line");
    assert_eq!(json["leaderboard"][1]["step"], "trees");
    assert!(best.chose() && best.warnings.is_empty());
}

#[test]
fn trials_on_different_rows_are_never_compared_in_silence() {
    let beside_trees = |step, rows| {
        let mut other = trial(step, 8, None, 0.7);
        other.split = "other";
        other.output.measured.as_mut().unwrap().rows = rows;
        best_of(&[trial("trees", 4, None, 0.8), other])
    };
    expect!["`trees` was measured on 100 validation rows of `split`, but `line` on 90 validation rows of `other`, so their metrics cannot be compared; give them the same `split`"]
        .assert_eq(&beside_trees("line", 90).unwrap_err());
    for (step, rows) in [("line", 100), ("trees", 90)] {
        let warnings = beside_trees(step, rows).unwrap().warnings;
        assert!(warnings[0].contains("may have won by having easier ones"));
    }
}

#[test]
fn test_rows_never_choose() {
    let mut trials = [trial("old", 4, None, 0.7), trial("new", 8, None, 0.8)];
    for trial in &mut trials {
        trial.output.measured.as_mut().unwrap().part = "test".to_owned();
    }
    let refusal = best_of(&trials).unwrap_err();
    assert!(
        refusal.starts_with("the metrics of `old` are from test rows"),
        "{refusal}"
    );
}

#[test]
fn a_step_without_the_metric_is_named() {
    let mut line = trial("line", 0, None, 0.7);
    line.output.metrics = [("rmse".to_owned(), Some(1.0))].into();
    expect!["`line`: the input has no metric `auc`; it has rmse"]
        .assert_eq(&best_of(&[trial("trees", 4, None, 0.8), line]).unwrap_err());
}
