use std::collections::HashSet;

use expect_test::expect;
use millrace_contract::Options;
use millrace_pipeline::plan::Axis;
use serde_json::{Value, json};

use super::{Space, Trial, propose};

fn interval(low: f64, high: f64, log: bool, whole: bool) -> Value {
    json!({"interval": {"low": low, "high": high, "log": log, "whole": whole}})
}

/// Runs a search in waves of 8 and then 4, and gives each trial with its loss.
fn search(
    sweep: &Value,
    seed: u32,
    trials: usize,
    loss: impl Fn(&Options) -> Option<f64>,
) -> Vec<(Options, Option<f64>)> {
    let axes = sweep.as_object().unwrap().iter();
    let axes = axes.map(|(option, values)| json!({"option": option, "values": values}));
    let axes: Vec<Axis> = serde_json::from_value(axes.collect()).unwrap();
    let mut done: Vec<(Options, Option<f64>)> = Vec::new();
    while done.len() < trials {
        let earlier = done.iter().map(|(options, loss)| Trial {
            options,
            loss: *loss,
        });
        let wave = done.len()..(done.len() + 4).max(8);
        for options in propose(&Space::of(&axes), seed, &Vec::from_iter(earlier), wave) {
            let loss = loss(&options);
            done.push((options, loss));
        }
    }
    done
}

fn tuning() -> Value {
    json!({
        "rate": interval(0.001, 1.0, true, false),
        "leaves": interval(2.0, 200.0, false, true),
        "side": {"list": ["left", "middle", "right"]},
        "idle": interval(0.0, 1.0, false, false),
    })
}

/// It is 0 at its best, and fails where the rate is high.
fn bowl(options: &Options) -> Option<f64> {
    let rate = options["rate"].as_f64().filter(|&rate| rate < 0.5)?;
    let leaves = options["leaves"].as_u64().unwrap() as f64;
    let gaps = [libm::log10(rate / 0.03) / 3.0, (leaves - 60.0) / 200.0];
    let penalty = if options["side"] == "left" { 0.0 } else { 0.05 };
    Some(gaps[0] * gaps[0] + gaps[1] * gaps[1] + penalty)
}

#[test]
fn a_search_closes_in_on_the_best_although_some_trials_fail() {
    // One random trial in 480 is this good.
    let enough = 0.002;
    for seed in 0..4 {
        let trials = search(&tuning(), seed, 40, bowl);
        let losses = trials.iter().filter_map(|(_, loss)| *loss);
        let least = losses.fold(f64::INFINITY, f64::min);
        assert!(least < enough, "seed {seed}: {least}");
    }
}

/// A change here makes every stored search propose anew, and so miss the cache.
#[test]
fn every_machine_proposes_the_same() {
    let last = |seed| json!(search(&tuning(), seed, 16, bowl).pop().unwrap().0);
    expect![[r#"{"idle":1.0,"leaves":57,"rate":0.03583,"side":"left"}"#]]
        .assert_eq(&last(0).to_string());
    assert_ne!(last(0), last(1));
}

#[test]
fn the_first_wave_has_a_trial_in_every_slice_of_a_range() {
    let sweep = json!({"x": interval(1.0, 256.0, true, false)});
    let trials = search(&sweep, 0, 8, |_| None);
    let slices = trials
        .iter()
        .map(|(it, _)| it["x"].as_f64().unwrap().log2() as u8);
    assert_eq!(HashSet::<u8>::from_iter(slices), (0..8).collect());
}

#[test]
fn no_trial_is_repeated_whatever_the_losses() {
    let sweep = json!({"n": interval(1.0, 8.0, true, true), "flag": {"list": [true, false]}});
    let losses: [fn(f64) -> Option<f64>; 4] = [
        Some,
        |_| Some(1.0),
        |_| None,
        |n| Some(f64::MAX * (n / 4.0 - 1.0)),
    ];
    for loss in losses {
        let trials = search(&sweep, 0, 16, |it| loss(it["n"].as_f64().unwrap()));
        let distinct = HashSet::<&Options>::from_iter(trials.iter().map(|(it, _)| it));
        assert_eq!(distinct.len(), 16);
        assert!(
            distinct
                .iter()
                .all(|it| matches!(it["n"].as_u64(), Some(1..=8)))
        );
    }
}

#[test]
fn a_long_search_in_a_narrow_range_keeps_within_it() {
    let sweep = json!({"x": interval(0.9999, 0.99999, false, false)});
    let trials = search(&sweep, 0, 72, |it| it["x"].as_f64());
    let values = Vec::from_iter(trials.iter().filter_map(|(_, x)| *x));
    assert!(values.iter().all(|x| (0.9999..=0.99999).contains(x)));
    assert_eq!(
        HashSet::<u64>::from_iter(values.iter().map(|x| x.to_bits())).len(),
        72
    );
}
