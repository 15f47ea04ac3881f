"""`run`, here and on a server, and what can be asked of a run."""

import datetime
import json
import os
import pickle
import pty
import signal
import subprocess
import sys
from pathlib import Path

import millrace
import nbclient
import nbformat
import pandas as pd
import polars as pl
import pytest

PEOPLE = pd.DataFrame({"name": ["ann", "bo", "cy"], "age": [31, -1, 52], "note": ["a", "b", "c"]})

PIPELINE = """
name: adults
params: {least: 18, key: name}
steps:
  people: {uses: read, with: {path: "absent/*.xlsx", sheet: Active, id: $key, drop: note, nulls: [-1]}}
  rows: {uses: sql, in: people, with: {query: "select name, age from data where age >= $least"}}
  saved: {uses: write, in: rows, with: {path: out.csv}}
"""

SLEEPER = """
import millrace
wait = {"uses": "exec", "with": {"command": ["sh", "-c", "echo $$ > pid.new; mv pid.new pid; exec sleep 600"]}}
millrace.run({"name": "sleeper", "steps": {"wait": wait}})
"""


def command_step(script):
    return {"steps": {"only": {"uses": "exec", "with": {"command": ["sh", "-c", script]}}}}


@pytest.fixture(params=["private", "remote"])
def anywhere(request, server, monkeypatch):
    if request.param == "remote":
        for name, value in server().items():
            monkeypatch.setenv(name, value)


def test_a_frame_stands_in_for_a_read_whose_options_still_apply(anywhere):
    Path("adults.yaml").write_text(PIPELINE)
    run = millrace.run("adults.yaml", {"least": 40}, {"people": PEOPLE})
    assert run["people"].table().to_pydict() == {"name": ["ann", "bo", "cy"], "age": [31, None, 52]}
    assert Path("out.csv").read_text() == "name,age\ncy,52\n"
    assert run.query("select sum(age) as total from people").to_pylist() == [{"total": 83}]
    assert "read 3 rows" in run["people"].logs() and "people: read 3 rows" in run.logs()
    assert (run["saved"].json, run.params["least"]) == ({"rows": 1}, 40)

    assert millrace.run("adults.yaml", tables={"people": pl.from_pandas(PEOPLE)})["people"].cached
    changed = millrace.run("adults.yaml", tables={"people": PEOPLE.assign(age=20)})
    assert changed["rows"].table().num_rows == 3
    assert [found.id for found in millrace.runs("adults", limit=3)][::2] == [changed.id, run.id]
    assert millrace.get_run(run.id[:8])["rows"].state == "succeeded"


def test_a_step_gives_intervals_and_slices_and_a_gate_its_verdict():
    rows = pd.DataFrame({"x": range(600), "shop": ["a", "b", None] * 200, "y": [x + x % 7 for x in range(600)]})
    gate = {"baseline": "sliced", "min_gain": 0}
    steps = {
        "raw": {"uses": "read", "with": {"label": "y"}},
        "split": {"uses": "split", "in": "raw", "with": {"fraction": 0.5}},
        "train": {"uses": "gbdt", "in": "split", "with": {"objective": "regression"}},
        "report": {"uses": "evaluate", "in": {"model": "train", "data": "split"}, "with": {"slices": ["shop"]}},
        "gate": {"uses": "gate", "in": "report", "with": gate},
        "publish": {"uses": "register", "in": "gate", "with": {"name": "sliced"}},
    }
    report = millrace.run({"steps": steps}, tables={"raw": rows})["report"]
    low, high = report.intervals["rmse"]
    assert low < report.metrics["rmse"] < high
    assert millrace.load("sliced").intervals == report.intervals
    slices = report.slices().to_pandas()
    assert report.slices()["value"].to_pylist() == ["a", "b", None]
    assert (slices["mae_low"] < slices["mae"]).all() and slices["rows"].sum() == report.measured["rows"]

    with pytest.raises(millrace.RunFailed) as rejected:
        millrace.run({"steps": steps}, tables={"raw": rows})
    assert rejected.value.step.comparison["differences"]["rmse"]["verdict"] == "within_noise"


def test_a_frame_is_read_by_a_registered_models_schema(anywhere):
    codes = pd.DataFrame({"code": ["1", "2", "x"] * 100, "y": [1.5, 2.5, 9.0] * 100})
    model = millrace.fit(codes, "y", rounds=20)
    model.register("by-code")
    steps = {
        "model": {"uses": "load_model", "with": {"ref": "by-code"}},
        "new": {"uses": "read", "in": {"schema": "model"}},
        "scores": {"uses": "predict", "in": {"model": "model", "data": "new"}},
    }
    run = millrace.run({"steps": steps}, tables={"new": {"code": [2, 1]}})
    assert run["new"].table()["code"].to_pylist() == ["2", "1"]
    assert run["scores"].table() == millrace.load("by-code").predict({"code": ["2", "1"]})


def test_a_frame_stands_in_for_a_database_without_its_secret():
    with_database = {"database": "WAREHOUSE", "query": "select * from people where born > $since"}
    step = {"uses": "read", "allow": {"secrets": ["WAREHOUSE"]}, "with": with_database}
    pipeline = {"params": {"since": "2020-01-01"}, "steps": {"people": step}}
    run = millrace.run(pipeline, {"since": datetime.date(2026, 6, 1)}, {"people": PEOPLE})
    assert run["people"].table().num_rows == 3


def test_a_frame_outlasts_gc_and_serves_a_retry_but_not_with_other_options(command):
    Path("adults.yaml").write_text(PIPELINE)
    run = millrace.run("adults.yaml", tables={"people": PEOPLE.assign(age=[71, 72, 73])})
    command("gc", "--grace", "0s")
    command("retry", run.id, "--from", "people", "-p", "least=73")
    assert Path("out.csv").read_text() == "name,age\ncy,73\n"
    assert "was read with other options" in command("retry", run.id, "-p", "key=age", exits=1).stderr


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"peple": PEOPLE}, "(?s)no step has that name.*did you mean `people`"),
        ({"people": PEOPLE, "rows": PEOPLE}, "`rows`, which is not a `read` step"),
        ({"people": PEOPLE[["age", "note"]]}, "the frame for `people`: there is no column `name`"),
    ],
)
def test_a_table_that_fits_no_step_is_refused(tables, message):
    Path("adults.yaml").write_text(PIPELINE)
    with pytest.raises(millrace.BadInput, match=message):
        millrace.run("adults.yaml", tables=tables)


def test_a_failure_is_an_exception_with_the_steps_own_error():
    pipeline = command_step("echo '<b>out of coffee' >&2; exit 3")
    with pytest.raises(millrace.RunFailed, match=r"(?s)step `only` of run \w+ failed.*3.*out of coffee") as raised:
        millrace.run(pipeline)
    assert (raised.value.run.state, raised.value.step.name) == ("failed", "only")
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    assert millrace.run(pipeline, check=False).state == "failed"

    run = millrace.run({"steps": {"raw": {"uses": "read", "with": {"path": "<img>.csv"}}}}, check=False)
    assert "&lt;img&gt;" in run._repr_html_() and "<img>" not in run._repr_html_()


def test_the_tasks_of_a_sweep_have_their_own_models():
    train = {"uses": "gbdt", "in": "split", "with": {"num_iterations": 3}, "sweep": {"num_leaves": [2, 4]}}
    steps = {
        "raw": {"uses": "read", "with": {"label": "y"}},
        "split": {"uses": "split", "in": "raw", "with": {"fraction": 0.2}},
        "train": train,
    }
    run = millrace.run({"steps": steps}, tables={"raw": {"x": range(300), "y": range(300)}})
    small, large = run["train"].tasks()
    assert large.options == {"num_leaves": 4}
    assert large.model().metrics["rmse"] < small.metrics["rmse"]
    assert large.report()["importances"][0]["feature"] == "x"
    with pytest.raises(millrace.BadInput, match="it is a sweep"):
        run["train"].model()


def test_each_run_has_the_folder_and_environment_of_its_moment(monkeypatch):
    for zone in ["UTC", "Asia/Tokyo"]:
        os.makedirs(zone)
        monkeypatch.chdir(zone)
        monkeypatch.setenv("TZ", zone)
        millrace.run(command_step("printenv TZ > zone"))
        assert Path("zone").read_text() == zone + "\n"


def test_the_private_server_is_started_again_after_a_rest_or_its_death(wait_for):
    run = millrace.run(command_step("echo kept"))
    run._server.rest()
    assert "kept" in run.logs()
    child = run._server._child
    os.kill(child._process.pid, signal.SIGKILL)
    wait_for(lambda: not child.is_alive())
    assert millrace.run(command_step("true")).state == "succeeded"


@pytest.mark.parametrize(("sent", "state"), [(signal.SIGINT, "cancelled"), (signal.SIGKILL, "failed")])
def test_ctrl_c_cancels_the_run_and_a_kill_leaves_nothing_running(sent, state, wait_for):
    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + SLEEPER
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE, start_new_session=True) as python:
        wait_for(lambda: Path("pid").exists() or python.poll())
        os.killpg(python.pid, sent)
        assert (b"KeyboardInterrupt" in python.stderr.read()) == (sent == signal.SIGINT)
    sleeper = Path("/proc", Path("pid").read_text().strip())
    wait_for(lambda: not sleeper.exists())
    wait_for(lambda: millrace.runs("sleeper")[0].state == state)


def test_progress_shows_in_a_terminal_and_not_in_a_pipe():
    line = [sys.executable, "-c", f"import millrace; millrace.run({json.dumps(command_step('true'))})"]
    assert subprocess.run(line, capture_output=True, check=True).stderr == b""
    screen, terminal = pty.openpty()
    subprocess.run(line, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)
    assert "\r\x1b[Kpreparing" in shown and "succeeded  only" in shown


def test_in_a_notebook_progress_is_one_table_that_ends_as_the_run_displays_itself():
    cell = nbformat.v4.new_code_cell(f"import millrace\nmillrace.run({json.dumps(command_step('true'))})")
    nbclient.execute(nbformat.v4.new_notebook(cells=[cell]), kernel_name="python3")
    progress, result = cell.outputs
    assert progress.data["text/html"] == result.data["text/html"]
    assert ">succeeded</td>" in result.data["text/html"]


def test_a_server_that_cannot_be_used_says_why(server, monkeypatch):
    monkeypatch.setenv("MILLRACE_STORE", "ftp://store")
    with pytest.raises(millrace.Error, match="MILLRACE_STORE must be"):
        millrace.runs()
    monkeypatch.delenv("MILLRACE_STORE")
    monkeypatch.setenv("MILLRACE_SERVER", server()["MILLRACE_SERVER"])
    with pytest.raises(millrace.Error, match="set MILLRACE_TOKEN"):
        millrace.runs()
