//! With LightGBM's options, `gbdt` gives LightGBM's own model and metrics.

use std::process::Command;

use serde_json::{Map, Value, json};

use crate::support::{Process, World, python};

fn run_script(world: &World, verb: &str, prints: &str) {
    let script = world.write("objectives.py", include_str!("objectives.py"));
    let mut command = Command::new(python());
    command.arg(script).arg(verb).current_dir(world.path(""));
    Process::spawn(&mut command).wait().ok().prints(prints);
}

/// Each step's label, and its options.
fn cases() -> Vec<(&'static str, Value)> {
    let mut cases = vec![
        ("grade", json!({"objective": "lambdarank"})),
        (
            "grade",
            json!({"objective": "lambdarank", "lambdarank_norm": false, "sigmoid": 2,
                "lambdarank_truncation_level": 5, "label_gain": [0, 1, 2, 5], "eval_at": 3}),
        ),
        (
            "claim",
            json!({"objective": "tweedie", "tweedie_variance_power": 1.3}),
        ),
        (
            "cost",
            json!({"objective": "gamma", "metric": ["gamma", "gamma_deviance"]}),
        ),
        ("cost", json!({"path_smooth": 200})),
    ];
    cases.extend((0..5).map(|seed| ("cost", json!({"extra_trees": true, "extra_seed": seed}))));
    for (_, options) in &mut cases {
        let is_random = options.get("extra_trees").is_some();
        options["num_iterations"] = if is_random { 30 } else { 4 }.into();
        options["num_leaves"] = 6.into();
    }
    cases
}

#[test]
fn rankers_amounts_and_smoothed_or_random_trees_agree_with_lightgbm() {
    let world = World::new();
    let _postgres = world.postgres();
    run_script(&world, "write", "");

    let cases = cases();
    let mut steps = Map::new();
    for (number, (label, options)) in cases.iter().enumerate() {
        let path = format!("{label}.csv");
        let read = json!({"path": path, "label": label, "group": "query", "weight": "weight"});
        steps.insert((*label).to_owned(), json!({"uses": "read", "with": read}));
        steps.insert(
            format!("train{number}"),
            json!({"uses": "gbdt", "in": label, "with": options}),
        );
    }
    let run = world.run(&json!({"steps": steps}).to_string(), &[]);

    let mut results = Vec::new();
    for (number, (label, options)) in cases.iter().enumerate() {
        let step = format!("train{number}");
        let file = format!("{step}.txt");
        let export = ["export", &format!("last/{step}"), "--to", &file];
        world.millrace(&export).ok();
        let metrics = &run.step(&step)["metrics"];
        results.push(json!({"label": label, "options": options, "file": file, "metrics": metrics}));
    }
    world.write("results.json", json!(results).to_string());
    run_script(&world, "compare", "5 models are the same, and 5 as good");
}
