//! A cached `exec` runs again when anything that it was given changes.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::support::{World, python};

fn cached(options: &str) -> String {
    format!("steps: {{it: {{uses: exec, cache: true, with: {options}}}}}")
}

fn runs(world: &World, pipeline: &str) -> bool {
    world.run(pipeline, &[]).computed() == ["it"]
}

#[test]
fn a_script_and_its_modules_count_though_no_input_names_them() {
    let world = World::new();
    let _postgres = world.postgres();
    let script = "import os, helper, lib\nopen(os.environ['MILLRACE_OUTPUT'] + '/output.json', 'w').write(str(helper.A + lib.B))";
    world.write("main.py", script);
    world.write("helper.py", "A = 1");
    world.write("../elsewhere/lib/__init__.py", "B = 10");
    let pipeline = cached(&format!(
        "{{command: ['{}', main.py], env: {{PYTHONPATH: ../elsewhere}}}}",
        python().display()
    ));
    let result = || {
        world.run(&pipeline, &[]);
        world.output("last/it")
    };
    assert_eq!(result(), json!(11));
    world.write("notes.md", "nothing that a command runs");
    assert!(!runs(&world, &pipeline));
    world
        .millrace(&["plan", "pipeline.yaml"])
        .ok()
        .prints("0 of 1 step would run");

    world.write("helper.py", "A = 200");
    world
        .millrace(&["plan", "pipeline.yaml"])
        .ok()
        .prints("1 of 1 step would run");
    assert_eq!(result(), json!(210));
    world.write("../elsewhere/lib/__init__.py", "B = 3000");
    assert_eq!(result(), json!(3200));
    world.write("main.py", script.replace("A + lib", "A * 2 + lib"));
    assert_eq!(result(), json!(3400));

    // Python's own cache misses an edit that keeps the size and comes within the second.
    for value in [300, 400] {
        world.write("helper.py", format!("A = {value}"));
        assert_eq!(result(), json!(2 * value + 3000));
    }
}

#[test]
fn inputs_count_by_content_and_by_name_here_and_on_a_server() {
    let local = World::new();
    let server = local.server(&["--allow-exec"]);
    for (world, launch) in [
        (&local, &["run"][..]),
        (&World::client_of(&server), &["submit", "--wait"]),
    ] {
        world.write(
            "p.yaml",
            cached("{command: [test, -e, lib/__init__.py], inputs: [lib]}"),
        );
        world.write("lib/__init__.py", "");
        world.write("lib/a.txt", "a");
        let runs = || {
            world
                .millrace(&[launch, &["p.yaml", "--json"]].concat())
                .ok()
                .run()
                .computed()
                == ["it"]
        };
        assert!(runs() && !runs(), "{launch:?}");
        world.write("lib/__init__.py", "X = 1");
        assert!(runs(), "{launch:?}");
        fs::rename(world.path("lib/a.txt"), world.path("lib/b.txt")).unwrap();
        assert!(runs(), "{launch:?}");
        world.write("lib/__pycache__/x.pyc", "");
        assert!(!runs(), "{launch:?}");
    }
}

#[test]
fn the_folder_the_files_named_and_the_environment_count() {
    let world = World::new();
    let _postgres = world.postgres();
    let pipeline = cached(r#"{command: [sh, -c, 'tool --config=a.toml "my data" parts/*.csv']}"#);
    let tool = world.write("../venv/bin/tool", "#!/bin/sh\n");
    fs::set_permissions(&tool, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!(
        "{}:{}",
        tool.parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let world = world.with_env("PATH", path);
    assert!(runs(&world, &pipeline) && !runs(&world, &pipeline));
    for file in [
        "a.toml",
        "my data/.hidden",
        "parts/1.csv",
        "../venv/bin/tool",
        "../venv/lib/python3.13/site-packages/pandas-3.0.dist-info/RECORD",
    ] {
        world.write(file, "#!/bin/sh\n# changed\n");
        assert!(runs(&world, &pipeline), "{file}");
    }
    let world = world.with_env("TZ", "Asia/Tokyo");
    assert!(runs(&world, &pipeline));

    let pwd = cached("{command: [pwd]}");
    for project in ["one", "two"] {
        let file = format!("../{project}/p.yaml");
        world.write(&file, &pwd);
        assert_eq!(
            world
                .millrace(&["run", &file, "--json"])
                .ok()
                .run()
                .computed(),
            ["it"]
        );
    }

    let secret =
        "steps: {it: {uses: exec, cache: true, allow: {secrets: [DB]}, with: {command: ['true']}}}";
    let world = world.with_env("MILLRACE_SECRET_DB", "staging");
    assert!(runs(&world, secret) && !runs(&world, secret));
    assert!(runs(
        &world.with_env("MILLRACE_SECRET_DB", "production"),
        secret
    ));
}

#[test]
fn a_result_is_not_cached_if_what_was_given_changes_while_the_command_runs() {
    let world = World::new();
    let _postgres = world.postgres();
    world.write("lib/a.txt", "a");
    let pipeline = cached("{command: [sh, run.sh, settings.txt], inputs: [lib]}");
    // The script stands in for someone who edits meanwhile, and all is put back before the next
    // run.
    for edit in [
        "echo >> helper.sh",
        "cat $1; echo >> $1",
        "touch lib/b.txt",
        "echo >> helper.sh; : > helper.sh",
    ] {
        world.write("run.sh", edit);
        for _ in 0..2 {
            let _ = fs::remove_file(world.path("lib/b.txt"));
            world.write("helper.sh", "");
            world.write("settings.txt", "");
            assert!(runs(&world, &pipeline), "{edit}");
        }
        world
            .millrace(&["logs", "last"])
            .ok()
            .prints("changed while the command ran");
    }
    world.write("run.sh", "echo >> lib/a.txt");
    world
        .try_run(&pipeline, &[])
        .exits(1)
        .says("`lib/a.txt` changed while it was being read");
}

#[test]
fn a_file_that_the_command_only_writes_does_not_keep_it_from_the_cache() {
    let world = World::new();
    let _postgres = world.postgres();
    let pipeline = cached("{command: [sh, run.sh, count.txt, results]}");
    for version in ["one", "two"] {
        world.write(
            "run.sh",
            format!("echo {version} >> $1; mkdir -p $2; echo {version} > $2/last"),
        );
        assert!(
            runs(&world, &pipeline) && !runs(&world, &pipeline),
            "{version}"
        );
    }
    assert_eq!(world.read("count.txt"), "one\ntwo\n");
}

#[test]
fn a_submitted_command_gets_every_input_or_does_not_run() {
    let host = World::new();
    let server = host.server(&["--allow-exec"]);
    let client = World::client_of(&server);
    client.write(
        "shared/seven.sh",
        r#"echo 7 > "$MILLRACE_OUTPUT/output.json""#,
    );
    client.write(
        "a/p.yaml",
        cached("{command: [sh, ../shared/seven.sh], inputs: [../shared]}"),
    );
    client.millrace(&["submit", "a/p.yaml", "--wait"]).ok();
    assert_eq!(client.output("last/it"), json!(7));

    client.write(
        "a/b/c/d/e/p.yaml",
        cached("{command: ['true'], inputs: [../../../../../shared]}"),
    );
    client
        .millrace(&["submit", "a/b/c/d/e/p.yaml", "--wait"])
        .exits(1)
        .says("cannot be given");
}
