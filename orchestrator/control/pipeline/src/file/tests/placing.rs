use expect_test::expect;
use serde_json::json;

use super::{Steps, check_problems, plan};
use crate::{
    file::{diagnostic::Report, json_schema, yaml},
    plan::{Placement, Workers},
};

const SPREAD: &str = r#"
params: {workers: 2}
defaults:
  workers: 4
  min_workers: 3
  priority: -5
  pool: warehouse
  image: example.org:5000/trainer@sha256:00ff
  placement: {require: {topology.kubernetes.io/zone: a}, tolerate: spot}
steps:
  raw: {uses: read, with: {path: a.csv}, pool: null, image: null, placement: null}
  wide: {uses: gbdt, in: raw, placement: {prefer: {cuda: 12.10, ssd: true}, tolerate: [a, b=c]}}
  narrow: {uses: gbdt, in: raw, workers: $workers, priority: 7, sweep: {num_leaves: [2, 3]}}
  best: {uses: pick_best, in: narrow, with: {maximize: auc}}
"#;

#[test]
fn defaults_reach_only_the_steps_that_can_use_them() {
    let steps = plan(SPREAD).steps;
    let [raw, wide, narrow, best] = &steps[..] else {
        panic!("four steps were expected")
    };
    let gang = |wanted, fewest| Some(Workers { wanted, fewest });
    assert_eq!(
        [raw, wide, narrow, best].map(|step| step.workers),
        [None, gang(4, 3), gang(2, 2), None]
    );
    assert_eq!(
        [raw, wide, narrow, best].map(|step| step.priority),
        [-5, -5, 7, 0]
    );
    assert_eq!(
        [raw, wide, best].map(|step| step.pool.as_deref()),
        [None, Some("warehouse"), None]
    );
    assert_eq!(
        [raw, wide, best].map(|step| step.image.is_some()),
        [false, true, false]
    );
    assert_eq!(
        [&raw.placement, &best.placement],
        [&Placement::default(); 2]
    );
    let expected = json!({
        "require": {"topology.kubernetes.io/zone": "a"},
        "prefer": {"cuda": "12.10", "ssd": "true"},
        "tolerate": ["a", "b=c"],
    });
    assert_eq!(json!(wide.placement), expected);
}

#[test]
fn the_editors_schema_knows_these_keys() {
    let validator = jsonschema::validator_for(&json_schema(&Steps::new())).unwrap();
    let parsed = |source: &str| {
        yaml::parse(source, &mut Report::default())
            .unwrap()
            .to_json()
    };
    validator.validate(&parsed(SPREAD)).unwrap();
    for (right, wrong) in [
        ("prefer:", "prefers:"),
        ("workers: 4", "workers: 0"),
        ("-5", "low"),
    ] {
        assert!(
            !validator.is_valid(&parsed(&SPREAD.replace(right, wrong))),
            "{wrong}"
        );
    }
}

#[test]
fn what_cannot_be_honoured_is_refused() {
    check_problems(
        r#"
        steps:
          raw: {uses: read, with: {path: a.csv}, workers: 2, priority: high}
          a: {uses: gbdt, in: raw, workers: 2, min_workers: 3, pool: my pool, image: "a b"}
          b: {uses: gbdt, in: raw, workers: 1025, min_workers: 2}
          c: {uses: noop, placement: {requires: {}, prefer: [a], require: {a b: c, d: [e]}, tolerate: [""]}}
          d: {uses: load_model, with: {ref: m}, priority: 1}
        "#,
        expect![[r#"
            2:42 `read` cannot be spread over several workers [give it more threads with `resources: {cpu: N}`, or make more tasks with `sweep`]
            2:64 `priority` must be a whole number from -1000000000 to 1000000000, but it is the text `high`
            3:53 `min_workers` is 3, but `workers` is only 2
            3:62 a pool's name is 1 to 100 letters, digits, `-`, `_` and `.`, starting with a letter or digit
            3:78 `image` is a reference of at most 1024 bytes, such as `example.org/team/trainer:1.2`
            4:37 `workers` must be a whole number from 1 to 1024, but it is `1025`
            5:31 `placement` has no key `requires` [did you mean `require`?]
            5:53 `prefer` must be a map, but it is a list
            5:73 a label's name is 1 to 400 letters, digits and `-_./`, starting with a letter or digit
            5:79 label `d` must be text, but it is a list
            5:96 a taint is 1 to 400 letters, digits and `-_./=`, starting with a letter or digit
            6:41 `load_model` is done by the server, so it takes no `priority`
        "#]],
    );
}
