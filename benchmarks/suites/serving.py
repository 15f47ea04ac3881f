"""One row at a time over HTTP: `model serve` and a team's server, against LightGBM behind FastAPI.

millrace gets raw rows by column name, and encodes them. FastAPI gets encoded rows as lists of numbers. The load comes
from wrk, on one thread of the same machine.
"""

from __future__ import annotations

import http.client
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

import polars as pl

from ..harness import ROOT, Bench, figure, print_table
from ..models import Subject, subjects
from ..processes import Failed, measure
from ..team import Api, Team, started, wait_for

BODIES = 1000
SECONDS = 2
CLIENTS = 64
FLOOD_CLIENTS = 256
FLOOD_ROWS = 1000


@dataclass(frozen=True)
class Target:
    """What is asked for again and again. Without `bodies`, which has one on each line, it is a GET."""

    url: str
    bodies: Path | None = None
    token: str = ""


@dataclass(frozen=True)
class Load:
    """What wrk saw."""

    seconds: float
    answered: int
    refused: int
    broken: int
    median_us: int
    p99_us: int

    @property
    def rate(self) -> float:
        return (self.answered - self.refused) / self.seconds


def run(bench: Bench) -> None:
    by_name = {subject.name: subject for subject in subjects(bench)}
    with started(bench) as team:
        server = team.server()[1]
        for subject in by_name.values():
            publish(team, subject.name, subject.whole.file)
            compare(team, server, subject)
        move_alias(team, by_name["flights"])
        flood(team, by_name["flights"])


def compare(team: Team, server: str, subject: Subject) -> None:
    bench = team.bench
    raw = write_bodies(bench, "raw", raw_rows(subject))
    encoded = write_bodies(bench, "encoded", encoded_rows(subject))
    route = route_of(subject)
    lines = [["", "One client, µs", "99th percentile", "From Python, µs", f"{CLIENTS} clients, requests/s"]]
    with model_serve(team, subject.whole.file) as url:
        lines.append(line(bench, "model serve", Target(f"{url}/api/v1/models/model/predict", raw)))
        lines.append(line(bench, "Its health check", Target(f"{url}/healthz")))
    lines.append(line(bench, "A team's server", Target(server + route, raw, team.token)))
    lines.append(line(bench, "Its health check", Target(f"{server}/healthz")))
    with fastapi(bench, subject) as url:
        lines.append(line(bench, "FastAPI, at its fastest", Target(f"{url}/fastest", encoded)))
        lines.append(line(bench, "FastAPI, as usually written", Target(f"{url}/usual", encoded)))
    print_table(f"{subject.title}: bodies of {raw.stat().st_size // BODIES:,} bytes; times are medians", lines)


def line(bench: Bench, name: str, target: Target) -> list[str]:
    # This also warms the server up.
    from_python = statistics.median(seconds for _, seconds in ask_in_turn(target, BODIES))
    alone = bench.median(lambda: without_errors(load(target, 1)), lambda it: it.median_us)
    crowd = bench.median(lambda: without_errors(load(target, CLIENTS)), lambda it: it.rate)
    return [name, *map(figure, [alone.median_us, alone.p99_us, from_python * 1e6, crowd.rate])]


def move_alias(team: Team, subject: Subject) -> None:
    """Fails if a request is dropped while an alias goes back and forth under load."""
    publish(team, subject.name, subject.lightgbm)
    bodies = write_bodies(team.bench, "raw", raw_rows(subject))
    with model_serve(team, f"{subject.name}@production") as url, ThreadPoolExecutor() as threads:
        loading = threads.submit(load, Target(url + route_of(subject), bodies), CLIENTS, 4 * SECONDS)
        api = Api(url, "")
        moves = 0
        while not loading.done():
            version = 1 + moves % 2
            promote = [team.bench.binary, "model", "promote", subject.name, version, "production"]
            measure(promote, team.bench.environment(team.home))
            wait_for_version(api, subject, version)
            moves += 1
    seen = without_errors(loading.result())
    print(f"\nAn alias moved {moves} times under {CLIENTS} clients. All {seen.answered:,} requests were answered.")


def wait_for_version(api: Api, subject: Subject, version: int) -> None:
    path = f"models/{subject.name}/predict"
    wanted = f"{subject.name}@{version}"
    wait_for(wanted, lambda: api.call("POST", path, {"rows": []})["model"] == wanted)


def flood(team: Team, subject: Subject) -> None:
    """Twice as many clients as are let in send large requests, and one more notes how soon it is answered."""
    bodies = team.bench.scratch / "large.jsonl"
    bodies.write_text(json.dumps({"rows": raw_rows(subject)[:FLOOD_ROWS]}) + "\n")
    with model_serve(team, subject.whole.file) as url, ThreadPoolExecutor() as threads:
        target = Target(f"{url}/api/v1/models/model/predict", bodies)
        calm = load(target, team.bench.threads)
        loading = threads.submit(load, target, FLOOD_CLIENTS, 2 * SECONDS)
        answers: list[tuple[int, float]] = []
        while not loading.done():
            answers += ask_in_turn(target, 1)
    flooded = loading.result()
    refusals = [seconds for status, seconds in answers if status == http.client.SERVICE_UNAVAILABLE]
    if not refusals:
        raise Failed(f"{FLOOD_CLIENTS} clients did not overload the server")
    print(
        f"\n{FLOOD_CLIENTS} clients that send {FLOOD_ROWS:,} rows at a time get {figure(flooded.rate)} requests a "
        f"second scored, against {figure(calm.rate)} without overload. {flooded.refused:,} were refused, in a "
        f"median of {figure(statistics.median(refusals) * 1e3)} ms, and {flooded.broken} got no answer."
    )


def load(target: Target, clients: int, seconds: int = SECONDS) -> Load:
    command: list[object] = ["wrk", "--threads", 1, "--connections", clients, "--duration", seconds, "--timeout", 10]
    if target.token:
        command += ["--header", f"Authorization: Bearer {target.token}"]
    command += ["--script", ROOT / "peers/load.lua", target.url, *([target.bodies] if target.bodies else [])]
    # Not `measure`, whose sampling of memory would take time from the server.
    output = subprocess.check_output(list(map(str, command)), text=True)
    return Load(**json.loads(output.splitlines()[-1]))


def without_errors(seen: Load) -> Load:
    if seen.refused or seen.broken:
        raise Failed(f"of {seen.answered} requests, {seen.refused} were refused and {seen.broken} got no answer")
    return seen


def ask_in_turn(target: Target, requests: int) -> Iterator[tuple[int, float]]:
    """Over one connection of Python's own client. Gives each answer's status and seconds."""
    url = urlsplit(target.url)
    connection = http.client.HTTPConnection(url.netloc, timeout=60)
    headers = {"Content-Type": "application/json"}
    if target.token:
        headers["Authorization"] = f"Bearer {target.token}"
    bodies = target.bodies.read_bytes().splitlines() if target.bodies else [b""] * requests
    for body in bodies[:requests]:
        start = time.perf_counter()
        connection.request("POST" if body else "GET", url.path, body or None, headers)
        response = connection.getresponse()
        response.read()
        yield response.status, time.perf_counter() - start


def raw_rows(subject: Subject) -> list[object]:
    rows = pl.read_parquet(subject.whole.rows, n_rows=BODIES).drop("label", "is_validation", strict=False)
    # Through Polars' JSON, which writes a float32 with no more digits than it has.
    return list(json.loads(rows.write_json()))


def encoded_rows(subject: Subject) -> list[object]:
    rows = pl.read_parquet(subject.trees.rows).drop("label")
    # Codes count through the sorted levels.
    rows = rows.with_columns(pl.col(pl.String).rank("dense") - 1).head(BODIES)
    return [list(row.values()) for row in json.loads(rows.write_json())]


def write_bodies(bench: Bench, name: str, rows: list[object]) -> Path:
    path = bench.scratch / f"{name}.jsonl"
    path.write_text("".join(json.dumps({"rows": [row]}, separators=(",", ":")) + "\n" for row in rows))
    return path


def route_of(subject: Subject) -> str:
    return f"/api/v1/models/{subject.name}@production/predict"


def publish(team: Team, name: str, model: Path) -> None:
    replace(team.bench, repeat=1).millrace("publish.yaml", team.home, model=model, name=name)


@contextmanager
def model_serve(team: Team, reference: object) -> Iterator[str]:
    """Gives its URL."""
    process, log = team.spawn("model", "serve", reference, "--listen", "127.0.0.1:0")
    try:
        yield wait_for("model serve", lambda: re.search(r"listening on (\S+)\n", log.read_text()))[1]
    finally:
        process.terminate()
        process.wait()


@contextmanager
def fastapi(bench: Bench, subject: Subject) -> Iterator[str]:
    """A uvicorn for each thread, on uvloop and httptools. Gives their URL.

    Each has a socket of its own on the same port, so that the kernel shares the clients evenly among them.
    """
    command = [sys.executable, "-m", "uvicorn", "peer_fastapi:app", "--app-dir", str(ROOT / "peers")]
    command += ["--loop", "uvloop", "--http", "httptools", "--no-access-log", "--no-server-header"]
    command += ["--no-proxy-headers", "--no-date-header"]
    environment = {**os.environ, "MODEL": str(subject.lightgbm), "OMP_NUM_THREADS": "1", "OTEL_SDK_DISABLED": "true"}
    port = 0
    workers = []
    log = bench.scratch / "uvicorn.log"
    try:
        with log.open("w") as errors:
            for _ in range(bench.threads):
                with socket.create_server(("127.0.0.1", port), reuse_port=True) as listener:
                    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    port, fd = listener.getsockname()[1], listener.fileno()
                    worker = [*command, "--fd", str(fd)]
                    workers.append(subprocess.Popen(worker, env=environment, pass_fds=[fd], stderr=errors))
        wait_for("uvicorn", lambda: log.read_text().count("Uvicorn running") == bench.threads)
        yield f"http://127.0.0.1:{port}"
    finally:
        for process in workers:
            process.terminate()
            process.wait()
