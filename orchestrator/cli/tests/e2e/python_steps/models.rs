//! A function brings no leak, and no gap between training and scoring, in silence.

use serde_json::json;

use super::{READ, project, step};
use crate::support::{Done, World};

const FUNCTIONS: &str = r#"
import numpy

def ratio(rows): return rows.assign(ratio=rows["spend"] / rows["age"])
def logged(rows): return rows.assign(spend=numpy.log1p(rows["spend"]))
def copies(rows): return rows.assign(hint=rows["churned"] * 2, half=rows["spend"] / 2)
def sums(rows): return rows.assign(total=rows.select_dtypes("number").sum(axis=1))
def encodes(rows): return rows.assign(rate=rows.groupby("city")["churned"].transform("mean"))

def sorts(rows):
    return encodes(rows).sort_values("churned")

def encodes_soundly(rows):
    rates = rows[rows["split"] == "train"].groupby("city")["churned"].mean()
    return rows.assign(rate=rows["city"].map(rates))

def drops_some(rows):
    return ratio(rows[(rows["churned"] == 1) | (rows["age"] > 30)])

def jitters(rows):
    return rows.assign(noise=numpy.random.random(len(rows)))
"#;

const SPLIT: &str = "\n  split: {uses: split, in: raw, with: {fraction: 0.2}}";

fn publish(input: &str) -> String {
    format!(
        "
  train: {{uses: gbdt, in: {input}, with: {{objective: binary, num_iterations: 5}}}}
  report: {{uses: evaluate, in: {{model: train, data: {input}}}}}
  publish: {{uses: register, in: report, with: {{name: m}}}}"
    )
}

fn train_after(world: &World, function: &str) -> Done {
    let step = step(function, "split");
    world.try_run(&format!("{READ}{SPLIT}{step}{}", publish(function)), &[])
}

fn score_raw(world: &World) -> Done {
    world.millrace(&["model", "score", "m", "rows.csv", "--to", "scores.csv"])
}

fn score_after(world: &World, function: &str) -> Done {
    let pipeline = format!(
        "{READ}{}
  model: {{uses: load_model, with: {{ref: m}}}}
  scores: {{uses: predict, in: {{model: model, data: {function}}}}}",
        step(function, "raw")
    );
    world.try_run(&pipeline, &[])
}

#[test]
fn a_model_names_the_function_behind_its_features_and_refuses_rows_without_them() {
    let (world, _postgres) = project(FUNCTIONS);
    train_after(&world, "ratio").ok();
    let shown = world.millrace(&["model", "show", "m"]).ok();
    shown.prints("`ratio` from the Python function features.py:ratio");
    let server = world.server(&[]);
    let api = server.api();
    let made = json!([{
        "function": "features.py:ratio", "step": "ratio", "columns": ["ratio"], "count": 1,
        "saw_label": true, "uses_label": false,
    }]);
    let version = World::client_of(&server).millrace(&["model", "show", "m", "--json"]);
    assert_eq!(version.ok().json()["measured"]["functions"], made);

    let cause = "`features.py:ratio` made `ratio`";
    score_raw(&world).exits(2).says(cause);
    let row = json!({"rows": [{"age": 30, "spend": 5, "city": "Oslo"}]});
    api.post("models/m/predict", row).refuses(422, cause);
    score_after(&world, "ratio").ok();

    train_after(&world, "logged").ok();
    let cause = "column `spend` as `features.py:logged` in step `logged` had changed it";
    score_raw(&world).exits(2).says(cause);
    score_after(&world, "ratio").exits(1).says(cause);
    score_after(&world, "logged").ok();
}

#[test]
fn scoring_says_when_the_function_is_no_longer_the_one_of_training() {
    let (world, _postgres) = project(FUNCTIONS);
    train_after(&world, "ratio").ok();
    let warning = "has other code or `params`";

    let harmless = FUNCTIONS.replace("log1p", "sqrt") + "# A remark.";
    world.write("features.py", harmless);
    let scored = score_after(&world, "ratio").ok();
    assert!(!scored.stderr.contains(warning), "{}", scored.stderr);
    assert_eq!(
        train_after(&world, "ratio").ok().run().computed(),
        ["publish", "ratio"]
    );

    world.write("features.py", FUNCTIONS.replace("] / rows[", "] * rows["));
    score_after(&world, "ratio").ok().says(warning);
}

#[test]
fn a_feature_made_from_held_out_labels_is_refused_by_trainers() {
    let (world, _postgres) = project(FUNCTIONS);
    for (function, column) in [
        ("copies", "hint"),
        ("sums", "total"),
        ("encodes", "rate"),
        ("sorts", "rate"),
    ] {
        let cause = format!("`features.py:{function}` computes `{column}` from the labels");
        train_after(&world, function).exits(1).says(&cause);
    }
    let before_the_split = format!(
        "{READ}{}{}{}",
        step("encodes", "raw"),
        SPLIT.replace("raw", "encodes"),
        publish("split")
    );
    let refused = world.try_run(&before_the_split, &[]).exits(1);
    refused.says("which is a leak");

    world.run(
        &before_the_split.replace("encodes'", "encodes', uses_label: true"),
        &[],
    );
    let shown = world.millrace(&["model", "show", "m"]).ok();
    shown.prints("it may use held-out labels");
}

#[test]
fn a_sound_use_of_the_label_is_not_taken_for_a_leak() {
    let (world, _postgres) = project(FUNCTIONS);
    train_after(&world, "encodes_soundly").ok();
    train_after(&world, "drops_some").ok();
    let unsure = train_after(&world, "jitters").ok();
    unsure.says("`noise` could not be checked for a leak");
}
