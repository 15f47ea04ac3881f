"""A thousand runs on two servers and four executors, which are killed and paused at random (on request)."""

from __future__ import annotations

import http.client
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from ..harness import Bench, say
from ..processes import Failed
from ..team import Api, Team, started, wait_for

ON_REQUEST = True
RUNS = 1000
CLIENTS = 40
LEASE_SECONDS = 1
LONGEST_SECONDS = 900

NAP = {"uses": "exec", "with": {"command": ["sleep", "0.1"]}}
PIPELINE = {
    "steps": {
        "first": {"uses": "noop"},
        "nap": {**NAP, "after": ["first"]},
        "fan": {"uses": "noop", "in": "first", "sweep": {"n": [1, 2, 3]}},
        "last": {"uses": "noop", "after": ["nap", "fan"]},
    }
}

# Each counts what must never happen.
VIOLATIONS = {
    "runs that did not end": "select count(*) from millrace.runs where finished_at is null",
    "runs that failed for another cause than lost executors": """
        select count(*) from millrace.runs
        where state <> 'succeeded' and status->>'error' not like '%lost its executor 5 times%'""",
    "tasks without exactly one accepted result, or with one though they did not succeed": """
        select count(*) from millrace.tasks as t
        where (task->>'state' = 'succeeded')::int <> (
            select count(*) from millrace.attempts as a
            where (a.run_id, a.step, a.item) = (t.run_id, t.step, t.item)
                and finished_at is not null and failure is null
        )""",
    "attempts that never ended": "select count(*) from millrace.attempts where finished_at is null",
    "attempts that started before an input existed": """
        select count(*) from millrace.attempts as later
        join millrace.attempts as earlier on earlier.run_id = later.run_id and earlier.failure is null
            and (earlier.step_name = 'first' and later.step_name <> 'first'
                or later.step_name = 'last' and earlier.step_name <> 'last')
        where later.started_at < earlier.finished_at""",
    "runs with a gap in their events": """
        select count(*) from millrace.runs as r
        where (select count(*) = max(e.id) and max(e.id) = (status->>'last_event')::bigint
            from millrace.events as e where run_id = r.id) is not true""",
}


@dataclass
class Victim:
    kind: str
    start: Callable[[], subprocess.Popen[bytes]]
    process: subprocess.Popen[bytes]


def run(bench: Bench) -> None:
    runs = bench.rows or RUNS
    with started(bench) as team:
        lease = ("--lease", f"{LEASE_SECONDS}s")
        servers = [team.server(*lease) for _ in range(2)]
        urls = [url for _, url in servers]

        def restart(url: str) -> subprocess.Popen[bytes]:
            return team.server(*lease, port=urlsplit(url).port or 0)[0]

        victims = [Victim("server", partial(restart, url), process) for process, url in servers]
        for index in range(4):
            start = partial(team.executor, ",".join(urls[:: 1 if index % 2 else -1]), "--cpu", 4, "--allow-exec")
            victims.append(Victim("executor", start, start()))

        began, finished = time.monotonic(), threading.Event()
        with ThreadPoolExecutor(CLIENTS + 1) as threads:
            tormenting = threads.submit(torment, victims, finished)
            try:
                states = Counter(threads.map(partial(see_through, team, urls, began + LONGEST_SECONDS), range(runs)))
            finally:
                finished.set()
            faults = tormenting.result()
        print(f"\n## Soak\n\n{runs:,} runs in {time.monotonic() - began:.0f} s: {dict(states)}")
        print(f"Faults: {dict(sorted(faults.items()))}")
        check(team, runs)
    wait_for("every worker to be gone", lambda: not strays(bench))
    print("No process was left behind.")


def torment(victims: list[Victim], finished: threading.Event) -> Counter[str]:
    draw, faults = random.Random(1), Counter[str]()
    while not finished.wait(draw.uniform(0.1, 0.8)):
        victim = draw.choice(victims)
        if draw.random() < 0.5:
            victim.process.kill()
            victim.process.wait()
            victim.process = victim.start()
            faults[f"{victim.kind}s killed"] += 1
        else:
            victim.process.send_signal(signal.SIGSTOP)
            time.sleep(draw.uniform(0, 2 * LEASE_SECONDS))
            victim.process.send_signal(signal.SIGCONT)
            faults[f"{victim.kind}s paused"] += 1
    return faults


def see_through(team: Team, urls: list[str], deadline: float, number: int) -> str:
    """Submits one run and waits for its end, as a careful client would: under one key, on any server that answers."""
    path = None
    while time.monotonic() < deadline:
        api = Api(random.choice(urls), team.token, timeout=5)
        try:
            if path is None:
                state = api.call("POST", "runs", {"pipeline": PIPELINE, "no_cache": True}, key=str(number))
                path = f"runs/{state['id']}?wait_ms=2000"
            state = api.call("GET", path)
            if state["finished_at"]:
                return str(state["state"])
        except (OSError, http.client.HTTPException):
            time.sleep(0.1)
        except Failed as refusal:
            if "answered 503" not in str(refusal):
                raise
        finally:
            api.connection.close()
    return "unfinished"


def check(team: Team, runs: int) -> None:
    say("checking the database")
    lost = team.query("select count(*) from millrace.attempts where failure is not null")
    print(f"Attempts that were lost and made again: {lost}")
    counts = {what: int(team.query(sql)) for what, sql in VIOLATIONS.items()}
    counts["runs too many or too few"] = abs(int(team.query("select count(*) from millrace.runs")) - runs)
    for what, count in counts.items():
        print(f"{count} {what}")
    if any(counts.values()):
        raise Failed("the soak broke an invariant")


def strays(bench: Bench) -> list[Path]:
    """The processes whose command line names this soak's folder, as every worker's does."""

    def is_ours(process: Path) -> bool:
        try:
            return bytes(bench.scratch) in (process / "cmdline").read_bytes()
        except OSError:
            return False

    return [process for process in Path("/proc").glob("[0-9]*") if is_ours(process)]
