"""How good the models are, on real tables, against CatBoost, AutoGluon, LightGBM and Optuna.

QUALITY_PARTS picks some of the parts below, and QUALITY_TABLES=development the tables that defaults were chosen on.
"""

from __future__ import annotations

import os

from ...harness import Bench
from ...processes import Failed
from . import auto, search, seeds
from .contest import Contest

ON_REQUEST = True
PARTS = {"quick": auto.quick, "normal": auto.normal, "best": auto.best, "seeds": seeds.run, "search": search.run}


def run(bench: Bench) -> None:
    names = os.environ.get("QUALITY_PARTS", " ".join(PARTS)).split()
    if unknown := [name for name in names if name not in PARTS]:
        raise Failed(f"there is no part `{unknown[0]}`; choose from {', '.join(PARTS)}")
    contest = Contest.prepare(bench, reported=os.environ.get("QUALITY_TABLES") != "development")
    for name in names:
        PARTS[name](contest)
