"""Losses and times beside a peer's, table by table."""

from __future__ import annotations

from collections.abc import Mapping
from statistics import geometric_mean
from typing import NamedTuple

from ...harness import figure, print_table


class Result(NamedTuple):
    loss: float
    seconds: float


def compare(title: str, peer: str, results: Mapping[str, tuple[Result, Result]]) -> None:
    """Each table has our result, then the peer's. A ratio of losses below 1 is in our favour."""
    lines = [["", "Loss", peer, "Ratio", "Seconds", peer]]
    ratios = []
    for name, (ours, theirs) in results.items():
        ratios.append(ours.loss / theirs.loss)
        losses = [f"{ours.loss:.5g}", f"{theirs.loss:.5g}", f"{ratios[-1]:.3f}"]
        lines.append([name, *losses, figure(ours.seconds), figure(theirs.seconds)])
    totals = [figure(sum(pair[side].seconds for pair in results.values())) for side in (0, 1)]
    wins = f"All: lower on {sum(ratio < 1 for ratio in ratios)} of {len(ratios)}"
    print_table(title, [*lines, [wins, "", "", f"{geometric_mean(ratios):.3f}", *totals]])
