//! However a function ends, its step says why, and no process is left.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::{READ, alone, project, step};
use crate::support::{World, is_alive, wait_for, wait_for_death};

/// Each function first starts a process that tries to outlive it, and lists all that must end.
const FUNCTIONS: &str = r#"
import ctypes, os, re, subprocess, sys, time

def parent_of(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return int(stat.read().rpartition(") ")[2].split()[1])

def begin():
    stray = subprocess.Popen(["sleep", "600"], start_new_session=True, env={})
    zygote = parent_of(os.getppid())
    with open("pids.new", "w") as pids:
        print(parent_of(zygote), zygote, os.getppid(), os.getpid(), stray.pid, file=pids)
    os.rename("pids.new", "pids")

def inner(): raise KeyError("tenure")
def raises(): begin(); inner()
def leaves(): begin(); sys.exit(0)
def exits(): begin(); os._exit(7)
def crashes(): begin(); ctypes.string_at(0)
def returns(): begin(); return [1, 2]
def succeeds(): begin()
def holds_the_lock(): begin(); re.match("(a+)+b", "a" * 99)
def sleeps(): begin(); time.sleep(600)
def grows(): begin(); hoard = b"x" * (600 << 20); time.sleep(600)
"#;

/// The worker first.
fn take_pids(world: &World) -> Vec<u32> {
    let path = world.path("pids");
    let pids = wait_for("the function to start", || fs::read_to_string(&path).ok());
    fs::remove_file(path).unwrap();
    pids.split_whitespace().flat_map(str::parse).collect()
}

#[track_caller]
fn check_none_is_left(world: &World) {
    let mut pids = take_pids(world);
    assert_eq!(pids.len(), 5);
    pids.retain(|pid| is_alive(*pid));
    assert_eq!(pids, [0; 0]);
}

#[test]
fn a_function_that_raises_exits_crashes_or_returns_the_wrong_thing_fails_with_the_cause() {
    let (world, _postgres) = project(FUNCTIONS);
    for (name, cause, logged) in [
        (
            "raises",
            "raised KeyError: 'tenure' (at features.py, line 15)",
            "in inner",
        ),
        ("leaves", "called sys.exit(0)", "in leaves"),
        ("exits", "made Python exit with status 7", ""),
        (
            "crashes",
            "crashed Python (signal: 11 (SIGSEGV)",
            "in crashes",
        ),
        (
            "returns",
            "returned a value of type list; return a frame",
            "",
        ),
    ] {
        let failed = world.try_run(&alone(name, ""), &[]).exits(1);
        failed.says(&format!("`features.py:{name}` {cause}"));
        check_none_is_left(&world);
        world.millrace(&["logs", "last", name]).ok().prints(logged);
    }
    world.run(&alone("succeeds", ""), &[]);
    check_none_is_left(&world);
}

#[test]
fn a_function_past_its_time_or_memory_is_ended() {
    let (world, _postgres) = project(FUNCTIONS);
    let limited = |name, limit: &str| {
        let pipeline = alone(name, "").replace("uses:", &format!("{limit}, uses:"));
        world.try_run(&pipeline, &[]).exits(1)
    };
    limited("holds_the_lock", "timeout: 8s")
        .says("timed out")
        .says("in holds_the_lock");
    check_none_is_left(&world);
    limited("grows", "resources: {memory: 300MiB}").says("ran out of memory");
    check_none_is_left(&world);
}

#[test]
fn a_hanging_function_shows_its_stack_and_ends_with_its_run_or_its_worker() {
    let (world, _postgres) = project(FUNCTIONS);
    world.write("pipeline.yaml", alone("sleeps", ""));
    let mut run = world.spawn(&["run", "pipeline.yaml"]);
    wait_for("a dump", || {
        let dump = world.millrace(&["stack", "last", "sleeps"]).stdout;
        (dump.contains("in sleeps") && dump.contains("sleep 600")).then_some(())
    });
    world.millrace(&["cancel", "last"]).ok();
    run.wait();
    check_none_is_left(&world);

    let mut run = world.spawn(&["run", "pipeline.yaml"]);
    let pids = take_pids(&world);
    let worker = Pid::from_raw(pids[0].cast_signed()).unwrap();
    kill_process(worker, Signal::KILL).unwrap();
    run.wait().exits(1).says("the worker was killed");
    pids.into_iter().for_each(wait_for_death);

    let mut run = world.spawn(&["run", "pipeline.yaml"]);
    let pids = take_pids(&world);
    run.kill();
    pids.into_iter().for_each(wait_for_death);
}

#[test]
fn what_does_not_fit_a_function_or_a_table_is_refused() {
    let (world, _postgres) = project(
        r#"
import pandas

def forgets(rows): rows["x"] = 1
def narrow(): pass
def odd(rows: int): pass
def twice(rows): return pandas.concat([rows, rows[["age"]]], axis=1)
def nested(rows): return rows.assign(x=[{"a": 1}] * len(rows))
def mixed(rows): return rows.assign(x=[1, "a"] * (len(rows) // 2))
"#,
    );
    let causes = [
        ("forgets", "returned None"),
        ("narrow", "takes (), but the step gives it `data`"),
        ("odd", "is annotated as <class 'int'>"),
        ("twice", "has two columns named `age`"),
        ("nested", "which a table cannot hold"),
        ("mixed", "column `x` of the result must hold values of one"),
        ("absent", "`features.py` has no `absent`"),
    ];
    let steps: String = causes.iter().map(|(name, _)| step(name, "raw")).collect();
    let run = world.try_run(&format!("{READ}{steps}"), &[]).exits(1).run();
    for (name, cause) in causes {
        let error = run.step(name)["error"].as_str().unwrap();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_python_that_cannot_start_is_named() {
    let (world, _postgres) = project("def build(): pass");
    let world = world.with_env("MILLRACE_PYTHON", "./no-python");
    let failed = world.try_run(&alone("build", ""), &[]).exits(1);
    failed.says("could not start Python as `./no-python`");
}
