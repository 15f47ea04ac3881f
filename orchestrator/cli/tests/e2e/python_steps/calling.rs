//! What a function is given, and what it may give back.

use super::{READ, alone, project, step};

#[test]
fn frames_are_of_the_kind_that_the_annotations_ask_for() {
    let (world, _postgres) = project(
        r#"
from __future__ import annotations
import pandas as pd, polars as pl, pyarrow

def plain(rows):
    assert isinstance(rows, pd.DataFrame)
    return rows

def lazy(rows: pl.LazyFrame):
    assert isinstance(rows, pl.LazyFrame)
    return rows.filter(pl.col("spend") >= 0)

def arrow(rows: pyarrow.Table):
    assert isinstance(rows, pyarrow.Table)
    return rows

def source():
    return pl.DataFrame({"city": ["Oslo", "Lima", "Pune", "Kyiv"], "size": [1, 2, 3, 4]})

def join(people: pl.DataFrame, cities: pd.DataFrame, factor, unit="m"):
    rows = people.join(pl.from_pandas(cities), on="city")
    return rows.with_columns(pl.col("size") * factor), {"rows": len(rows), "odd": float("nan")}
"#,
    );
    let pipeline = format!(
        "{READ}
  split: {{uses: split, in: raw, with: {{fraction: 0.2}}}}{}{}{}
  source: {{uses: python, with: {{function: 'features.py:source'}}}}
  join:
    uses: python
    in: {{cities: source, people: arrow}}
    with: {{function: 'features.py:join', params: {{factor: 10}}}}
  before: {{uses: write, in: split, with: {{path: before.csv}}}}
  after: {{uses: write, in: arrow, with: {{path: after.csv}}}}
  train: {{uses: gbdt, in: join, with: {{objective: binary, num_iterations: 5}}}}
  usual: {{uses: gbdt, in: split, with: {{objective: binary, num_iterations: 5}}}}",
        step("plain", "split"),
        step("lazy", "plain"),
        step("arrow", "lazy"),
    );
    let run = world.run(&pipeline, &[]);
    assert_eq!(world.read("after.csv"), world.read("before.csv"));
    assert_eq!(run.metric("join", "rows"), 600.0);
    assert!(run.step("join")["metrics"]["odd"].is_null());

    let measured = &run.step("train")["measured"];
    assert_eq!(measured["part"], "valid");
    assert_eq!(measured["rows"], run.step("usual")["measured"]["rows"]);
    assert_eq!(measured["functions"][1]["columns"][0], "size");
    let largest = world.millrace(&["query", "last", "select max(size) from \"join\""]);
    largest.ok().prints("40");
}

#[test]
fn steps_share_a_warm_interpreter_but_no_state() {
    let (world, _postgres) = project(
        r#"
import os, sys, numpy.random

def look(round):
    with open(f"/proc/{os.getppid()}/stat") as guard:
        zygote = int(guard.read().rpartition(") ")[2].split()[1])
    was_marked = hasattr(sys, "marked")
    sys.marked = True
    return {"zygote": zygote, "marked": was_marked, "draw": numpy.random.random()}
"#,
    );
    let run = world.run(
        "steps:
          first: {uses: python, with: {function: 'features.py:look', params: {round: 1}}}
          second: {uses: python, after: [first], with: {function: 'features.py:look', params: {round: 2}}}",
        &[],
    );
    assert_eq!(
        run.metric("first", "zygote"),
        run.metric("second", "zygote")
    );
    assert_eq!(run.metric("second", "marked"), 0.0);
    assert_ne!(run.metric("first", "draw"), run.metric("second", "draw"));
}

#[test]
fn prints_and_frames_show_in_the_log_and_the_flame_graph() {
    let (world, _postgres) = project(
        r#"
import sys, time

def spin():
    until = time.process_time() + 0.3
    while time.process_time() < until:
        pass

def slow():
    print("to standard output")
    print("to standard error", file=sys.stderr)
    spin()
"#,
    );
    world.run(&alone("slow", ""), &[]);
    let log = world.millrace(&["logs", "last", "slow"]).ok();
    log.prints("to standard output").prints("to standard error");
    world
        .millrace(&["profile", "last/slow", "--to", "slow.folded"])
        .ok();
    let folded = world.read("slow.folded");
    let frames = "[python];slow (features.py);spin (features.py)";
    assert!(folded.contains(frames), "{folded}");
}

#[test]
fn check_finds_a_missing_file_or_function_and_a_syntax_error_without_running_any() {
    let (world, _postgres) = project("open('ran', 'w')\ndef build(): pass");
    world.write("broken.py", "x = 1\ndef build(:");
    let check = |function: &str| {
        let pipeline = format!("steps: {{a: {{uses: python, with: {{function: '{function}'}}}}}}");
        world.write("pipeline.yaml", pipeline);
        world.millrace(&["check", "pipeline.yaml"])
    };
    check("features.py:build").ok();
    for (function, problem) in [
        ("features.build", "write it as FILE.py:NAME"),
        ("absent.py:build", "there is no file `absent.py`"),
        ("features.py:biuld", "has no `biuld`; did you mean `build`?"),
        ("broken.py:build", "`broken.py`, line 2: SyntaxError"),
    ] {
        check(function).exits(2).says(problem);
    }
    assert!(!world.path("ran").exists());
}
