"""Handing steps that do nothing to another process, against DBOS's queue on the same Postgres."""

from __future__ import annotations

import json
import os
import statistics
import sys
import time

from ..harness import ROOT, Bench, Row, report, say
from ..processes import Failed, measure
from ..team import Api, Team, started, wait_for

SIZES = {"chain": 100, "fanout": 1000}
RUNS = 5
FINISHED_TASKS = 1_000_000


def run(bench: Bench) -> None:
    with started(bench) as team:
        if team.query("show fsync") != "on" or team.query("show synchronous_commit") != "on":
            raise Failed("Postgres must sync its commits")
        theirs = {shape: peer(bench, team, shape, steps) for shape, steps in SIZES.items()}

        _, url = team.server()
        team.executor(url, "--cpu", 64)
        api = Api(url, team.token)
        wait_for("the executor", lambda: api.call("GET", "executors"))
        seconds(api, "chain", 1, runs=1)
        ours = {shape: seconds(api, shape, steps) for shape, steps in SIZES.items()}
        rows = [Row(f"{shape} of {steps:,}, s", ours[shape], theirs[shape]) for shape, steps in SIZES.items()]
        report("Dispatch", "DBOS queue", rows)

        rows = [
            Row(f"{shape} of {steps:,}, s", ours[shape], seconds(api, shape, 10 * steps, runs=3))
            for shape, steps in SIZES.items()
        ]
        report("Ten times the steps", "ten times", rows, ours="as above")

        add_finished_tasks(team)
        rows = [Row(f"{shape} of {n:,}, s", ours[shape], seconds(api, shape, n)) for shape, n in SIZES.items()]
        report(f"With {FINISHED_TASKS:,} finished tasks in the database", "with them", rows, ours="without")


def peer(bench: Bench, team: Team, shape: str, steps: int) -> float:
    def once() -> float:
        say(f"running DBOS on a {shape} of {steps}")
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
        command = [sys.executable, ROOT / "peers/peer_dbos.py", shape, steps]
        printed = measure(command, {**environment, "DATABASE_URL": team.database_url}).stdout
        return float(json.loads(printed.splitlines()[-1])["seconds"])

    return bench.median(once, float)


def seconds(api: Api, shape: str, count: int, runs: int = RUNS) -> float:
    """The median time from sending the pipeline to having the finished run back."""
    say(f"running millrace on a {shape} of {count}")
    steps = {
        f"s{index}": {"uses": "noop", "with": {"value": index}}
        | ({"after": [f"s{index - 1}"]} if shape == "chain" and index else {})
        for index in range(count)
    }

    def once() -> float:
        start = time.perf_counter()
        state = api.run({"pipeline": {"steps": steps}, "no_cache": True})
        elapsed = time.perf_counter() - start
        if any(step["state"] != "succeeded" or step["cached"] for step in state["steps"].values()):
            raise Failed(f"not every step ran: {state['error']}")
        return elapsed

    return statistics.median(once() for _ in range(runs))


def add_finished_tasks(team: Team) -> None:
    """Copies the rows of a finished fan-out under new ids, as if it had run a thousand times."""
    say(f"adding {FINISHED_TASKS:,} finished tasks")
    tasks = SIZES["fanout"]
    team.query(f"""
        create temporary table original as
            select run_id as id from millrace.tasks group by run_id having count(*) = {tasks} limit 1;
        create temporary table copies as
            select gen_random_uuid() as id from generate_series(1, {FINISHED_TASKS // tasks});
        insert into millrace.runs (id, pipeline, state, version, status, created_at, finished_at, submitted_by)
            select copies.id, pipeline, state, version, status, created_at, finished_at, submitted_by
            from copies, millrace.runs join original using (id);
        insert into millrace.tasks (run_id, step, item, version, task, objects)
            select copies.id, step, item, version, task, objects
            from copies, millrace.tasks join original on original.id = run_id order by 1, 2;
        insert into millrace.attempts (
            id, run_id, step, step_name, item, number, rank, executor_id, executor_name, started_at, finished_at, usage
        )
            select gen_random_uuid(), copies.id, step, step_name, item, number, rank, executor_id, executor_name,
                started_at, finished_at, usage
            from copies, millrace.attempts join original on original.id = run_id order by 2, 3;
        insert into millrace.events (run_id, id, event)
            select copies.id, events.id, event from copies, millrace.events join original on original.id = run_id
            order by 1, 2;
    """)
    # What autovacuum and the checkpointer would have done over the weeks that so many runs take.
    team.query("vacuum analyze")
    team.query("checkpoint")
