//! A function runs again when anything that it used has changed, and only then.

use super::{alone, counted, project};
use crate::support::{World, python};

#[track_caller]
fn count(world: &World) -> (f64, bool) {
    counted(&world.run(&alone("count", ""), &[]))
}

#[test]
fn editing_a_helper_runs_the_step_again_and_editing_an_unrelated_file_does_not() {
    let (world, _postgres) = project("import helper\ndef count(): return {'n': helper.N}");
    world.write("helper.py", "N = 1");
    world.write("unrelated.py", "N = 1");
    assert_eq!(count(&world), (1.0, false));

    world.write("unrelated.py", "N = 2");
    world.write("notes.txt", "new");
    assert_eq!(count(&world), (1.0, true));
    let plan = || world.millrace(&["plan", "pipeline.yaml", "--json"]).ok();
    assert_eq!(plan().json()["steps"][0]["action"], "cached");

    // Python would trust this compiled copy, whatever the source says.
    let compile = "-m compileall -q --invalidation-mode unchecked-hash helper.py";
    let mut compiler = world.program(python().to_str().unwrap());
    assert!(
        compiler
            .args(compile.split(' '))
            .status()
            .unwrap()
            .success()
    );
    world.write("helper.py", "N = 2");
    assert_eq!(plan().json()["steps"][0]["action"], "run");
    assert_eq!(count(&world), (2.0, false));
    assert_eq!(count(&world), (2.0, true));

    world.write("helper.py", "N = 1");
    assert_eq!(count(&world), (1.0, true));
}

#[test]
fn every_way_of_reaching_a_file_counts() {
    let (world, _postgres) = project(
        r#"
import importlib, pkgutil, runpy, subprocess, sys

def never_called_here():
    import elsewhere
    return elsewhere.N

def count():
    import pack.inner, plugins
    try:
        from optional import N as optional
    except ImportError:
        optional = 0
    found = [importlib.import_module("plugins." + it.name).N for it in pkgutil.iter_modules(plugins.__path__)]
    script = "import features; print(features.never_called_here())"
    return {"n": pack.inner.N + optional + sum(found)
        + importlib.import_module("dyna" + "mic").N
        + runpy.run_path("script.py")["N"]
        + int(open("number.txt").read())
        + int(subprocess.check_output([sys.executable, "-B", "-c", script]))}
"#,
    );
    world.write("pack/__init__.py", "");
    world.write("pack/inner.py", "from .deep import N");
    world.write("plugins/__init__.py", "");
    world.write("number.txt", "0");
    let modules = ["pack/deep.py", "dynamic.py", "script.py", "elsewhere.py"];
    for module in modules {
        world.write(module, "N = 0");
    }
    assert_eq!(count(&world), (0.0, false));

    let mut total = 0.0;
    for module in modules.into_iter().chain(["optional.py", "plugins/new.py"]) {
        world.write(module, "N = 1");
        total += 1.0;
        assert_eq!(count(&world), (total, false), "{module}");
    }
    world.write("number.txt", "1");
    assert_eq!(count(&world), (total + 1.0, false));
    world.write("unrelated.py", "N = 1");
    assert_eq!(count(&world), (total + 1.0, true));
}

#[test]
fn a_result_is_not_cached_if_a_module_changes_while_it_is_made() {
    let (world, _postgres) = project(
        r#"
import helper, os

def count():
    if helper.N == 1:
        os.system("echo 'N = 2' > helper.py")
    return {"n": helper.N}
"#,
    );
    world.write("helper.py", "N = 1");
    assert_eq!(count(&world), (1.0, false));
    let log = world.millrace(&["logs", "last", "count"]).ok();
    log.prints("not cached: helper.py changed while the step ran");
    assert_eq!(count(&world), (2.0, false));
}

#[test]
fn a_file_that_native_code_reads_counts_if_the_code_or_the_params_name_it() {
    let (world, _postgres) = project(
        r#"
import pathlib, polars

def count(path):
    with open("calls.log", "a") as log:
        print("called", file=log)
    beside = pathlib.Path(__file__).parent / "tables" / "rates.csv"
    sources = ["regions.csv", "parts/*.csv", beside, path]
    return {"n": sum(polars.scan_csv(it).collect()["n"].sum() for it in sources)}
"#,
    );
    let count = || counted(&world.run(&alone("count", "params: {path: given.csv}"), &[]));
    let files = [
        "regions.csv",
        "parts/a.csv",
        "tables/rates.csv",
        "given.csv",
    ];
    for file in files {
        world.write(file, "n\n0\n");
    }
    assert_eq!(count(), (0.0, false));

    let mut total = 0.0;
    for file in files.into_iter().chain(["parts/b.csv"]) {
        world.write(file, "n\n1\n");
        total += 1.0;
        assert_eq!(count(), (total, false), "{file}");
    }
    world.write("unrelated.csv", "n\n1\n");
    assert_eq!(count(), (total, true));
}

#[test]
fn inputs_count_even_if_python_does_not_open_them() {
    let (world, _postgres) =
        project("import os\ndef count(): return {'n': os.path.getsize('data' + '.bin')}");
    let count = || counted(&world.run(&alone("count", "inputs: [data.bin]"), &[]));
    world.write("data.bin", "a");
    assert_eq!(count(), (1.0, false));
    assert_eq!(count(), (1.0, true));
    world.write("data.bin", "ab");
    assert_eq!(count(), (2.0, false));
}

#[test]
fn a_package_counts_by_its_version_if_the_function_uses_it() {
    let (world, _postgres) = project("import used\ndef count(): return {'n': used.N}");
    let run = |program: &str, arguments: &[&str]| {
        let status = world.program(program).args(arguments).status();
        assert!(status.unwrap().success());
    };
    run(
        python().to_str().unwrap(),
        &["-m", "venv", "--without-pip", "venv"],
    );
    let own = world.path("venv/bin/python");
    let world = world.with_env("MILLRACE_PYTHON", &own);
    let install = |name: &str, version: u32| {
        let wheel = super::shipping::make_wheel(&world, name, version);
        let mut uv = world.program(python().with_file_name("uv").to_str().unwrap());
        uv.args(["pip", "install", "--quiet", "--offline", "--no-cache"]);
        assert!(
            uv.arg("--python")
                .arg(&own)
                .arg(wheel)
                .status()
                .unwrap()
                .success()
        );
    };
    install("used", 1);
    install("unused", 1);
    assert_eq!(count(&world), (1.0, false));
    install("unused", 2);
    assert_eq!(count(&world), (1.0, true));
    install("used", 2);
    assert_eq!(count(&world), (2.0, false));
}
