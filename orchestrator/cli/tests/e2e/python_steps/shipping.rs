//! Code and requirements on their way to an executor.

use std::fs;

use super::{alone, counted, project};
use crate::support::{Team, World, python};

const MAKE_WHEEL: &str = r#"
import sys, zipfile
name, version, path = sys.argv[1:]
info = f"{name}-{version}.dist-info"
files = {
    f"{name}.py": f"N = {version}",
    f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
    f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
}
files[f"{info}/RECORD"] = "".join(f"{file},,\n" for file in [*files, f"{info}/RECORD"])
with zipfile.ZipFile(path, "w") as wheel:
    for file, text in files.items():
        wheel.writestr(file, text)
"#;

/// A package whose `N` is its version. Returns the file's name.
pub(super) fn make_wheel(world: &World, name: &str, version: u32) -> String {
    let file = format!("{name}-{version}-py3-none-any.whl");
    let mut maker = world.program(python().to_str().unwrap());
    maker.args(["-c", MAKE_WHEEL, name, &version.to_string(), &file]);
    assert!(maker.status().unwrap().success());
    file
}

#[test]
fn submit_and_apply_ship_the_code_to_executors_that_allow_it() {
    let team = Team::start(&["--executors", "1"]);
    let client = World::client_of(&team.server);
    client.write(
        "features.py",
        "import importlib, pathlib
def count():
    number = (pathlib.Path(__file__).parent / 'number.txt').read_text()
    return {'n': importlib.import_module('pack.helper').N + int(number)}",
    );
    client.write("pack/helper.py", "N = 1");
    client.write("number.txt", "10");
    let pipeline = alone("count", "inputs: [number.txt]");
    client.write("pipeline.yaml", format!("name: shipped\n{pipeline}"));

    let first = client.millrace(&["submit", "pipeline.yaml", "--json"]).ok();
    let first = first.run();
    team.api.run_when(first.id(), "the step to wait", |run| {
        run.to_string().contains("--allow-exec")
    });
    let _executor = team.executor_with(&team.server.url, |command| {
        command.env("MILLRACE_PYTHON", python())
    });
    team.api.check_ends(first.id(), "succeeded");

    let submit = || {
        let done = client.millrace(&["submit", "pipeline.yaml", "--wait", "--json"]);
        counted(&done.ok().run())
    };
    client.write("unrelated.py", "");
    assert_eq!(submit(), (11.0, true));
    client.write("pack/helper.py", "N = 2");
    assert_eq!(submit(), (12.0, false));

    // A saved pipeline keeps its code, and reads its data on the server.
    team.world.write("number.txt", "20");
    client.millrace(&["apply", "pipeline.yaml"]).ok();
    client.write("pack/helper.py", "N = 3");
    let started = team
        .api
        .post("pipelines/shipped/runs", serde_json::json!({}));
    let started = started.is(201);
    let id = started["id"].as_str().unwrap();
    team.api.check_ends(id, "succeeded");
    assert_eq!(counted(&client.status(id)), (22.0, false));
}

#[test]
fn requirements_are_installed_once() {
    let (world, _postgres) = project(
        "import os, extra
def count(round=0):
    assert not [name for name in os.environ if name.startswith('UV_')]
    return {'n': extra.N}",
    );
    let links = world.path("");
    let world = world
        .with_env("UV_FIND_LINKS", links)
        .with_env("UV_OFFLINE", "1")
        .with_env("UV_NO_CACHE", "1");
    let count = |more: &str| counted(&world.run(&alone("count", more), &[]));
    let first = make_wheel(&world, "extra", 1);
    let second = make_wheel(&world, "extra", 2);
    assert_eq!(count("requirements: [extra==1]"), (1.0, false));
    let log = world.millrace(&["logs", "last", "count"]).ok();
    log.prints("installing extra==1");

    fs::remove_file(world.path(&first)).unwrap();
    assert_eq!(count("requirements: [extra==1]"), (1.0, true));
    assert_eq!(
        count("requirements: [extra==1], params: {round: 1}"),
        (1.0, false)
    );
    assert_eq!(count(&format!("requirements: [./{second}]")), (2.0, false));

    for (more, cause) in [
        ("", "No module named 'extra'"),
        ("requirements: [extra==3]", "could not install extra==3"),
        ("requirements: ['--index-url=x']", "names no package"),
    ] {
        let failed = world.try_run(&alone("count", more), &[]);
        failed.exits(1).says(cause);
    }
}
