//! Files that no one would write by hand, which a server must refuse quickly all the same.

use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};
use serde_json::json;

use super::{compile_with, listed, plan};
use crate::file::{MAX_SOURCE_BYTES, render};

#[track_caller]
fn check_refused(source: &str, cause: &str) {
    let problems = listed(&compile_with(source, json!({})).unwrap_err());
    assert!(problems.contains(cause), "{problems}");
}

#[test]
fn an_alias_bomb_is_refused() {
    let level = |n: usize| {
        format!(
            "l{}: &l{} [{}]\n",
            n + 1,
            n + 1,
            vec![format!("*l{n}"); 9].join(", ")
        )
    };
    check_refused(
        &format!("l0: &l0 lol\n{}", (0..30).map(level).collect::<String>()),
        "aliases expanded",
    );
    check_refused("steps: &a {b: *a}", "contains it");
}

#[test]
fn a_parameter_bomb_is_refused() {
    let source = format!(
        "params: {{a: {}}}\nsteps: {{s: {{uses: noop, with: {{x: {}}}}}}}",
        "x".repeat(50_000),
        "$a".repeat(5000)
    );
    check_refused(&source, "parameters filled in");
}

#[test]
fn deep_nesting_is_refused_however_it_is_written() {
    check_refused(
        &format!("steps: {}{}", "[".repeat(2000), "]".repeat(2000)),
        "nested deeper",
    );
    check_refused(&format!("{}x", "- ".repeat(2000)), "nested deeper");
    let level = |n: usize| format!("l{}: &l{} [*l{n}]\n", n + 1, n + 1);
    check_refused(
        &format!("l0: &l0 x\n{}", (0..200).map(level).collect::<String>()),
        "nested deeper",
    );
}

#[test]
fn a_nul_is_refused_wherever_it_comes_from() {
    check_refused("steps: {a: {uses: noop}}\n# \0", "2:3 the file holds a NUL");
    check_refused(
        r#"steps: {a: {uses: noop, with: {x: "a\0b"}}}"#,
        "cannot hold a NUL",
    );
    check_refused(
        r#"steps: {a: {uses: noop, with: {"\u0000": 1}}}"#,
        "cannot hold a NUL",
    );
    let given = compile_with(
        "params: {x: [a]}\nsteps: {a: {uses: noop}}",
        json!({"x": [{"k": "\0"}]}),
    );
    assert!(listed(&given.unwrap_err()).contains("holds a NUL"));
}

#[test]
fn sizes_past_the_limits_are_refused() {
    check_refused(
        &" ".repeat(MAX_SOURCE_BYTES + 1),
        "larger than the limit of 8 MiB",
    );
    let values = format!("{:?}", Vec::from_iter(0..400));
    check_refused(
        &format!("steps: {{a: {{uses: noop, sweep: {{x: {values}, y: {values}}}}}}}"),
        "limit of 100000",
    );
    let steps: String = (0..500)
        .map(|n| format!("  s{n}: {{uses: noop, in: gone}}\n"))
        .collect();
    check_refused(&format!("steps:\n{steps}"), "400 more problems");
}

#[test]
fn a_chain_of_ten_thousand_steps_written_backwards_compiles() {
    let steps: String = (1..10_000)
        .rev()
        .map(|n| format!("  s{n}: {{uses: noop, in: s{}}}\n", n - 1))
        .collect();
    let plan = plan(&format!("steps:\n{steps}  s0: {{uses: noop}}"));
    assert!(
        plan.steps
            .iter()
            .enumerate()
            .all(|(index, step)| step.name == format!("s{index}"))
    );
}

const SOUND: &str = r#"params: {n: 3}
schedule: {cron: "*/5 1-3 * * MON"}
steps:
  raw: &raw {uses: read, with: {path: [a.csv]}, retries: {count: $n}}
  fit: {uses: gbdt, in: raw, sweep: {num_leaves: [2, $n]}, if: "params.n > 1"}
  see: {uses: evaluate, in: {model: fit, data: raw}, after: [raw], resources: {memory: 1GiB}}
  gate: {uses: gate, in: see, with: {baseline: m}}
"#;

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_mangled_file_compiles_or_says_why_not(
        at: Index,
        cut in 0..6usize,
        insert in select(&["", "$", "${", "*raw", "{}", "[]", "\n", "\r", ": ", "é", "null", "-1", "<<: ", "'", "!", "|"][..]),
    ) {
        let mut characters: Vec<char> = SOUND.chars().collect();
        let start = at.index(characters.len());
        characters.splice(start..characters.len().min(start + cut), insert.chars());
        let source = String::from_iter(characters);
        match compile_with(&source, json!({})) {
            Ok(compiled) => {
                let mut steps = compiled.plan.steps.iter().enumerate();
                prop_assert!(steps.all(|(index, step)| step.dependencies().all(|needed| needed < index)));
            }
            Err(problems) => prop_assert!(render(&problems, "p.yaml", &source, false).starts_with(['e', 'w'])),
        }
    }
}
