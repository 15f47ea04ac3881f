//! The examples, as their READMEs run them.

use std::fs;

use crate::support::{World, path_with_tools, repository, wait_until};

fn pipeline(example: &str) -> String {
    repository()
        .join("examples")
        .join(example)
        .join("pipeline.yaml")
        .display()
        .to_string()
}

/// `files` runs flights and python, `sql` runs nycflights, and `scripts/test-wheel` the notebook.
#[test]
fn no_example_is_without_a_test() {
    let entries = fs::read_dir(repository().join("examples")).unwrap();
    let mut examples: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
    examples.sort();
    assert_eq!(
        examples,
        [
            "flights",
            "nightly",
            "notebook",
            "nycflights",
            "plugins",
            "python",
            "pytorch",
            "release"
        ]
    );
}

/// PyTorch is too large to install for the tests, so its script is not run.
#[test]
fn the_pytorch_pipeline_is_valid() {
    World::bare()
        .millrace(&["check", &pipeline("pytorch")])
        .ok();
}

#[test]
fn release_publishes_a_model_that_nightly_scores_with() {
    let world = World::new();
    let _postgres = world.postgres();
    let release = pipeline("release");
    let nightly = pipeline("nightly");
    let published = world.millrace(&["run", &release, "--json"]).ok().run();
    assert!(published.metric("report", "auc") > 0.85);
    world
        .millrace(&["run", &release, "-p", "rounds=2"])
        .exits(3)
        .says("worse than");

    let scored = world
        .millrace(&["run", &nightly, "-p", "out=scores", "--json"])
        .ok()
        .run();
    assert_eq!(
        scored.step("model")["digest"],
        published.step("publish")["digest"]
    );
    assert_eq!(fs::read_dir(world.path("scores")).unwrap().count(), 1);

    world.write(
        "data/today.csv.gz",
        fs::read(repository().join("examples/flights/flights.csv.gz")).unwrap(),
    );
    let applied = world
        .millrace(&["apply", &nightly, "-p", "data=today.csv.gz"])
        .ok();
    assert_eq!(applied.stdout.matches(" 03:00 E").count(), 5, "{applied}");
    let _server = world.server(&["--data-root", "data"]);
    let backfilled = world
        .millrace(&[
            "backfill",
            "flights-nightly",
            "--from",
            "2026-01-01",
            "--to",
            "2026-01-02",
        ])
        .ok();
    assert_eq!(backfilled.stdout.lines().count(), 2);
    for night in ["2026-01-01T08:00:00Z", "2026-01-02T08:00:00Z"] {
        wait_until("a night's scores", || {
            world.path(&format!("data/scores/{night}.parquet")).exists()
        });
    }
    world
        .millrace(&["schedule", "pause", "flights-nightly"])
        .ok();
    world.millrace(&["schedule", "list"]).ok().prints("paused");
    let started = world
        .millrace(&["schedule", "start", "flights-nightly", "-p", "out=extra"])
        .ok();
    wait_until("the run to succeed", || {
        world.status(started.stdout.trim()).json["state"] == "succeeded"
    });
    assert!(world.path("data/extra").is_dir());
}

#[test]
fn encoders_in_rust_and_python_build_and_train_a_model() {
    let world = World::new()
        .with_env("PATH", path_with_tools())
        .with_env("CARGO_TARGET_DIR", millrace_fixtures::target_folder());
    // The plugins are built into a copy, to leave the checkout as it is.
    let examples = repository().join("examples");
    for file in ["plugins/pipeline.yaml", "flights/flights.csv.gz"] {
        world.write(file, fs::read(examples.join(file)).unwrap());
    }
    for (folder, name) in [
        ("plugins/rust", "frequency"),
        ("plugins/python", "evidence"),
    ] {
        fs::create_dir(world.path(folder)).unwrap();
        let source = examples.join(folder);
        let wasm = format!("{folder}/{name}.wasm");
        world
            .millrace(&["plugin", "build", source.to_str().unwrap(), "--to", &wasm])
            .ok();
    }
    let ran = world
        .millrace(&["run", "plugins/pipeline.yaml", "--json"])
        .ok()
        .run();
    assert!(ran.metric("report", "auc") > 0.85);
}
