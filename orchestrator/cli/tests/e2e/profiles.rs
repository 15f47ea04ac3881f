use std::fs;

use crate::support::{World, customers, wait_for};

fn with_unruly_task() -> World {
    let world = World::new();
    fs::copy(
        millrace_fixtures::guest("unruly_task"),
        world.path("task.wasm"),
    )
    .unwrap();
    world
}

/// The microseconds in the stacks that have all of `frames`.
fn time_in(folded: &str, frames: &[&str]) -> u64 {
    let lines = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
    lines
        .filter(|(stack, _)| frames.iter().all(|frame| stack.contains(frame)))
        .map(|(_, time)| time.parse::<u64>().unwrap())
        .sum()
}

#[test]
fn a_profile_has_a_plugins_work_and_sleep_beneath_the_hosts_frames() {
    let world = with_unruly_task();
    let pipeline = "steps:
      first: {uses: exec, with: {command: [sleep, '0.1']}}
      mixed: {uses: ./task.wasm, after: [first], with: {mode: profile}}";
    world.run(pipeline, &[]);
    world
        .millrace(&["profile", "last/mixed", "--to", "step.folded"])
        .ok();

    let folded = world.read("step.folded");
    let under_host = |frames: &[&str]| {
        time_in(
            &folded,
            &[
                &["mixed;", "millrace_builtins::plugin", "[plugin];"],
                frames,
            ]
            .concat(),
        )
    };
    let nap = under_host(&["unruly_task::nap", "[sleeping]"]);
    let long = under_host(&["unruly_task::long_work"]);
    let short = under_host(&["unruly_task::short_work"]);
    assert!(nap > long && long > short && short > 0, "{folded}");
    assert_eq!(time_in(&folded, &["first;"]), 0);

    world
        .millrace(&["profile", "last", "--to", "run.folded"])
        .ok();
    assert!(time_in(&world.read("run.folded"), &["first;[command]"]) >= 100_000);
    world.millrace(&["profile", "last", "--to", "run.svg"]).ok();
    assert!(
        world
            .read("run.svg")
            .contains("<title>unruly_task::long_work (")
    );
    world
        .millrace(&["profile", "last/mixd", "--to", "run.svg"])
        .exits(2)
        .says("did you mean `mixed`?");
    world
        .millrace(&["profile", "last", "--to", "run.png"])
        .exits(2)
        .says(".svg or .folded");

    world
        .millrace(&["status", "last"])
        .ok()
        .prints("critical path: first ");
    world
        .millrace(&["status", "last", "--attempts"])
        .ok()
        .prints("PEAK MEMORY");
}

#[test]
fn a_profile_of_training_names_the_histogram_kernel() {
    let world = World::new();
    world.write("data.csv", customers(30_000));
    let pipeline = "steps:
      raw: {uses: read, with: {path: data.csv, label: churned}}
      train: {uses: gbdt, in: raw, with: {objective: binary, num_iterations: 300}}";
    world.run(pipeline, &[]);
    world
        .millrace(&["profile", "last/train", "--to", "train.folded"])
        .ok();
    let folded = world.read("train.folded");
    assert!(
        time_in(&folded, &["millrace_learn::gbdt", "histogram"]) > 0,
        "{folded}"
    );
}

#[test]
fn running_steps_tell_another_server_where_they_are_and_go_on() {
    let world = with_unruly_task();
    world.write(
        "pipeline.yaml",
        "steps:
          stuck: {uses: ./task.wasm, sweep: {mode: [spin, sleep]}}
          command: {uses: exec, with: {command: [sh, -c, 'sleep 600; true']}}
          later: {uses: noop, after: [command]}",
    );
    let server = world.server(&["--allow-exec", "--cpu", "3"]);
    let client = World::client_of(&server);
    client
        .millrace(&["submit", world.path("pipeline.yaml").to_str().unwrap()])
        .ok();

    // A command without MILLRACE_SERVER has a server of its own, on the same database.
    let dump = |step: &str, words: &[&str]| {
        let look = || Some(world.millrace(&["stack", "last", step]).stdout);
        wait_for("a dump", || {
            look().filter(|dump| words.iter().all(|word| dump.contains(word)))
        })
    };
    let stuck = dump(
        "stuck",
        &["unruly_task::spin_for_ever", "unruly_task::sleep_for_ever"],
    );
    assert!(
        stuck.contains("task 1, attempt 1") && stuck.contains("[sleeping]"),
        "{stuck}"
    );
    let tree = dump("command", &["): sleep 600\n"]);
    assert!(
        tree.contains("\n    ") && tree.contains("(sleeping"),
        "{tree}"
    );
    client
        .millrace(&["stack", "last", "later"])
        .exits(1)
        .says("step `later` is not running");

    assert_eq!(client.status("last").state("stuck"), "running");
    client.millrace(&["cancel", "last"]).ok();
}

#[test]
fn a_command_that_times_out_shows_its_processes() {
    let pipeline = "steps: {slow: {uses: exec, with: {command: [sleep, '600']}, timeout: 2s}}";
    World::new()
        .try_run(pipeline, &[])
        .exits(1)
        .says("timed out")
        .says("): sleep 600");
}
