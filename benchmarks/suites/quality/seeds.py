"""`gbdt` against LightGBM with the same settings, by the losses of several seeds."""

from __future__ import annotations

import json
from statistics import mean

from ...harness import print_table
from .contest import Contest, Table

SEEDS = 8
SETTINGS = {"bagging_fraction": 0.8, "bagging_freq": 1, "feature_fraction": 0.8}
"""LightGBM's defaults draw nothing at random, so its seeds would not differ."""


def run(contest: Contest) -> None:
    ranking = Table("InstEval, ranked", "lambdarank", contest.folder / "InstEval", group="s")
    lines = [["", "Mean loss", "LightGBM's mean", "Its least", "Its most", "Ours is"]]
    for table in [*contest.tables, ranking]:
        peer = contest.peer("quality_seeds", table, settings=json.dumps(SETTINGS), seeds=SEEDS, group=table.group)
        theirs = peer["losses"]
        settings = {**SETTINGS, "objective": table.objective}
        steps = {f"s{seed}": {"uses": "gbdt", "in": "raw", "with": settings | {"seed": seed}} for seed in range(SEEDS)}
        ours = mean(contest.millrace(table, steps, steps)[1].values())
        verdict = "lower" if ours < min(theirs) else "within" if ours <= max(theirs) else "HIGHER"
        lines.append([table.name, *(f"{it:.5g}" for it in (ours, mean(theirs), min(theirs), max(theirs))), verdict])
    print_table(f"`gbdt` with LightGBM's settings, over {SEEDS} seeds", lines)
