"""The reference job's `gbdt` step on two one-thread executors, against one (1,000,000 rows)."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from ..harness import ROOT, Bench, Row, report, say
from ..processes import Failed
from ..team import Api, Team, started, wait_for

MODELLED_WORKERS = 40
LINK_BYTES_PER_SECOND = 10e9 / 8


@dataclass(frozen=True)
class Training:
    seconds: float
    cpu_seconds: float
    """Of the busiest rank."""
    peak_mib: float
    """Of the largest rank."""
    digest: str
    auc: float
    sent: list[tuple[int, int]]
    """For each rank of a gang, the bytes that it sent before the first tree, and for each tree."""


def run(bench: Bench) -> None:
    rows = bench.rows or 1_000_000
    table = bench.table("churn", rows).name
    encoding, _ = (ROOT / "pipelines/churn.yaml").read_text().split("  report:")
    with started(bench) as team:
        _, url = team.server("--data-root", bench.data)
        api = Api(url, team.token)

        def train(workers: int) -> Training:
            say(f"training with `workers: {workers}`")
            pipeline = f"{encoding}    workers: {workers}\n    cache: false\n"
            state = on_new_executors(team, api, url, [1] * workers, {"pipeline": pipeline, "params": {"data": table}})
            return measured(api, state)

        say("encoding the table")
        request = {"pipeline": encoding.split("  train:")[0], "params": {"data": table}}
        on_new_executors(team, api, url, [bench.threads], request)
        # In turns, so that a slow spell of the machine falls on both.
        turns = [(train(1), train(2)) for _ in range(bench.repeat)]

    if len({training.digest for turn in turns for training in turn}) > 1:
        raise Failed("the model depends on the number of workers")
    one, two = (sorted(runs, key=lambda it: it.seconds)[bench.repeat // 2] for runs in zip(*turns, strict=True))
    report(
        f"`gbdt` on churn, {rows:,} rows, with one thread to a worker",
        "1 worker",
        [
            Row("Bin and train, s", two.seconds, one.seconds),
            Row("CPU time of a worker, s", two.cpu_seconds, one.cpu_seconds),
            Row("Peak memory of a worker, MiB", two.peak_mib, one.peak_mib),
            Row("AUC", two.auc, one.auc, "score"),
        ],
        ours="2 workers",
    )
    print(f"\nBoth models are {one.digest[:12]}. Each of two needs {two.peak_mib / one.peak_mib:.0%} of one's memory.")
    print_traffic(two)


def on_new_executors(team: Team, api: Api, url: str, threads: list[int], request: object) -> Any:
    """Runs a pipeline to its end. The executors are new, so that no worker holds memory from earlier work."""
    executors = [team.executor(url, "--cpu", 1, "--threads", count) for count in threads]
    wait_for("the executors", lambda: len(api.call("GET", "executors")) == len(threads))
    state = api.run(request)
    if state["state"] != "succeeded":
        raise Failed(f"the run {state['state']}: {state['error']}")
    for executor in executors:
        executor.terminate()
        executor.wait()
    wait_for("the executors to leave", lambda: not api.call("GET", "executors"))
    return state


def measured(api: Api, state: Any) -> Training:
    step = state["steps"]["train"]
    if step["attempts"] != 1:
        raise Failed(f"training took {step['attempts']} attempts")
    usages = [attempt["usage"] for attempt in api.call("GET", f"runs/{state['id']}/attempts?step=train")["items"]]
    log = "\n".join(line["text"] for line in api.call("GET", f"runs/{state['id']}/logs?step=train")["lines"])
    sent = re.findall(r"sent (\d+) bytes before the first tree, and (\d+) bytes per tree", log)
    return Training(
        step["seconds"],
        max(usage["cpu_seconds"] for usage in usages),
        max(usage["peak_memory"] for usage in usages) / 2**20,
        step["digest"],
        step["metrics"]["auc"],
        [(int(before), int(per_tree)) for before, per_tree in sent],
    )


def print_traffic(two: Training) -> None:
    before, per_tree = (sum(ranks) / 2 for ranks in zip(*two.sent, strict=True))
    print(f"A rank sends {before / 1e6:.1f} MB before the first tree, and {per_tree / 1e6:.2f} MB for each tree.")
    # A rank sends all of a histogram but its own part: one half in a gang of two.
    modelled = 2 * per_tree * (MODELLED_WORKERS - 1) / MODELLED_WORKERS
    print(
        f"A model, not a measurement: of {MODELLED_WORKERS} workers with as many rows each, one would send "
        f"{modelled / 1e6:.1f} MB for each tree ({modelled / LINK_BYTES_PER_SECOND * 1e3:.0f} ms at 10 Gbit/s), "
        f"and all together {MODELLED_WORKERS * modelled / 1e6:.0f} MB."
    )
