"""What the tests share: a home with its own Postgres, a folder for each test, the command and servers."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

PATIENCE = 120


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """One for all tests, since a database is slow to make. So they share a cache and a registry."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("MILLRACE_", "OTEL_")):
                patch.delenv(name)
        patch.setenv("MILLRACE_HOME", str(folder))
        patch.setenv("OTEL_SDK_DISABLED", "true")
        if paths := os.environ.get("PYTHONPATH"):
            # Tests leave the folder that it may be relative to.
            patch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep))))
        yield folder


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, which starts empty."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


def command_line(arguments):
    return [sys.executable, "-P", "-m", "millrace", *map(str, arguments)]


def environment(variables):
    return os.environ | {name: str(value) for name, value in variables.items()}


@pytest.fixture
def command():
    """`command("run", "a.yaml", exits=1, NAME=value)` runs millrace, and gives its `stdout` and `stderr`."""

    def run(*arguments, exits=0, **variables):
        line = command_line(arguments)
        ended = subprocess.run(line, env=environment(variables), capture_output=True, text=True, timeout=PATIENCE)
        assert ended.returncode == exits, ended.stdout + ended.stderr
        return ended

    return run


@pytest.fixture
def spawn():
    """As `command`, but gives a `Popen` at once. It is stopped when the test ends."""
    processes = []

    def start(*arguments, stderr=None, **variables):
        processes.append(subprocess.Popen(command_line(arguments), env=environment(variables), stderr=stderr))
        return processes[-1]

    yield start
    for process in processes:
        process.terminate()
        process.wait(PATIENCE)


@pytest.fixture
def wait_for():
    """`wait_for(condition)` gives the first true value of `condition()`."""

    def wait(condition):
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.02)
        return value

    return wait


@pytest.fixture
def server(command, spawn, wait_for, tmp_path_factory):
    """`server("--allow-exec")` starts one with a home of its own, and gives the variables that lead to it."""

    def start(*arguments):
        home = tmp_path_factory.mktemp("server")
        token = command("token", "create", "tests", "--role", "admin", MILLRACE_HOME=home).stdout.strip()
        log = Path(home, "server.log")
        with log.open("w") as file:
            process = spawn("server", "--listen", "127.0.0.1:0", *arguments, stderr=file, MILLRACE_HOME=home)

        def listening():
            assert process.poll() is None, log.read_text()
            return re.search(r"listening on (\S+)\n", log.read_text())

        return {"MILLRACE_SERVER": wait_for(listening)[1], "MILLRACE_TOKEN": token}

    return start
