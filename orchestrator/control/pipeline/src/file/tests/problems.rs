use expect_test::expect;
use serde_json::json;

use super::{check_problems, compile_with, listed};
use crate::file::render;

#[test]
fn every_problem_is_reported_at_once_with_its_place() {
    check_problems(
        r#"
        name: churn
        step: 1
        steps:
          raw: {uses: read, with: {path: a.csv}}
          raw: {uses: read, with: {path: b.csv}}
          features: {uses: impute, in: raw, with: {columns: [age, citty]}}
          train: {uses: gbdt, in: featurs, with: {num_leafs: 31, objective: binray}, timout: 1h}
          other: {uses: gbtd, in: raws}
          clean: {uses: noop, in: scale}
          scale: {uses: noop, after: [clean]}
          own: {uses: noop, if: steps.own.state == 'failed'}
        "#,
        expect![[r#"
            2:1 a pipeline has no key `step` [did you mean `steps`?]
            5:3 `raw` appears twice [the first is on line 4; rename or remove one of them]
            6:59 there is no column "citty" [did you mean `city`?]
            7:27 step `train` reads from `featurs`, but no step has that name [did you mean `features`?]
            7:43 `gbdt` has no option `num_leafs` [did you mean `num_leaves`?]
            7:69 `objective` must be `binary` or `regression`, but it is the text `binray`
            7:78 a step has no key `timout` [did you mean `timeout`?]
            8:17 there is no built-in step `gbtd` [did you mean `gbdt`?]
            8:27 step `other` reads from `raws`, but no step has that name [did you mean `raw`?]
            9:27 steps depend on each other in a cycle: clean -> scale -> clean [remove one of these dependencies]
            11:25 step `own` depends on itself [remove one of these dependencies]
        "#]],
    );
}

#[test]
fn fitting_before_the_split_would_leak() {
    check_problems(
        r#"
        steps:
          raw: {uses: read, with: {path: a.csv}}
          filled: {uses: impute, in: raw, with: {columns: [age]}}
          split: {uses: split, in: filled, with: {every: 5}}
        "#,
        expect![[r#"
            3:3 step `filled` learns from its rows before `split` sets any aside, which would leak them into training [put `filled` after `split`]
        "#]],
    );
}

#[test]
fn ports_are_checked_by_name_and_by_what_they_carry() {
    check_problems(
        r#"
        steps:
          raw: {uses: read, with: {path: a.csv}}
          train: {uses: gbdt}
          a: {uses: evaluate, in: train}
          b: {uses: evaluate, in: {model: raw, data: train}}
          c: {uses: evaluate, in: {modle: train, data: raw}}
          d: {uses: evaluate, in: [train, raw]}
          e: {uses: read, in: raw, with: {path: a.csv}}
          f: {uses: pick_best, with: {maximize: auc}}
          g: {uses: gate, in: raw, with: {min: {auc: 1}}}
          h: {uses: register, in: g, with: {name: m}}
        "#,
        expect![[r#"
            3:3 step `train` has no input at port `data` [write `in: STEP`]
            4:27 step `a` has no input at port `data` [write `in: {model: STEP, data: STEP}`]
            5:35 port `model` of step `b` takes a model, but `raw` gives a table
            5:46 port `data` of step `b` takes a table, but `train` gives a model
            6:28 `evaluate` has no port `modle` [did you mean `model`?]
            7:27 `in` takes one step, or a map from port to step [write `in: {model: STEP, data: STEP}`; to wait for more steps, use `after`]
            8:23 `read` takes no input [to wait for a step without taking its output, use `after`]
            9:3 step `f` has no input at port `candidates` [write `in: STEP`]
            11:27 port `model` of step `h` takes a model, but `g` gives a table
        "#]],
    );
}

#[test]
fn options_and_swept_values_are_held_against_the_schema() {
    check_problems(
        r#"
        steps:
          raw: {uses: read, with: {paht: a.csv}}
          a: {uses: read, with: {path: [a.csv, {b: 1}]}}
          b: {uses: read}
          c: {uses: gbdt, in: raw, num_leaves: 3, with: {learning_rate: fast}, sweep: {num_leaves: [1, 8, many]}}
          d: {uses: gbdt, in: raw, with: {num_leaves: 4}, sweep: {num_leaves: [8], learning_rat: {from: a}, objective: binary}}
          ok: {uses: read, sweep: {path: {from: a}}}
          good: {uses: read, with: {path: a.csv}}
          e: {uses: impute, in: good, sweep: {columns: [[age], [age, citi]]}}
          f: {uses: gate, in: c}
          g: {uses: ./other.wasm}
        "#,
        expect![[r#"
            2:28 `read` has no option `paht` [did you mean `path`?]
            3:40 `path.1` must be text, but it is a map
            4:3 `read` needs the option `path`
            5:28 `num_leaves` is an option of `gbdt` [put it under `with`: `with: {num_leaves: ...}`]
            5:65 `learning_rate` must be a number, but it is the text `fast`
            5:93 `num_leaves` must be at least 2, but it is `1`
            5:99 `num_leaves` must be a whole number, but it is the text `many`
            6:59 `num_leaves` is in both `with` and `sweep`
            6:76 `gbdt` has no option `learning_rat` [did you mean `learning_rate`?]
            6:112 the sweep of `objective` must be a list, `{range: [LOW, HIGH]}`, `{log: [LOW, HIGH]}` or `{from: STEP}`, but it is the text `binary`
            9:62 there is no column "citi" [did you mean `city`?]
            10:3 a gate needs `min`, `max` or `baseline`
            11:13 there is no plugin `./other.wasm`
        "#]],
    );
}

#[test]
fn settings_say_what_they_take() {
    check_problems(
        r#"
        version: 2
        defaults: {retries: -1, allow: {}}
        webhook: ftp://example.org
        schedule: {cron: 0 0 30 2 *, timezone: Paris, overlap: never}
        steps:
          a.b: {uses: noop, timeout: 90, stall_timeout: 0s, cache: no, max_parallel: 0}
          b: {uses: noop, retries: {count: 2, dealy: 1s, backoff: 0.5}, resources: {cpu: 0.5, memory: 4, gpu: -1}}
          c: {uses: ./mine.wasm, allow: {http: ["https://example.org"], secret: [A]}, workers: 2}
          d: {uses: load_model, with: {ref: m}, cache: true, timeout:1h}
          e: noop
          f:
        "#,
        expect![[r#"
            1:10 this millrace reads only version 1 of the pipeline format
            2:21 `retries` must be a whole number from 0 to 1000, but it is `-1`
            2:25 `defaults` has no key `allow` [the choices are `retries`, `timeout`, `stall_timeout`, `resources`, `cache`, `max_parallel`, `workers`, `min_workers`, `placement`, `priority`, `pool`, `image`]
            3:10 `webhook` must be an http or https URL of at most 2048 bytes, but it is the text `ftp://example.org`
            4:18 `0 0 30 2 *` would never fire: month `2` has no day `30`
            4:40 there is no time zone `Paris`; use a name such as `Europe/Paris` or `UTC`
            4:56 `overlap` must be `skip`, `queue` or `allow`, but it is the text `never`
            6:3 `a.b` cannot be a step's name [use up to 100 letters, digits, `_` and `-`]
            6:30 `90` is not a duration such as `90s`, `10m` or `2h` [did you mean `90s`?]
            6:49 `stall_timeout` cannot be zero [write `none` for no limit]
            6:60 `cache` must be `true` or `false`, but it is the text `no`
            6:78 `max_parallel` must be a whole number from 1 to 100000, but it is `0`
            7:39 `retries` has no key `dealy` [did you mean `delay`?]
            7:59 `backoff` must be a number from 1 to 100, but it is `0.5`
            7:82 `cpu` must be a whole number from 1 to 1000000, but it is `0.5`
            7:95 `memory` must be a size from 1MiB to 1PiB, such as `4GiB`, but it is `4`
            7:103 `gpu` must be a whole number from 0 to 1000000, but it is `-1`
            8:41 each item of `http` must be a host or `host:port`, without a scheme or path, but it is the text `https://example.org`
            8:65 `allow` has no key `secret` [did you mean `secrets`?]
            8:79 `./mine.wasm` cannot be spread over several workers [give it more threads with `resources: {cpu: N}`, or make more tasks with `sweep`]
            9:48 `load_model` always runs, so it cannot be cached
            9:54 a step has no key `timeout:1h` [put a space after the colon: `timeout: 1h`]
            10:6 step `e` must be a map, but it is the text `noop`
            11:3 step `f` needs `uses`, to say what it does
        "#]],
    );
}

#[test]
fn conditions_are_checked_before_anything_runs() {
    check_problems(
        r#"
        params: {mode: fast}
        steps:
          train: {uses: noop}
          a: {uses: noop, if: $mode == 'fast'}
          b: {uses: noop, if: params.mod == 'fast'}
          c: {uses: noop, if: steps.trian.state == 'failed'}
          d: {uses: noop, if: steps.train.metric.auc > 0.5}
          e: {uses: noop, if: mode == 'fast'}
          f: {uses: noop, if: params.mode}
          g: {uses: noop, if: params.mode.startswith('f')}
          h: {uses: noop, if: true and false}
          i: {uses: noop, if: size(steps) > 1}
        "#,
        expect![[r#"
            4:23 the condition is not valid CEL, at character 1 [in a condition, a parameter is `params.NAME`]
            5:23 there is no parameter `mod` [did you mean `mode`?]
            6:23 the condition of step `c` mentions `trian`, but no step has that name [did you mean `train`?]
            7:23 a step has no field `metric` [did you mean `metrics`?]
            8:23 a condition sees only `params` and `steps`, not `mode` [did you mean `params.mode`?]
            9:23 the condition must be true or false; compare the value with something
            10:23 there is no function `startswith` [did you mean `startsWith`?]
            11:23 the condition is not valid CEL, at character 6 [the operators are `&&`, `||`, `!` and `==`]
            12:23 a condition must name a step and its `state`, `metrics` or `output` [write `steps.NAME.state`, or `steps["NAME"].state` if the name holds a `-`]
        "#]],
    );
}

#[test]
fn a_baseline_needs_an_evaluation_to_copy() {
    check_problems(
        r#"
        steps:
          model: {uses: load_model, with: {ref: m}}
          gate: {uses: gate, in: model, with: {baseline: m@production}}
        "#,
        expect![[r#"
            3:40 a baseline is evaluated on the same rows, but no `evaluate` feeds this gate [put an `evaluate` step just before the gate, after any `pick_best`]
        "#]],
    );
}

#[test]
fn a_baseline_needs_one_table_for_each_candidate() {
    check_problems(
        r#"
        steps:
          raw: {uses: read, with: {path: a.csv}}
          split: {uses: split, in: raw, sweep: {every: [4, 5]}}
          train: {uses: gbdt, in: split}
          report: {uses: evaluate, in: {model: train, data: split}}
          each: {uses: gate, in: report, with: {baseline: m@production}}
          best: {uses: pick_best, in: report, with: {maximize: auc}}
          gate: {uses: gate, in: best, with: {baseline: m@production}}
        "#,
        expect![[r#"
            8:39 a baseline is evaluated on the same rows, but no `evaluate` feeds this gate [put an `evaluate` step just before the gate, after any `pick_best`]
        "#]],
    );
}

#[test]
fn yaml_traps_come_with_a_hint() {
    let problems = [
        "schedule:\n  cron: */5 * * * *\nsteps: {a: {uses: noop}}",
        "schedule: {cron: * * * * *}",
        "steps: {a: {uses: noop, with: {columns: [*_id]}}}",
        "steps: {a: {uses: noop, with: {path: ${dir}/a.csv}}}",
        "steps:\n\ta: {uses: noop}",
        "steps:\n  a:\n    uses: noop\n    if: !params.skip\n",
        "steps: {a: {uses: noop}}\n---\nsteps: {}",
        "steps: [a]",
        "",
    ]
    .map(|source| listed(&compile_with(source, json!({})).unwrap_err()));
    expect![[r#"
        2:9 not valid YAML: while parsing node, found unknown anchor [YAML reads a leading `*` as an alias, so quote the line: `cron: "*/5 * * * *"`]
        1:18 not valid YAML: while scanning an anchor or alias, did not find expected alphabetic or numeric character [YAML reads a leading `*` as an alias, so quote the line: `cron: "*/5 * * * *"`]
        1:42 not valid YAML: while parsing node, found unknown anchor [YAML reads a leading `*` as an alias, so put the value in quotes]
        1:39 not valid YAML: while parsing a flow mapping, did not find expected ',' or '}' [inside `{...}` or `[...]`, put a value that holds `${name}` in quotes]
        2:2 not valid YAML: tabs disallowed within this context (block indentation) [indent with spaces]
        4:9 `!params.skip` reads as a YAML tag, and pipelines have none [put text that starts with `!` in quotes]
        3:1 a second document starts here, but a file holds one pipeline
        1:8 `steps` must be a map from each step's name to the step, but it is a list
        1:1 a pipeline file must be a map with `name` and `steps`, but it is empty
    "#]].assert_eq(&problems.concat());
}

#[test]
fn what_pasting_leaves_behind_is_named() {
    for (source, hint) in [
        ("name:\u{a0}p\nsteps: {a: {uses: noop}}", "no-break space"),
        ("{\n  // nightly\n  \"name\": \"p\"\n}", "starts with `#`"),
        ("```yaml\nsteps: {a: {uses: noop}}\n```", "Markdown fence"),
    ] {
        let problems = listed(&compile_with(source, json!({})).unwrap_err());
        assert!(problems.contains(hint), "{problems}");
    }
}

#[test]
fn a_problem_is_shown_under_its_line_without_the_files_control_characters() {
    let source = "\u{feff}steps:\r\n  été: {uses: noop}\r\n  b: {with: {x: é}, uses: noop, in: étè, \"\\e[2J\": 1}\r\n";
    let problems = compile_with(source, json!({})).unwrap_err();
    expect![[r#"
        error: step `b` reads from `étè`, but no step has that name
         --> churn.yaml:3:37
          |
        3 |   b: {with: {x: é}, uses: noop, in: étè, "\e[2J": 1}
          |                                     ^^^
          |
          = help: did you mean `été`?

        error: a step has no key `\u{1b}[2J`
         --> churn.yaml:3:42
          |
        3 |   b: {with: {x: é}, uses: noop, in: étè, "\e[2J": 1}
          |                                          ^^^^^^^
          |
          = help: the choices are `uses`, `in`, `after`, `with`, `if`, `sweep`, `search`, `allow`, `retries`, `timeout`, `stall_timeout`, `resources`, `cache`, `max_parallel`, `workers`, `min_workers`, `placement`, `priority`, `pool`, `image`

    "#]].assert_eq(&render(&problems, "churn.yaml", source, false));
}
