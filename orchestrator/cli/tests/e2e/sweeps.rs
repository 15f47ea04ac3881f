//! Sweeps, conditions, and the secrets that steps are granted.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Process, World};

/// Trials whose `score` is their swept value. The value `fail` fails.
fn trials(values: &str) -> String {
    let script = r#"test $X != fail && echo "{\"score\": $X}" > $MILLRACE_OUTPUT/metrics.json"#;
    let envs: Vec<_> = values
        .split(' ')
        .map(|value| format!("{{X: '{value}'}}"))
        .collect();
    format!(
        "trials: {{uses: exec, with: {{command: [sh, -c, '{script}']}}, sweep: {{env: [{}]}}}}",
        envs.join(", ")
    )
}

fn best_trial(world: &World) -> Value {
    world.output("last/best")["options"]["env"]["X"].clone()
}

#[test]
fn a_sweep_takes_its_values_from_a_step_and_later_steps_follow_each_task() {
    let world = World::new();
    let pipeline = "
steps:
  list: {uses: noop, with: {x: [1, 2, 3]}}
  each: {uses: noop, sweep: {x: {from: list}, y: [a, b]}}
  next: {uses: noop, in: each}
  all: {uses: noop, in: {items: next}}";
    let run = world.run(pipeline, &[]);
    assert_eq!(
        [
            &run.step("each")["sweep"]["total"],
            &run.step("next")["sweep"]["succeeded"]
        ],
        [6, 6]
    );
    assert_eq!(run.step("all")["sweep"], Value::Null);
    assert_eq!(world.output("last/each")[3], json!({"x": 2, "y": "b"}));
    world
        .millrace(&["status", "last", "each"])
        .ok()
        .prints("x=3 y=a");
}

#[test]
fn an_empty_list_swept_twice_and_gathered_succeeds_with_an_empty_list() {
    let world = World::new();
    let pipeline = "
steps:
  list: {uses: noop, with: {x: []}}
  once: {uses: noop, sweep: {x: {from: list}}}
  twice: {uses: noop, in: once, sweep: {y: [1, 2]}}
  all: {uses: noop, in: {items: twice}}";
    let run = world.run(pipeline, &[]);
    assert_eq!(
        [run.state("once"), run.state("twice"), run.state("all")],
        ["succeeded"; 3]
    );
    assert_eq!(world.output("last/twice"), json!([]));
}

/// Running them all belongs to the benchmarks.
#[test]
fn a_sweep_of_over_ten_thousand_tasks_is_listed_in_pages_and_cancelled() {
    let world = World::new();
    let _postgres = world.postgres();
    let values = format!("{:?}", Vec::from_iter(0..101));
    world.write(
        "p.yaml",
        format!("steps: {{a: {{uses: noop, sweep: {{x: {values}, y: {values}}}}}}}"),
    );
    let id = world
        .millrace(&["submit", "p.yaml"])
        .ok()
        .says("waits in the local database")
        .stdout;
    let tasks = world
        .millrace(&["status", id.trim(), "a", "--json"])
        .ok()
        .json();
    assert_eq!(tasks[10_200]["options"], json!({"x": 100, "y": 100}));
    let cancelled = world.millrace(&["cancel", "last", "--json"]).ok().run();
    assert_eq!(cancelled.step("a")["sweep"]["cancelled"], 10_201);
}

#[test]
fn max_parallel_holds_a_sweep_back() {
    let alone = "mkdir held && sleep 0.05 && rmdir held";
    let step = format!(
        "{{uses: exec, with: {{command: [sh, -c, '{alone}']}}, max_parallel: 1, sweep: {{env: [{{}}, {{}}, {{}}, {{}}]}}}}"
    );
    let run = World::new().run(&format!("steps: {{a: {step}}}"), &["--cpu", "4"]);
    assert_eq!(run.step("a")["sweep"]["succeeded"], 4);
}

#[test]
fn a_step_after_both_branches_waits_for_the_chosen_one_and_runs_once() {
    let world = World::new();
    let pipeline = "
steps:
  choose: {uses: noop, with: {branch: a}}
  a: {uses: exec, if: steps.choose.output.branch == 'a', with: {command: [sh, -c, 'sleep 0.3; echo a >> order']}}
  b: {uses: exec, if: steps.choose.output.branch == 'b', with: {command: [sh, -c, 'echo b >> order']}}
  from_b: {uses: noop, in: b}
  join: {uses: exec, after: [a, b], with: {command: [sh, -c, 'echo join >> order']}}";
    let run = world.run(pipeline, &[]);
    assert_eq!(world.read("order"), "a\njoin\n");
    assert_eq!([run.state("b"), run.state("from_b")], ["skipped"; 2]);
    assert!(
        run.step("b")["reason"]
            .as_str()
            .unwrap()
            .contains("is false")
    );
}

#[test]
fn a_condition_can_answer_a_failure_without_hiding_it() {
    let pipeline = "
steps:
  work: {uses: exec, with: {command: [false]}}
  alert: {uses: noop, if: steps.work.state == 'failed'}";
    assert_eq!(
        World::new()
            .try_run(pipeline, &[])
            .exits(1)
            .run()
            .state("alert"),
        "succeeded"
    );
}

#[test]
fn a_retry_weighs_again_a_condition_that_the_failure_made_false() {
    let world = World::new();
    let pipeline = "
steps:
  work: {uses: exec, with: {command: [test, -e, mended]}}
  then: {uses: noop, if: steps.work.state == 'succeeded'}
  last: {uses: noop, in: then}";
    assert_eq!(
        world.try_run(pipeline, &[]).exits(1).run().state("last"),
        "skipped"
    );
    world.write("mended", "");
    assert_eq!(
        world
            .millrace(&["retry", "last", "--json"])
            .ok()
            .run()
            .state("last"),
        "succeeded"
    );
}

#[test]
fn a_sweep_does_not_take_a_list_that_is_meant_for_another_option() {
    let pipeline = "
steps:
  values: {uses: noop, with: {rounds: 50, seeds: [1, 2]}}
  swept: {uses: noop, sweep: {rounds: {from: values}}}";
    World::new()
        .try_run(pipeline, &[])
        .exits(1)
        .says("with a list under `rounds`");
}

#[test]
fn pick_best_chooses_among_the_trials_that_finished_and_says_so() {
    let world = World::new();
    let pipeline = format!(
        "steps:\n  {}\n  best: {{uses: pick_best, in: trials, with: {{maximize: score}}}}",
        trials("0.5 fail 0.7 0.6")
    );
    let run = world
        .try_run(&pipeline, &[])
        .says("1 of 4 trials failed")
        .run();
    assert_eq!(
        (
            run.state("best"),
            run.metric("best", "score"),
            best_trial(&world)
        ),
        ("succeeded", 0.7, json!("0.7"))
    );
    assert_eq!(
        world.output("last/best")["leaderboard"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn an_undefined_metric_never_wins_or_passes_a_gate() {
    let world = World::new();
    for goal in ["maximize", "minimize"] {
        let best = format!("best: {{uses: pick_best, in: trials, with: {{{goal}: score}}}}");
        world.run(
            &format!(
                "steps:\n  {}\n  {best}",
                trials("NaN 0.5 Infinity -Infinity")
            ),
            &[],
        );
        assert_eq!(best_trial(&world), "0.5");
    }
    assert_eq!(
        world
            .millrace(&["status", "last", "trials", "--json"])
            .ok()
            .json()[0]["metrics"],
        json!({"score": null})
    );

    let gate = "gate: {uses: gate, in: trials, with: {min: {score: 0}}}";
    world
        .try_run(&format!("steps:\n  {}\n  {gate}", trials("NaN")), &[])
        .exits(3)
        .says("score is undefined");
}

#[test]
fn a_step_too_large_for_the_executor_waits_with_its_shortfall_while_a_small_one_runs() {
    let world = World::new();
    let pipeline = "steps: {large: {uses: noop, resources: {memory: 32GiB}}, small: {uses: noop, with: {x: 1}}}";
    let shortfall = "needs 32.0 GiB of memory";
    // No other executor can ever take a local run, so there it fails at once.
    world
        .try_run(pipeline, &["--memory", "4GiB"])
        .exits(1)
        .says(shortfall);

    let _server = world.server(&["--memory", "4GiB"]);
    let mut command = world.spawn(&["submit", "pipeline.yaml", "--wait", "--no-cache", "--json"]);
    command.wait_for("succeeded  small");
    assert!(command.wait_for(shortfall).contains("has 4.0 GiB"));
    assert_eq!(world.status("last").state("large"), "queued");
    command.press_ctrl_c();
    command.wait().exits(130);
}

#[test]
fn a_secret_reaches_only_its_step_and_is_masked_and_never_stored() {
    const SECRET: &str = "hunter2-correct-horse";
    let world = World::new().with_env("MILLRACE_SECRET_KEY", SECRET);
    let pipeline = "
steps:
  granted: {uses: exec, allow: {secrets: [KEY]}, with: {command: [sh, -c, 'echo key is $KEY; printf $KEY > seen; exit 1']}}
  other: {uses: exec, with: {command: [sh, -c, 'env > environment']}}";
    let done = world.try_run(pipeline, &[]).exits(1).says("key is ");
    assert_eq!(world.read("seen"), SECRET);
    let logs = world.millrace(&["logs", "last"]).ok().prints("key is ");
    assert!(
        [
            &done.stdout,
            &done.stderr,
            &logs.stdout,
            &world.read("environment")
        ]
        .iter()
        .all(|text| !text.contains(SECRET))
    );

    let mut search = Command::new("grep");
    search.args(["-rlF", SECRET]).arg(world.home());
    assert_eq!(Process::spawn(&mut search).wait().stdout, "");

    world
        .try_run(&pipeline.replace("[KEY]", "[OTHER]"), &[])
        .exits(1)
        .says("MILLRACE_SECRET_OTHER");
}
