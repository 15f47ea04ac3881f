use std::fs::{self, File};

use millrace_artifacts::Folder;

use crate::{
    local_runs::{TRAIN, with_customers},
    support::{Ran, World},
};

const EVERY_STEP: [&str; 6] = ["encoded", "filled", "raw", "report", "split", "train"];

fn store(world: &World) -> Folder {
    Folder::open(&world.home().join("store")).unwrap()
}

fn model(run: &Ran) -> &str {
    run.step("train")["digest"].as_str().unwrap()
}

#[test]
fn only_what_a_change_reaches_runs_again() {
    let world = with_customers();
    let first = world.run(TRAIN, &[]);
    assert_eq!(first.computed(), EVERY_STEP);

    let second = world.run(TRAIN, &[]);
    assert_eq!(second.computed(), [""; 0]);
    assert_eq!(
        second.step("report")["metrics"],
        first.step("report")["metrics"]
    );
    assert_eq!(
        world.run(TRAIN, &["-p", "num_leaves=3"]).computed(),
        ["report", "train"]
    );

    let forced = world.run(TRAIN, &["--no-cache", "--threads", "3"]);
    assert_eq!(
        (forced.computed(), model(&forced)),
        (EVERY_STEP.to_vec(), model(&first))
    );
}

#[test]
fn names_paths_and_resources_are_not_in_the_key() {
    let world = with_customers();
    world.run(TRAIN, &[]);
    fs::rename(world.path("customers.csv"), world.path("moved.csv")).unwrap();
    let renamed = TRAIN.replace("filled", "imputed").replace(
        "name: churn",
        "name: other\ndefaults: {resources: {cpu: 1}, retries: 2}",
    );
    assert_eq!(
        world
            .run(&renamed, &["-p", "data=moved.csv", "--threads", "1"])
            .computed(),
        [""; 0]
    );
}

#[test]
fn one_changed_byte_is_seen_though_size_and_time_are_the_same() {
    let world = with_customers();
    world.run(TRAIN, &[]);
    let modified = fs::metadata(world.path("customers.csv"))
        .unwrap()
        .modified()
        .unwrap();
    let path = world.write(
        "customers.csv",
        world.read("customers.csv").replacen("Oslo", "Osla", 1),
    );
    File::options()
        .write(true)
        .open(path)
        .unwrap()
        .set_modified(modified)
        .unwrap();
    let again = world.run(TRAIN, &[]);
    assert!(
        again.computed().contains(&"raw") && again.computed().contains(&"report"),
        "{:?}",
        again.computed()
    );
}

#[test]
fn a_deleted_object_is_computed_again() {
    let world = with_customers();
    let first = world.run(TRAIN, &[]);
    store(&world)
        .remove(model(&first).parse().unwrap())
        .unwrap();
    let second = world.run(TRAIN, &[]);
    assert_eq!(
        (second.computed(), model(&second)),
        (vec!["train"], model(&first))
    );
}

#[test]
fn a_corrupt_object_is_computed_again_and_never_served() {
    let clean = with_customers().run(TRAIN, &["-p", "num_leaves=3"]);
    let world = with_customers();
    let first = world.run(TRAIN, &[]);
    let store = store(&world);
    let corrupt = |digest| {
        let bytes: Vec<u8> = fs::read(store.path(digest))
            .unwrap()
            .iter()
            .map(|byte| byte ^ 1)
            .collect();
        fs::remove_file(store.path(digest)).unwrap();
        fs::write(store.path(digest), bytes).unwrap();
    };

    corrupt(
        first.step("encoded")["digest"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap(),
    );
    let second = world.run(TRAIN, &["-p", "num_leaves=3"]);
    assert_eq!(
        (second.computed(), model(&second)),
        (vec!["encoded", "report", "train"], model(&clean))
    );

    corrupt(model(&first).parse().unwrap());
    world
        .millrace(&[
            "export",
            &format!("{}/train", first.id()),
            "--to",
            "m.millrace",
        ])
        .exits(1)
        .says("run the pipeline again");
    assert!(!world.path("m.millrace").exists());
    assert_eq!(world.run(TRAIN, &[]).computed(), ["train"]);
    world
        .millrace(&["export", "last/train", "--to", "m.millrace"])
        .ok();
}

#[test]
fn plan_says_what_would_run_and_why() {
    let world = with_customers();
    world.run(TRAIN, &[]);
    world
        .millrace(&["plan", "pipeline.yaml"])
        .ok()
        .prints("0 of 6 steps would run");

    let plan = world
        .millrace(&["plan", "pipeline.yaml", "-p", "num_leaves=3", "--json"])
        .ok()
        .json();
    let actions: Vec<_> = plan["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["action"].as_str().unwrap())
        .collect();
    assert_eq!(
        actions,
        ["cached", "cached", "cached", "cached", "run", "run"]
    );
    assert!(
        plan["steps"][4]["reason"]
            .as_str()
            .unwrap()
            .contains("num_leaves"),
        "{plan:#}"
    );
    assert_eq!(
        world
            .millrace(&["runs", "--json"])
            .ok()
            .json()
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn retry_from_a_step_reruns_it_with_new_parameters_even_after_success() {
    let world = with_customers();
    let first = world.run(TRAIN, &[]);
    fs::remove_file(world.path("customers.csv")).unwrap();
    let second = world
        .millrace(&[
            "retry",
            "last",
            "--from",
            "train",
            "-p",
            "num_leaves=3",
            "--json",
        ])
        .ok()
        .run();
    assert_eq!(second.computed(), ["report", "train"]);
    assert_eq!(second.json["retry_of"], first.id());
    assert_ne!(model(&second), model(&first));
    world
        .millrace(&["retry", "last", "--from", "trian"])
        .exits(2)
        .says("`train`");
}

#[test]
fn a_retry_reads_again_a_file_that_it_is_given_again() {
    let pipeline = "
params: {data: none.csv}
steps:
  raw: {uses: read, with: {path: $data}}
  out: {uses: write, in: raw, with: {path: out.csv}}";
    let local = World::new();
    let server = local.server(&[]);
    for (world, launch) in [
        (&local, &["run"][..]),
        (&World::client_of(&server), &["submit", "--wait"]),
    ] {
        world.write("copy.yaml", pipeline);
        world.write("in.csv", "x\n1\n");
        world
            .millrace(&[launch, &["copy.yaml", "-p", "data=in.csv"]].concat())
            .ok();
        world.write("in.csv", "x\n2\n");
        fs::remove_file(world.path("out.csv")).unwrap();
        world
            .millrace(&["retry", "last", "--wait", "-p", "data=in.csv"])
            .ok();
        assert_eq!(world.read("out.csv"), "x\n2\n", "{launch:?}");
    }
}
