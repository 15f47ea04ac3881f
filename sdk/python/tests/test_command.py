"""The `millrace` command, which in the Python package runs inside the interpreter."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import millrace
from millrace import _plugin_sdk

FLIGHTS = Path(__file__).parents[3] / "examples/flights/flights.csv.gz"


def write_pipeline(**steps):
    Path("pipeline.yaml").write_text(json.dumps({"steps": steps}))
    return "pipeline.yaml"


def shell(script):
    return {"uses": "exec", "cache": False, "with": {"command": ["sh", "-c", script]}}


def test_it_exits_with_the_statuses_of_the_binary(command):
    assert command("--version").stdout.startswith("millrace ")
    assert "Usage: millrace run" in command("run", "--no-such-flag", exits=2).stderr
    command("run", write_pipeline(fails=shell("exit 1")), exits=1)


def test_workers_and_postgres_import_nothing_from_the_working_folder(command, folder):
    for name in ("importlib", "millrace", "sitecustomize", "warnings"):
        Path(f"{name}.py").write_text("raise SystemExit('imported')")
    command("run", write_pipeline(only={"uses": "noop"}), MILLRACE_HOME=folder / "home")


def test_a_step_is_told_of_the_interpreter_unless_another_is_named(command, folder):
    pipeline = write_pipeline(tell=shell(f"printf %s $MILLRACE_PYTHON > {folder}/told"))
    command("run", pipeline)
    assert Path("told").read_text() == sys.executable
    command("run", pipeline, MILLRACE_PYTHON="/opt/other/python")
    assert Path("told").read_text() == "/opt/other/python"


def test_a_step_does_not_inherit_the_signals_that_python_ignores(command, folder):
    command("run", write_pipeline(tell=shell(f"grep SigIgn /proc/self/status > {folder}/ignored")))
    ignored = int(Path("ignored").read_text().split()[1], 16)
    assert [number for number in (signal.SIGPIPE, signal.SIGXFSZ) if ignored >> (number - 1) & 1] == []


def test_ctrl_c_cancels_a_run(spawn, wait_for, folder):
    process = spawn("run", write_pipeline(waits=shell(f"touch {folder}/started; sleep 600")))
    wait_for(Path("started").exists)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130


def test_ctrl_c_ends_a_command_that_does_not_listen_for_it(spawn):
    os.mkfifo("pipeline.yaml")
    process = spawn("check", "pipeline.yaml")
    with open("pipeline.yaml", "w"):
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT


def test_a_profile_names_the_functions_of_the_extension(command):
    raw = {"uses": "read", "with": {"path": str(FLIGHTS), "label": "late", "drop": ["flight", "tailnum"]}}
    train = {"uses": "gbdt", "in": "raw", "cache": False, "with": {"objective": "binary", "num_iterations": 100}}
    command("run", write_pipeline(raw=raw, train=train))
    command("profile", "last", "--to", "run.folded")
    assert ";millrace_learn::gbdt::" in Path("run.folded").read_text()


def test_a_home_that_the_machines_own_postgres_made_still_opens(command, wait_for, folder):
    programs = next(Path("/usr").glob("lib/postgresql/*/bin"), "/usr/bin")
    home = folder / "home"
    command("token", "create", "kept", "--role", "viewer", MILLRACE_HOME=home, MILLRACE_POSTGRES_BIN=programs)
    wait_for(lambda: not (home / "postgres/cluster/data/postmaster.pid").exists())
    assert "kept" in command("token", "list", MILLRACE_HOME=home).stdout


def test_a_new_plugin_gets_the_sdk_without_the_client(command):
    command("plugin", "new", "demo", "--lang", "python")
    assert not [path for path in Path("demo/millrace").iterdir() if path.stem in ("client", "_native.abi3")]
    subprocess.run([sys.executable, "-ES", "-m", "unittest"], cwd="demo", check=True)


def test_the_package_has_every_name_that_a_plugin_is_built_with():
    for name in _plugin_sdk.__all__:
        assert getattr(millrace, name) is getattr(_plugin_sdk, name)
