//! `auto` chooses much, and none of it on the rows that judge it.

use super::{Dice, coin_flips, noisy, world_with};

fn pipeline(split: &str, effort: &str) -> String {
    format!(
        "
steps:
  raw: {{uses: read, with: {{path: rows.csv, label: y}}}}
  split: {{uses: split, in: raw, with: {{{split}}}}}
  train: {{uses: auto, in: split, with: {{effort: {effort}}}}}
  report: {{uses: evaluate, in: {{model: train, data: split}}}}
  gate: {{uses: gate, in: report, with: {{min: {{auc: 0}}}}}}
"
    )
}

#[test]
fn on_coin_flips_the_interval_of_the_auc_covers_a_half_at_any_effort() {
    let (world, _postgres) = world_with(&[]);
    // Many levels and free text are where a statistic of the label would leak.
    let mut dice = Dice::new(2);
    let rows = coin_flips(1, 1000).into_iter().map(|row| {
        let [shop, first, second] = [300, 100, 100].map(|bound| dice.below(bound));
        format!("s{shop},w{first} w{second},{row}\n")
    });
    world.write(
        "rows.csv",
        format!("shop,note,a,b,c,y\n{}", String::from_iter(rows)),
    );
    for (split, effort) in [
        ("fraction: 0.3", "quick"),
        ("fraction: 0.3", "normal"),
        ("fraction: 0.3", "best"),
        ("folds: 3", "quick"),
    ] {
        let run = world.run(&pipeline(split, effort), &[]);
        let judged = &run.step("gate")["measured"];
        let [low, high] = [0, 1].map(|end| judged["intervals"]["auc"][end].as_f64().unwrap());
        assert!(low <= 0.5 && 0.5 <= high, "{split}, {effort}: {judged}");
    }
}

#[test]
fn a_blend_tells_its_choices_is_refitted_and_scores_from_a_file() {
    let (world, _postgres) = world_with(&noisy(1, 600));
    let refit = "  final: {uses: refit, in: {model: gate, data: split}}";
    let run = world.run(&(pipeline("fraction: 0.3", "quick") + refit), &[]);
    assert!((run.metric("train", "auc") - run.metric("gate", "auc")).abs() < 1e-9);
    assert!(run.metric("gate", "auc") > 0.75);
    let status = world.millrace(&["status", "last"]).ok();
    status.prints("train:\n  Predicts `y` as the probability of `1`.");

    let export = |to| world.millrace(&["export", "last/final", "--to", to]);
    export("blend.txt").says("only a `gbdt` model can be exported");
    export("blend.millrace").ok();
    world.write("new.csv", "c,b,a\n0.5,0.5,0.02\n0.5,,0.98\n");
    let score = [
        "model",
        "score",
        "blend.millrace",
        "new.csv",
        "--to",
        "scores.csv",
    ];
    world.millrace(&score).ok();
    let scores = world.read("scores.csv");
    let predicted = Vec::from_iter(scores.lines().skip(1).map(|line| &line[..1]));
    assert_eq!(predicted, ["0", "1"]);
}
