//! `millrace run`, as a person at a terminal meets it.

use serde_json::json;

use crate::support::{MILLRACE, Process, World, customers, is_alive, wait_for, wait_until};

pub(crate) const TRAIN: &str = "
name: churn
params: {data: customers.csv, num_leaves: 7}
steps:
  raw: {uses: read, with: {path: $data, label: churned, id: [id]}}
  split: {uses: split, in: raw, with: {every: 5}}
  filled: {uses: impute, in: split, with: {columns: [age]}}
  encoded: {uses: target_encode, in: filled, with: {columns: [city]}}
  train: {uses: gbdt, in: encoded, with: {objective: binary, num_iterations: 20, num_leaves: $num_leaves}}
  report: {uses: evaluate, in: {model: train, data: split}}
";

/// `slow` writes its process id to `started`, and goes on until there is a file `go`.
const HELD: &str = "
name: held
steps:
  first: {uses: noop, with: {x: 1}}
  slow:
    uses: exec
    after: [first]
    with: {command: [sh, -c, 'echo $$ > pid; mv pid started; until test -e go; do sleep 0.02; done']}
  last: {uses: noop, after: [slow], with: {x: 2}}
";

pub(crate) fn with_customers() -> World {
    let world = World::new();
    world.write("customers.csv", customers(1000));
    world
}

fn start_held(world: &World) -> (Process, u32) {
    world.write("held.yaml", HELD);
    let command = world.spawn(&["run", "held.yaml", "--json"]);
    let read = || {
        std::fs::read_to_string(world.path("started"))
            .ok()?
            .trim()
            .parse()
            .ok()
    };
    (command, wait_for("the slow step to start", read))
}

#[test]
fn a_table_becomes_a_model_with_a_summary_of_its_metrics() {
    let world = with_customers();
    world.write("churn.yaml", TRAIN);
    let done = world
        .millrace(&["run", "churn.yaml"])
        .ok()
        .prints("churn succeeded in")
        .says("succeeded  train");
    assert!(
        !done.stdout.contains('\x1b') && !done.stderr.contains('\x1b'),
        "{done}"
    );

    let run = world.status("last");
    let auc = run.metric("report", "auc");
    assert!((0.9..1.0).contains(&auc), "{auc}");
    done.prints(&format!("auc {auc:.4}"));
    for key in [
        "state", "cached", "attempts", "seconds", "metrics", "digest", "reason", "error",
    ] {
        assert!(run.step("report").get(key).is_some(), "{key}");
    }
    world
        .millrace(&["runs"])
        .ok()
        .prints(&run.id()[..8])
        .prints("churn");
    assert_eq!(world.status(&run.id()[..6]).id(), run.id());
}

#[test]
fn a_terminal_gets_a_live_panel() {
    let world = World::new();
    world.write("held.yaml", HELD);
    let mut script = world.program("script");
    script.args([
        "-qefc",
        "stty cols 100 rows 30; \"$MILLRACE\" run held.yaml",
        "/dev/null",
    ]);
    let mut terminal = Process::spawn(script.env("MILLRACE", MILLRACE).env("TERM", "xterm"));
    wait_until("the panel", || terminal.stdout().contains("1 of 3 steps"));
    world.write("go", "");
    terminal
        .wait()
        .ok()
        .prints("\x1b[2K")
        .prints("3 steps cached");
}

#[test]
fn a_failed_step_shows_its_cause_and_last_log_lines() {
    let pipeline = "
steps:
  broken: {uses: exec, with: {command: [sh, -c, 'echo loading; echo no such table >&2; exit 7']}}
  later: {uses: noop, after: [broken]}";
    let world = World::new();
    let done = world.try_run(pipeline, &["--quiet"]).exits(1);
    let run = done
        .says("step `broken`")
        .says("exit status 7")
        .says("| no such table")
        .run();
    assert_eq!(
        (&run.json["state"], run.state("broken")),
        (&json!("failed"), "failed")
    );
    assert_eq!(run.step("later")["attempts"], 0);
    world
        .millrace(&["logs", "last", "broken"])
        .ok()
        .prints("broken | loading");
}

#[test]
fn an_invalid_file_runs_nothing_and_shows_every_problem() {
    let world = with_customers();
    let pipeline = TRAIN
        .replace("[city]", "[citty]")
        .replace("objective", "objektive")
        .replace("model: train", "model: trian");
    for done in [
        world.try_run(&pipeline, &[]),
        world.millrace(&["check", "pipeline.yaml"]),
    ] {
        let done = done
            .exits(2)
            .says("pipeline.yaml:8:")
            .says("did you mean `city`?");
        done.says("did you mean `objective`?")
            .says("did you mean `train`?");
    }
    assert_eq!(world.millrace(&["runs", "--json"]).ok().json(), json!([]));
}

#[test]
fn ctrl_c_cancels_the_run_and_stops_its_processes() {
    let world = World::new();
    let (mut command, step) = start_held(&world);
    command.press_ctrl_c();
    let run = command.wait().exits(130).run();
    assert_eq!(
        (&run.json["state"], run.state("slow")),
        (&json!("cancelled"), "cancelled")
    );
    assert!(!is_alive(step));
}

#[test]
fn cancel_reaches_a_run_that_another_command_owns() {
    let world = World::new();
    let (mut command, step) = start_held(&world);
    world
        .millrace(&["cancel", "last"])
        .ok()
        .prints("is cancelled");
    assert!(!is_alive(step));
    command.wait().exits(130);
}

#[test]
fn after_kill_9_the_run_is_failed_and_its_finished_steps_are_reused() {
    let world = World::new();
    let (mut command, step) = start_held(&world);
    command.kill();
    wait_until("the step to die with its owner", || !is_alive(step));
    let abandoned = world.status("last");
    assert_eq!(abandoned.json["state"], "failed");

    world.write("go", "");
    assert_eq!(world.run(HELD, &[]).computed(), ["last", "slow"]);
    let adopted = world
        .millrace(&["retry", abandoned.id(), "--json"])
        .ok()
        .run();
    assert_eq!(
        (adopted.id(), &adopted.step("first")["attempts"]),
        (abandoned.id(), &json!(1))
    );
}

#[test]
fn two_commands_at_once_both_work_each_with_its_own_executor() {
    let world = with_customers();
    let (mut held, _) = start_held(&world);
    world.run(TRAIN, &[]);
    assert!(!held.has_ended());
    world.write("go", "");
    held.wait().ok();
}

#[test]
fn independent_steps_run_in_parallel() {
    let meet = |own, other| {
        format!(
            "{{uses: exec, with: {{command: [sh, -c, 'touch {own}; until test -e {other}; do sleep 0.02; done']}}}}"
        )
    };
    World::new().run(
        &format!("steps: {{a: {}, b: {}}}", meet("a", "b"), meet("b", "a")),
        &["--cpu", "2"],
    );
}

#[test]
fn paths_start_at_the_file_unless_given_with_p() {
    let world = World::new();
    world.write("project/in.csv", "x\n1\n");
    world.write("in.csv", "x\n2\n");
    let pipeline = "
params: {data: in.csv, out: out.csv}
steps: {raw: {uses: read, with: {path: $data}}, out: {uses: write, in: raw, with: {path: $out}}}";
    world.write("project/copy.yaml", pipeline);
    world.millrace(&["run", "project/copy.yaml"]).ok();
    world
        .millrace(&[
            "run",
            "project/copy.yaml",
            "-p",
            "data=in.csv",
            "-p",
            "out=out.csv",
        ])
        .ok();
    assert_eq!(
        (&*world.read("project/out.csv"), &*world.read("out.csv")),
        ("x\n1\n", "x\n2\n")
    );
}

#[test]
fn awkward_values_reach_a_step_unchanged_by_every_road() {
    let texts = ["10:30", "no", "0123", "1e-3", "1472953", "9007199254740993"];
    let values = json!([
        "10:30",
        "no",
        "0123",
        0.001,
        1_472_953,
        9_007_199_254_740_993_u64
    ]);
    let pipeline = format!(
        "
params: {{p0: null, p1: null, p2: null, p3: null, p4: null, p5: null}}
steps:
  plain: {{uses: noop, with: {{file: [{0}], given: [$p0, $p1, $p2, $p3, $p4, $p5]}}}}
  swept: {{uses: noop, sweep: {{x: [{0}]}}}}",
        texts.join(", ")
    );
    let params: Vec<_> = texts
        .iter()
        .enumerate()
        .map(|(index, text)| format!("--param=p{index}={text}"))
        .collect();
    let params: Vec<_> = params.iter().map(String::as_str).collect();
    let check = |world: &World| {
        assert_eq!(
            world.output("last/plain"),
            json!({"file": values, "given": values})
        );
        let swept: Vec<_> = world
            .output("last/swept")
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["x"].clone())
            .collect();
        assert_eq!(json!(swept), values);
    };
    let world = World::new();
    world.run(&pipeline, &params);
    check(&world);

    let server = world.server(&[]);
    let client = World::client_of(&server);
    client.write("pipeline.yaml", &pipeline);
    client
        .millrace(
            &[
                &["submit", "pipeline.yaml", "--wait", "--no-cache"],
                &params[..],
            ]
            .concat(),
        )
        .ok();
    check(&client);
}

#[test]
fn a_steps_text_cannot_steer_the_terminal() {
    let world = World::new();
    world.write("pipeline.yaml", r#"steps: {a: {uses: exec, with: {command: [sh, -c, 'printf "\033]0;title\007 \302\233 2J\n"; exit 1']}}}"#);
    let commands: [&[&str]; 5] = [
        &["run", "pipeline.yaml"],
        &["status", "last"],
        &["status", "last", "--json"],
        &["logs", "last"],
        &["logs", "last", "--json"],
    ];
    for args in commands {
        let done = world.millrace(args);
        let all = format!("{}{}", done.stdout, done.stderr);
        assert!(
            all.contains("title") && !all.contains(['\x1b', '\x07', '\u{9b}']),
            "{done}"
        );
    }
}
