"""Servers and executors as separate processes, on a private Postgres with fsync on."""

from __future__ import annotations

import http.client
import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from .harness import Bench
from .processes import Failed, measure

T = TypeVar("T")


def wait_for(what: str, look: Callable[[], T | None], seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (found := look()):
        if time.monotonic() > deadline:
            raise Failed(f"gave up waiting for {what}")
        time.sleep(0.02)
    return found


class Api:
    """One connection to one server."""

    def __init__(self, url: str, token: str, timeout: float = 120) -> None:
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=timeout)
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def call(self, method: str, path: str, body: object = None, key: str | None = None) -> Any:
        headers = {**self.headers, "Idempotency-Key": key} if key else self.headers
        self.connection.request(method, f"/api/v1/{path}", None if body is None else json.dumps(body), headers)
        response = self.connection.getresponse()
        reply = response.read()
        if response.status >= 400:
            raise Failed(f"{method} {path} answered {response.status}: {reply.decode()}")
        return json.loads(reply)

    def run(self, request: object) -> Any:
        """Submits a run, and returns it when it has ended."""
        state = self.call("POST", "runs", request)
        while state["state"] in ("queued", "running"):
            state = self.call("GET", f"runs/{state['id']}?wait_ms=30000")
        return state


@dataclass
class Team:
    bench: Bench
    home: Path
    token: str = ""
    database_url: str = ""
    processes: list[subprocess.Popen[bytes]] = field(default_factory=list)

    def spawn(self, *args: object, **variables: str) -> tuple[subprocess.Popen[bytes], Path]:
        """Starts a command, and returns it with the file that its messages go to."""
        log = self.bench.scratch / f"{args[0]}-{len(self.processes)}.log"
        with log.open("w") as errors:
            environment = {**self.bench.environment(self.home), **variables}
            process = subprocess.Popen([self.bench.binary, *map(str, args)], env=environment, stderr=errors)
        self.processes.append(process)
        return process, log

    def server(self, *args: object, port: int = 0) -> tuple[subprocess.Popen[bytes], str]:
        """Returns it with its URL."""
        process, log = self.spawn("server", "--listen", f"127.0.0.1:{port}", "--executors", 0, *args)
        return process, wait_for("the server", lambda: re.search(r"listening on (\S+)\n", log.read_text()))[1]

    def executor(self, urls: str, *args: object) -> subprocess.Popen[bytes]:
        return self.spawn("executor", *args, MILLRACE_SERVER=urls, MILLRACE_TOKEN=self.token)[0]

    def query(self, sql: str) -> str:
        psql = Path(os.environ.get("MILLRACE_POSTGRES_BIN", "")) / "psql"
        return measure([psql, self.database_url, "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql]).stdout.strip()


@contextmanager
def started(bench: Bench) -> Iterator[Team]:
    """A team with a database and an admin token. Whatever it starts is ended afterwards."""
    team = Team(bench, bench.scratch / "home")
    try:
        # The private Postgres runs for as long as any command uses it, and this one then does nothing at all.
        holder, _ = team.server("--no-retention", "--no-auth")
        sockets = (team.home / "postgres/cluster/data/postmaster.pid").read_text().splitlines()[4]
        team.database_url = f"postgresql://millrace@/postgres?host={sockets}"
        create = [bench.binary, "token", "create", "benchmark", "--role", "admin"]
        team.token = measure(create, bench.environment(team.home)).stdout.strip()
        holder.send_signal(signal.SIGSTOP)
        yield team
    finally:
        for process in team.processes:
            process.kill()
            process.wait()
        wait_for("Postgres to stop", lambda: not (team.home / "postgres/cluster/data/postmaster.pid").exists())
