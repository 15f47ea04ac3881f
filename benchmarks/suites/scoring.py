"""Batch scoring with three models, against LightGBM, XGBoost, lleaves and TL2cgen on the same trees.

The peers get encoded rows as a matrix of numbers in memory. millrace is timed in two ways. In memory is
`Scorer::score` on an Arrow record batch, which also matches the columns, looks up text, counts nulls and picks each
row's class. The `predict` step besides loads the model, reads the rows from the store and stores the result durably.
"""

from __future__ import annotations

import json
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..harness import Bench, build, figure, print_table
from ..models import Model, Subject, export, subjects
from ..processes import measure

TIMES = 3
"""In memory, everyone's time is the fastest of so many."""

SETTINGS: dict[str, list[list[str]]] = {
    "lightgbm": [[]],
    "xgboost": [[]],
    "lleaves": [["--block", "34"], ["--block", "8"]],
    "tl2cgen": [[], ["--quantize"]],
}


def run(bench: Bench) -> None:
    program = build("bench-scoring")
    for subject in subjects(bench):
        compare(bench, program, subject)


def compare(bench: Bench, program: str, subject: Subject) -> None:
    expected = bench.scratch / "expected.parquet"
    memory = memory_seconds(bench, program, subject.trees)
    step = step_seconds(bench, subject.trees, expected)
    lines = [
        ["", "Seconds", "Ratio to millrace in memory", "Ratio to the step"],
        ["millrace, in memory", figure(memory), "", ""],
        ["millrace, the predict step", figure(step), "", ""],
    ]
    for engine in SETTINGS:
        peer, setting = fastest(bench, engine, subject, expected)
        seconds = peer["seconds"]
        name = " ".join([engine, peer["version"], *setting])
        lines.append([name, figure(seconds), f"{seconds / memory:.2f}x", f"{seconds / step:.2f}x"])
    if subject.whole != subject.trees:
        lines += [
            ["millrace with encoders, in memory", figure(memory_seconds(bench, program, subject.whole)), "", ""],
            ["millrace with encoders, the step", figure(step_seconds(bench, subject.whole, expected)), "", ""],
        ]
    print_table(f"{subject.title}: {peer['rows']:,} rows of {peer['features']} features", lines)


def memory_seconds(bench: Bench, program: str, model: Model) -> float:
    command = [program, model.file, model.rows, bench.scratch / "plugins", TIMES]
    environment = {**os.environ, "RAYON_NUM_THREADS": str(bench.threads)}
    return bench.median(lambda: float(json.loads(measure(command, environment).stdout)["seconds"]), float)


def step_seconds(bench: Bench, model: Model, predictions: Path) -> float:
    """From an empty home. Writes the `predictions`."""

    def once() -> float:
        with tempfile.TemporaryDirectory(dir=bench.scratch) as home:
            ours = replace(bench, repeat=1).millrace("scoring.yaml", Path(home), data=model.rows, model=model.file)
            export(bench, Path(home), "scores", predictions)
        return ours.step_seconds("scores")

    return bench.median(once, float)


def fastest(bench: Bench, engine: str, subject: Subject, expected: Path) -> tuple[dict[str, Any], list[str]]:
    """With its setting. A peer fails if its predictions are not those `expected`."""
    common = [subject.lightgbm, subject.trees.rows, expected, "--engine", engine]
    common += ["--threads", bench.threads, "--times", TIMES, "--compiled", bench.data / "compiled"]
    peers = [(bench.peer("baseline_scoring.py", *common, *setting).json, setting) for setting in SETTINGS[engine]]
    return min(peers, key=lambda pair: pair[0]["seconds"])
