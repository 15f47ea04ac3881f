"""1,000 tasks placed on 1,000 simulated executors, against taking them one at a time."""

from __future__ import annotations

import json

from ..harness import Bench, Row, build, report, say
from ..processes import measure

TASKS = 1_000
FIGURES = {
    "cost": "Total cost",
    "missed_labels": "Preferred labels missed",
    "remote_inputs": "Inputs on another executor",
    "seconds": "Time to place, s",
}
PEERS = {"first_fit": "First fit", "best_fit": "Best fit"}


def run(bench: Bench) -> None:
    say("building the placement benchmark")
    program = build("bench-placement")

    results = json.loads(measure([program, TASKS]).stdout)
    for peer, name in PEERS.items():
        rows = [Row(what, results["millrace"][figure], results[peer][figure]) for figure, what in FIGURES.items()]
        report(f"{TASKS:,} tasks on {TASKS:,} executors, against {name.lower()}", name, rows)
