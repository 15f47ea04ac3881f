//! No step or command replaces its own input, or another task's output.

use std::os::unix::fs::symlink;

use crate::support::{Minio, Team, World, customers};

const ROWS: &str = "x\n1\n";

const COPY: &str = "params: {from: d/a.csv, to: out.csv}
steps:
  raw: {uses: read, with: {path: $from}}
  save: {uses: write, in: raw, with: {path: $to}}";

fn with_rows(world: World) -> World {
    world.write("d/a.csv", ROWS);
    world.write("copy.yaml", COPY);
    symlink("d", world.path("link")).unwrap();
    world
}

/// `steps` follow one called `raw`.
fn after_raw(steps: &str) -> String {
    format!("steps:\n  raw: {{uses: read, with: {{path: d/a.csv}}}}\n  {steps}")
}

#[test]
fn a_write_to_what_the_pipeline_reads_is_refused() {
    let world = with_rows(World::new());
    for (from, to) in [
        ("d/a.csv", "d/a.csv"),
        ("d/a.csv", "link/a.csv"),
        ("link/a.csv", "new/../d/./a.csv"),
        ("d", "d/scores.csv"),
        ("d/*.csv", "link/scores.csv"),
    ] {
        let from = format!("from={from}");
        let to = format!("to={to}");
        world
            .millrace(&["check", "copy.yaml", "-p", &from, "-p", &to])
            .exits(2)
            .says("which step `raw` reads");
    }
    world
        .millrace(&["run", "copy.yaml", "-p", "to=link/a.csv"])
        .exits(2)
        .says("step `save` would write");
    world
        .millrace(&[
            "run",
            "copy.yaml",
            "-p",
            "from=d/*.csv",
            "-p",
            "to=d/scores.parquet",
        ])
        .ok();

    let command = "use: {uses: exec, with: {command: [cat, b.csv], inputs: [b.csv]}}";
    let write = "save: {uses: write, in: raw, with: {path: b.csv}}";
    world
        .try_run(&after_raw(&format!("{write}\n  {command}")), &[])
        .exits(2)
        .says("step `use` reads");
    world.run(
        &after_raw(&format!(
            "{write}\n  {}",
            command.replace("exec,", "exec, after: [save],")
        )),
        &[],
    );
}

#[test]
fn tasks_that_would_write_one_path_are_refused() {
    let world = with_rows(World::bare());
    let check = |steps: &str| {
        world.write("pipeline.yaml", after_raw(steps));
        world.millrace(&["check", "pipeline.yaml"])
    };
    let fanned = "cut: {uses: split, in: raw, sweep: {every: [2, 3, 4]}}
  save: {uses: write, in: cut, with: {path: out.csv}}";
    check(fanned).exits(2).says("each would write `out.csv`");
    check("save: {uses: write, in: raw, with: {path: out.csv}, sweep: {escape_formulas: [true, false]}}")
        .exits(2);
    check("save: {uses: write, in: raw, sweep: {path: [o.csv, ./o.csv]}}")
        .exits(2)
        .says("two tasks of step");
    check("save: {uses: write, in: raw, sweep: {path: [o.csv, p.csv]}}").ok();

    let two = "one: {uses: write, in: raw, with: {path: d/out.csv}}
  two: {uses: write, in: raw, with: {path: link/out.csv}}";
    check(two)
        .exits(2)
        .says("steps `one` and `two` would both write");
    check(&two.replace("two: {", "two: {after: [one], ")).ok();
}

#[test]
fn what_only_the_run_can_tell_is_refused_when_it_can() {
    let world = with_rows(World::new());
    let _postgres = world.postgres();
    let with_list = |list: &str, steps: &str| {
        world.write("list.json", list);
        let lister = r#"list: {uses: exec, with: {command: [sh, -c, 'cp list.json "$MILLRACE_OUTPUT/output.json"']}}"#;
        world.try_run(&after_raw(&format!("{lister}\n  {steps}")), &[])
    };
    let swept = "save: {uses: write, in: raw, sweep: {path: {from: list}}}";
    with_list(r#"["o.csv", "p.csv"]"#, swept).ok();
    with_list(r#"["o.csv", "./o.csv"]"#, swept)
        .exits(1)
        .says("several of its tasks would write");
    with_list(r#"["link/a.csv"]"#, swept)
        .exits(1)
        .says("the run reads `link/a.csv` as `d/a.csv`");

    let each = "each: {uses: read, sweep: {path: {from: list}}}\n  save: {uses: write, in: each, with: {path: o.csv}}";
    with_list(r#"["d/a.csv", "p.csv"]"#, each)
        .exits(1)
        .says("several of its tasks would write");
    with_list(r#"["o.csv"]"#, each)
        .exits(1)
        .says("the run reads `o.csv`");

    let either = "one: {uses: write, in: raw, if: 'true', with: {path: o.csv}}
  two: {uses: write, in: raw, if: 'false', with: {path: o.csv}}";
    world.run(&after_raw(either), &[]);
    world
        .try_run(&after_raw(&either.replace("false", "true")), &[])
        .exits(1)
        .says("writes `o.csv` too");
}

#[test]
fn a_server_refuses_for_its_data_root_and_its_client_for_the_download() {
    let team = Team::start(&["--executors", "1"]);
    team.world.write("d/a.csv", ROWS);
    symlink("d", team.world.path("link")).unwrap();
    let client = with_rows(World::client_of(&team.server));
    for command in [
        &["submit", "--wait"][..],
        &["submit", "--server-paths"],
        &["apply"],
    ] {
        client
            .millrace(&[command, &["copy.yaml", "-p", "to=link/a.csv"]].concat())
            .exits(2)
            .says("would write");
    }
    client.millrace(&["submit", "copy.yaml", "--wait"]).ok();
    client
        .millrace(&["retry", "last", "--wait", "-p", "to=link/a.csv"])
        .exits(2)
        .says("would write");
    client
        .millrace(&["export", "last/raw", "--to", "link/a.csv"])
        .exits(2)
        .says("the run read");

    let two = "one: {uses: write, in: raw, with: {path: d/out.csv}}
  two: {uses: write, in: raw, with: {path: link/out.csv}}";
    client.write("two.yaml", after_raw(two));
    client
        .millrace(&["submit", "two.yaml", "--wait"])
        .exits(2)
        .says("which are one file");
}

#[test]
fn an_object_in_s3_is_not_replaced_by_the_run_that_reads_it() {
    let minio = Minio::start();
    minio.put("s3://lake/d/a.csv", ROWS);
    let world = with_rows(Minio::known_to(World::new(), minio.port));
    for from in [
        "from=s3://lake/d/a.csv",
        "from=s3://lake/d",
        "from=s3://lake/*/*.csv",
    ] {
        world
            .millrace(&["run", "copy.yaml", "-p", from, "-p", "to=s3://lake/d/a.csv"])
            .exits(2)
            .says("would write");
    }
    world
        .millrace(&[
            "run",
            "copy.yaml",
            "-p",
            "from=s3://lake/d",
            "-p",
            "to=s3://lake/d2/a.csv",
        ])
        .ok();
}

#[test]
fn no_command_writes_over_what_it_works_from() {
    let world = World::new();
    let rows = customers(100);
    world.write("d/a.csv", &rows);
    symlink("d/a.csv", world.path("link.csv")).unwrap();
    world.run(
        "steps:
  raw: {uses: read, with: {path: d/a.csv, label: churned, id: id}}
  train: {uses: gbdt, in: raw, with: {objective: binary, num_iterations: 2}}",
        &[],
    );
    world
        .millrace(&["export", "last/train", "--to", "m.millrace"])
        .ok();
    symlink("m.millrace", world.path("model.csv")).unwrap();

    let score = |data, to| world.millrace(&["model", "score", "m.millrace", data, "--to", to]);
    for (data, to) in [
        ("d/a.csv", "d/a.csv"),
        ("d/a.csv", "link.csv"),
        ("link.csv", "./d/../d/a.csv"),
        ("d", "d/scores.csv"),
        ("d/a.csv", "model.csv"),
    ] {
        score(data, to).exits(2).says("give --to another path");
    }
    score("d/a.csv", "d/scores.csv").ok();
    world
        .millrace(&["export", "last/raw", "--to", "link.csv"])
        .exits(2)
        .says("the run read link.csv");
    world.write("plugin.py", "pass");
    world
        .millrace(&["plugin", "build", "--to", "plugin.py"])
        .exits(2)
        .says("is not WebAssembly");
    assert_eq!(world.read("d/a.csv"), rows);
}
