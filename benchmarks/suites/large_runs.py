"""How long a one-step run waits to be accepted while the server deals with a run at the limits."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..harness import Bench, Row, report, say
from ..processes import Failed
from ..team import Api, Team, started, wait_for

SWEEPS = 3
SIDES = (833, 100)
TASKS = SWEEPS * SIDES[0] * SIDES[1]
OUTPUTS = 300
OUTPUT_BYTES = 3_700_000
PATIENCE_SECONDS = 1800

# No executor has this label, so these tasks stay queued and the server's own work is all that is timed.
NOWHERE = {"uses": "noop", "placement": {"require": {"site": "nowhere"}}}


def run(bench: Bench) -> None:
    with started(bench) as team:
        server, url = team.server()
        api = Api(url, team.token)
        team.executor(url, "--cpu", 2)
        wait_for("the executor", lambda: api.call("GET", "executors"))
        api.run({"pipeline": {"steps": {"warm": {"uses": "noop"}}}})

        large = LargeRun(team, api)
        rows = [
            meanwhile(team, url, f"{TASKS:,} tasks submitted", lambda: large.submit(behind_a_step=False)),
            meanwhile(team, url, "and cancelled", large.cancel),
            meanwhile(team, url, "and retried", large.retry),
        ]
        large.cancel()
        rows.append(meanwhile(team, url, "expanded behind a step", lambda: large.submit(behind_a_step=True)))
        large.cancel()
        rows.append(meanwhile(team, url, f"{OUTPUTS} outputs of {OUTPUT_BYTES / 1e6} MB", large.put_out_json))

        large.submit(behind_a_step=False)
        server.kill()
        _, url = team.server()
        rows.append(meanwhile(team, url, "a restart with the last two live", lambda: None))
        report("The longest wait of a one-step run, s", "all of the work", rows, ours="wait")


def meanwhile(team: Team, url: str, what: str, work: Callable[[], None]) -> Row:
    """Submits one-step runs, one after another, until `work` is done."""
    say(what)
    api = Api(url, team.token)
    start = time.perf_counter()
    waits: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        while not waits or not working.done():
            sent = time.perf_counter()
            api.call("POST", "runs", {"pipeline": {"steps": {"only": {"uses": "noop"}}}})
            waits.append(time.perf_counter() - sent)
            time.sleep(0.02)
        working.result()
    return Row(what, max(waits), time.perf_counter() - start)


class LargeRun:
    """Each method returns once the server has stored all that follows from it."""

    def __init__(self, team: Team, api: Api) -> None:
        self.team = team
        self.api = api
        self.id = ""

    def submit(self, behind_a_step: bool) -> None:
        sweep = {"x": list(range(SIDES[0])), "y": list(range(SIDES[1]))}
        after = {"after": ["first"]} if behind_a_step else {}
        steps: dict[str, Any] = {f"s{index}": NOWHERE | after | {"sweep": sweep} for index in range(SWEEPS)}
        first = {"first": {"uses": "noop", "cache": False}} if behind_a_step else {}
        self.start(first | steps)
        self.wait_until_stored("ready", step=len(first) + SWEEPS - 1)

    def cancel(self) -> None:
        self.api.call("POST", f"runs/{self.id}/cancel", {})
        self.wait_for(f"select from millrace.runs where id = '{self.id}' and state = 'cancelled'")

    def retry(self) -> None:
        self.api.call("POST", f"runs/{self.id}/retry", {})
        self.wait_until_stored("ready", step=SWEEPS - 1)

    def put_out_json(self) -> None:
        wide = {"uses": "noop", "with": {"text": "x" * OUTPUT_BYTES}, "sweep": {"n": list(range(OUTPUTS))}}
        self.start({"wide": wide, "last": NOWHERE | {"after": ["wide"]}})
        self.wait_for(f"select from millrace.tasks where run_id = '{self.id}' and step = 1")

    def start(self, steps: dict[str, Any]) -> None:
        self.api.connection.close()
        self.id = self.api.call("POST", "runs", {"pipeline": {"steps": steps}})["id"]

    def wait_until_stored(self, state: str, step: int) -> None:
        """Tasks are dealt with in order, so the last one tells."""
        last = f"run_id = '{self.id}' and step = {step} and item = {TASKS // SWEEPS - 1}"
        self.wait_for(f"select from millrace.tasks where {last} and task->>'state' = '{state}'")

    def wait_for(self, rows: str) -> None:
        def look() -> bool:
            time.sleep(0.2)
            if error := self.team.query(f"select status->>'error' from millrace.runs where id = '{self.id}'"):
                raise Failed(error)
            return self.team.query(f"select exists ({rows})") == "t"

        wait_for("the large run", look, PATIENCE_SECONDS)
