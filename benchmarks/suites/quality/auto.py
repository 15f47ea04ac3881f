"""`auto` at each effort, against the peer that the effort is meant to match."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from ...harness import figure, print_table, say
from .contest import Contest, Table
from .results import Result, compare

QUICK_ROWS = 10_000
AUTOGLUON_TIMES = 10
AUTOGLUON_LEAST_SECONDS = 20


def quick(contest: Contest) -> None:
    against_defaults(contest, "quick", "LightGBM")
    lines = [["", "The step, s", "The whole command, s"]]
    for table in contest.tables:
        if table.rows() >= QUICK_ROWS:
            lines.append([table.name, *map(figure, time_quick(contest, table))])
    print_table(f"`quick` on {QUICK_ROWS:,} rows, from an empty home", lines)


def normal(contest: Contest) -> None:
    against_defaults(contest, "normal", "CatBoost")


def best(contest: Contest) -> None:
    results = {}
    for table in contest.tables:
        ours = train(contest, table, "best")
        seconds = max(AUTOGLUON_TIMES * ours.seconds, AUTOGLUON_LEAST_SECONDS)
        theirs = contest.peer("quality_autogluon", table, seconds=seconds)
        results[f"{table.name} ({theirs['models']} models)"] = (ours, Result(theirs["loss"], theirs["seconds"]))
        say(f"{table.name}: {ours}, against {theirs}")
    compare(f"`best`, against AutoGluon with {AUTOGLUON_TIMES} times as long", "AutoGluon", results)


def against_defaults(contest: Contest, effort: str, peer: str) -> None:
    results = {}
    for table in contest.tables:
        theirs = contest.peer("quality_defaults", table, engine=peer.lower())
        results[table.name] = (train(contest, table, effort), Result(theirs["loss"], theirs["seconds"]))
    compare(f"`{effort}`, against {peer}'s defaults", peer, results)


def train(contest: Contest, table: Table, effort: str) -> Result:
    """The peers are told the objective, so `auto` is too."""
    step = {"uses": "auto", "in": "raw", "with": {"effort": effort, "objective": table.objective}}
    run, losses = contest.millrace(table, {"train": step}, ["train"])
    return Result(losses["train"], run.step_seconds("raw", "train"))


def time_quick(contest: Contest, table: Table) -> tuple[float, float]:
    sample = Path(contest.bench.scratch, "sample.parquet")
    pd.read_parquet(f"{table.path}.train.parquet").sample(QUICK_ROWS, random_state=0).to_parquet(sample, index=False)
    run = contest.bench.millrace("quick.yaml", data=sample, objective=table.objective)
    return run.step_seconds("train"), run.seconds
