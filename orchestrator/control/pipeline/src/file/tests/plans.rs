use std::time::Duration;

use millrace_contract::{Powers, StepKind};
use serde_json::{Value, json};

use super::{Steps, compile_with, plan};
use crate::{
    cron::{Catchup, Overlap, Schedule},
    file::{Severity, diagnostic::Report, json_schema, yaml},
    plan::{Action, AxisValues, CacheMode, EdgeKind, Step},
    server_steps::ServerStep,
};

const RELEASE: &str = r#"
name: release
params: {leaves: 31, hook: "https://example.org/done"}
schedule: {cron: "0 3 * * *", timezone: Europe/Paris, overlap: queue}
webhook: $hook
defaults: {retries: {count: 2, delay: 10m}, timeout: 1h30m, resources: {cpu: 2}}
steps:
  publish: {uses: register, in: gate, with: {name: churn}}
  raw: {uses: read, with: {path: a.csv}, timeout: none, retries: 5, resources: {memory: 4GiB, gpu: 1}}
  split: {uses: split, in: raw, with: {every: 5}}
  rates: {uses: noop, with: {rates: [0.1]}}
  train: {uses: gbdt, in: split, with: {num_leaves: $leaves}, sweep: {learning_rate: {from: rates}}, max_parallel: 2}
  best: {uses: pick_best, in: train, with: {maximize: auc}}
  report: {uses: evaluate, in: {model: best, data: split}}
  gate: {uses: gate, in: report, if: steps.rates.state == 'succeeded', with: {baseline: churn@production}}
"#;

fn edges(step: &Step) -> Vec<(&str, usize, EdgeKind)> {
    step.inputs
        .iter()
        .map(|edge| (&*edge.port, edge.from, edge.kind))
        .collect()
}

#[test]
fn steps_follow_what_they_need_and_otherwise_the_file() {
    let steps = plan(RELEASE).steps;
    let names: Vec<_> = steps.iter().map(|step| &*step.name).collect();
    let expected =
        "raw split rates train best report gate.baseline gate.baseline-report gate publish";
    assert_eq!(names.join(" "), expected);
    assert_eq!(steps[3].sweep[0].values, AxisValues::From(2));
    assert_eq!(edges(&steps[4]), [("candidates", 3, EdgeKind::Gather)]);
    assert_eq!(steps[8].condition.as_ref().unwrap().steps, [2]);
}

#[test]
fn a_baseline_is_evaluated_on_the_candidates_rows() {
    let steps = plan(RELEASE).steps;
    assert_eq!(steps[6].action, Action::Server(ServerStep::LOAD_BASELINE));
    assert_eq!(json!(steps[6].options), json!({"ref": "churn@production"}));
    assert_eq!(
        edges(&steps[7]),
        [
            ("model", 6, EdgeKind::Each),
            ("data", 1, EdgeKind::Each),
            ("candidate", 5, EdgeKind::Each)
        ]
    );
    assert_eq!(
        edges(&steps[8]),
        [
            ("model", 5, EdgeKind::Each),
            ("baseline", 7, EdgeKind::IfAny)
        ]
    );
}

#[test]
fn a_step_overrides_only_the_defaults_that_it_names() {
    let compiled = compile_with(RELEASE, json!({})).unwrap();
    let [raw, split, ..] = &compiled.plan.steps[..] else {
        panic!("too few steps")
    };
    assert_eq!(
        (raw.timeout, split.timeout),
        (None, Some(Duration::from_secs(5400)))
    );
    assert_eq!((raw.retries.count, split.retries.count), (5, 2));
    assert_eq!(
        (raw.retries.delay.as_secs(), raw.retries.max_delay.as_secs()),
        (600, 600)
    );
    assert_eq!(
        json!(raw.resources),
        json!({"cpu": 2, "memory": 4u64 << 30, "other": {"gpu": 1}})
    );
    assert_eq!(
        compiled.plan.webhook.unwrap().url,
        "https://example.org/done"
    );
    let timezone = "Europe/Paris".to_owned();
    let schedule = Schedule {
        timezone,
        overlap: Overlap::Queue,
        catchup: Catchup::Latest,
        ..Schedule::new("0 3 * * *")
    };
    assert_eq!(compiled.schedule, Some(schedule));
}

#[test]
fn catching_up_with_all_ticks_queues_them() {
    let with = |keys: &str| compile_with(&RELEASE.replace("overlap: queue", keys), json!({}));
    assert_eq!(
        with("catchup: all").unwrap().schedule.unwrap().overlap,
        Overlap::Queue
    );
    assert!(
        with("catchup: all, overlap: skip").unwrap_err()[0]
            .message
            .contains("would drop")
    );
}

#[test]
fn what_reaches_outside_is_cached_only_on_request() {
    for (step, cache, stalls) in [
        ("uses: noop", CacheMode::ByInputs, true),
        (
            "uses: noop, cache: false, stall_timeout: none",
            CacheMode::Off,
            false,
        ),
        (
            "uses: read, with: {path: a}",
            CacheMode::ByInputsAndFiles,
            true,
        ),
        ("uses: exec, with: {command: [a]}", CacheMode::Off, false),
        (
            "uses: exec, with: {command: [a]}, cache: true, stall_timeout: 1m",
            CacheMode::ByInputsAndFiles,
            true,
        ),
        (
            "uses: ./mine.wasm, allow: {secrets: [KEY]}",
            CacheMode::Off,
            true,
        ),
        (
            "uses: ./mine.wasm, allow: {http: [example.org]}, cache: true",
            CacheMode::ByInputs,
            true,
        ),
    ] {
        let built = &plan(&format!("steps: {{a: {{{step}}}}}")).steps[0];
        assert_eq!(
            (built.work().unwrap().cache, built.stall_timeout.is_some()),
            (cache, stalls),
            "{step}"
        );
    }
}

#[test]
fn a_likely_slip_in_a_resources_name_warns() {
    let warnings = compile_with(
        "steps: {a: {uses: noop, resources: {cpus: 2, gpu: 1}}}",
        json!({}),
    )
    .unwrap()
    .warnings;
    let found: Vec<_> = warnings
        .iter()
        .map(|warning| (warning.severity, warning.help.as_deref()))
        .collect();
    assert_eq!(found, [(Severity::Warning, Some("did you mean `cpu`?"))]);
}

#[test]
fn the_editors_schema_takes_a_good_file_and_refuses_slips() {
    let validator = jsonschema::validator_for(&json_schema(&Steps::new())).unwrap();
    let parsed = |source: &str| -> Value {
        yaml::parse(source, &mut Report::default())
            .unwrap()
            .to_json()
    };
    validator.validate(&parsed(RELEASE)).unwrap();
    validator
        .validate(&parsed(
            &RELEASE.replace("baseline:", "max_drop: {auc: $drop}, baseline:"),
        ))
        .unwrap();
    for (right, wrong) in [
        ("num_leaves:", "num_leafs:"),
        ("every: 5", "every: five"),
        ("uses: gbdt", "uses: gbtd"),
    ] {
        assert!(
            !validator.is_valid(&parsed(&RELEASE.replace(right, wrong))),
            "{wrong}"
        );
    }
}

#[test]
fn a_stored_plan_names_the_servers_steps_and_marks_its_commands() {
    let plan = plan(&format!(
        "{RELEASE}  run: {{uses: exec, with: {{command: [ls]}}}}"
    ));
    let stored = json!(plan);
    assert_eq!(
        stored["steps"][6]["action"],
        json!({"server": "load_baseline"})
    );
    assert_eq!(stored["steps"][8]["action"], json!({"server": "gate"}));
    assert_eq!(
        stored["steps"][10]["action"]["worker"]["runs_command"],
        true
    );
    assert_eq!(plan, serde_json::from_value(stored).unwrap());
}

#[test]
fn a_plugins_description_cannot_claim_powers() {
    let mut described = json!(Steps::new().0["exec"]);
    described["powers"] = json!({"runs_command": true, "splits": true});
    let kind: StepKind = serde_json::from_value(described).unwrap();
    assert_eq!(kind.powers, Powers::default());
}
