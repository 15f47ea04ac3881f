"""One row at a time in the caller's process, against LightGBM's two ways (only on request).

millrace gets raw rows as dicts, and encodes them. LightGBM gets rows that are encoded already. `--millrace` must be
the command of a virtual environment that has the wheel.
"""

from __future__ import annotations

from ..harness import ROOT, Bench, figure, print_table
from ..models import subjects
from .python import in_wheel, require_wheel

ON_REQUEST = True

SCRIPT = "one_row.py"


def run(bench: Bench) -> None:
    require_wheel(bench)
    lines = [["", "`predict_row`", "99th percentile", "`Booster.predict`", "LightGBM's C API, fast path"]]
    for subject in subjects(bench):
        ours = in_wheel(bench, ROOT / "peers" / SCRIPT, "millrace", subject.whole.file, subject.whole.rows).json
        usual = bench.peer(SCRIPT, "lightgbm", subject.lightgbm, subject.trees.rows).json
        fast = bench.peer(SCRIPT, "lightgbm_c", subject.lightgbm, subject.trees.rows).json
        seconds = [ours["seconds"], ours["p99_seconds"], usual["seconds"], fast["seconds"]]
        lines.append([subject.title, *(figure(each * 1e6) for each in seconds)])
    print_table("One row from Python, median µs", lines)
