//! Real LightGBM, on the frames that pandas reads from a user's own files.

use std::process::Command;

use crate::support::{Process, World, python};

fn run_script(world: &World, verb: &str, prints: &str) {
    let script = world.write("frames.py", include_str!("frames.py"));
    Process::spawn(
        Command::new(python())
            .arg(script)
            .arg(verb)
            .current_dir(world.path("")),
    )
    .wait()
    .ok()
    .prints(prints);
}

#[test]
fn exported_trees_take_codes_as_numbers_or_as_text_and_floats_at_full_width() {
    let world = World::new();
    let _postgres = world.postgres();
    run_script(&world, "write", "");
    let pipeline = "
steps:
  raw: {uses: read, with: {path: train.parquet, label: y}}
  train: {uses: gbdt, in: raw, with: {num_iterations: 40, min_data_per_group: 10}}
";
    world.run(pipeline, &[]);
    for file in ["model.txt", "model.millrace"] {
        world.millrace(&["export", "last/train", "--to", file]).ok();
    }
    world
        .millrace(&[
            "model",
            "score",
            "model.millrace",
            "new.csv",
            "--to",
            "scores.csv",
        ])
        .ok();
    run_script(&world, "compare", "the frames agree");
}

#[test]
fn options_for_unbalanced_classes_give_lightgbms_own_model() {
    let world = World::new();
    let _postgres = world.postgres();
    run_script(&world, "write", "");
    let pipeline = "
steps:
  raw: {uses: read, with: {path: rare.csv, label: y, weight: w}}
  unbalance: {uses: gbdt, in: raw, with: {objective: binary, num_iterations: 5, is_unbalance: true}}
  scaled: {uses: gbdt, in: raw, with: {objective: binary, num_iterations: 5, scale_pos_weight: 4}}
";
    world.run(pipeline, &[]);
    for step in ["unbalance", "scaled"] {
        world
            .millrace(&["export", &format!("last/{step}"), "--to", "model.millrace"])
            .ok();
        world
            .millrace(&[
                "model",
                "score",
                "model.millrace",
                "rare.csv",
                "--to",
                &format!("{step}.csv"),
            ])
            .ok();
    }
    run_script(&world, "unbalanced", "the classes weigh the same");
}
