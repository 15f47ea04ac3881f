"""Runs millrace and its peers on the real tables. Each is judged by this code, on rows that it never saw a label of."""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ...harness import ROOT, Bench, Run, say
from ...peers import real_tables
from ...processes import measure

REQUIREMENTS = ROOT / "requirements-quality.txt"


@dataclass(frozen=True)
class Table:
    name: str
    objective: str
    path: Path
    """What comes before .train.parquet and .test.parquet."""
    group: str | None = None

    def rows(self) -> int:
        return len(pd.read_parquet(f"{self.path}.train.parquet", columns=["label"]))


@dataclass(frozen=True)
class Contest:
    bench: Bench
    python: Path
    """Has the peers."""
    folder: Path
    tables: list[Table]

    @classmethod
    def prepare(cls, bench: Bench, reported: bool) -> Contest:
        python = install_peers(bench.data / "quality-venv")
        folder = bench.data / "real"
        if not folder.exists():
            say(f"making {folder}")
            measure([python, ROOT / "tables" / "make_real.py", "--out", bench.scratch / "real"])
            (bench.scratch / "real").rename(folder)
        listed = [table for table in json.loads((folder / "tables.json").read_text()) if table["reported"] == reported]
        return cls(bench, python, folder, [Table(it["name"], it["objective"], folder / it["name"]) for it in listed])

    def peer(self, script: str, table: Table, **options: object) -> dict[str, Any]:
        """Runs a script of peers/, and gives the JSON that it printed last."""
        say(f"running {script} on {table.name}")
        options = {"objective": table.objective, "threads": self.bench.threads, **options}
        words = [word for name, value in options.items() if value is not None for word in (f"--{name}", value)]
        done = measure([self.python, "-m", f"benchmarks.peers.{script}", table.path, *words])
        return dict(json.loads(done.stdout.splitlines()[-1]))

    def millrace(self, table: Table, steps: Mapping[str, Any], models: Iterable[str]) -> tuple[Run, dict[str, float]]:
        """Runs `steps` after `raw`, from an empty home. Gives the loss of each step among `models`."""
        folder = Path(tempfile.mkdtemp(dir=self.bench.scratch))
        roles = {"label": "label"} | ({"group": table.group} if table.group else {})
        pipeline = {
            "raw": {"uses": "read", "with": {"path": f"{table.path}.train.parquet", **roles}},
            **steps,
            "new": {"uses": "read", "with": {"path": f"{table.path}.test.parquet", "drop": ["label"]}},
        }
        files = {model: folder / f"{model}.parquet" for model in models}
        for model, file in files.items():
            pipeline[f"{model}_scores"] = {"uses": "predict", "in": {"model": model, "data": "new"}}
            pipeline[f"{model}_file"] = {"uses": "write", "in": f"{model}_scores", "with": {"path": file.name}}
        source = folder / f"{table.name}.yaml"
        source.write_text(json.dumps({"name": "quality", "steps": pipeline}))
        run = self.bench.millrace(source)
        task = real_tables.load(str(table.path), table.objective, table.group)
        return run, {model: task.loss(predictions(file)) for model, file in files.items()}


def predictions(file: Path) -> Any:
    """The probability of the later class, that of each class in sorted order, or the value."""
    scores = pd.read_parquet(file)
    probabilities = scores.filter(regex="^probability")
    return (probabilities if probabilities.shape[1] else scores["prediction"]).squeeze().to_numpy()


def install_peers(venv: Path) -> Path:
    python = venv / "bin" / "python"
    stamp = venv / "requirements.installed"
    if not stamp.exists() or stamp.read_text() != REQUIREMENTS.read_text():
        say(f"installing the Python packages in {REQUIREMENTS.name} into {venv}")
        measure([sys.executable, "-m", "venv", venv])
        measure([python, "-m", "pip", "install", "--quiet", "-r", REQUIREMENTS])
        stamp.write_text(REQUIREMENTS.read_text())
    return python
