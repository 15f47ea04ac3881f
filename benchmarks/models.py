"""The three models that are scored and served. Each is trained once, and kept like the tables."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from .harness import Bench, say
from .processes import measure


@dataclass(frozen=True)
class Model:
    """A model's file, with rows that it takes. Their last column is `label`."""

    file: Path
    rows: Path


@dataclass(frozen=True)
class Subject:
    name: str
    title: str
    whole: Model
    """With its encoders, if it has any."""
    trees: Model
    """Without them: LightGBM's file has no place for encoders."""

    @property
    def lightgbm(self) -> Path:
        return self.trees.file.with_suffix(".txt")


def subjects(bench: Bench) -> Iterator[Subject]:
    rows = bench.rows or 200_000
    whole, encoded = reference(bench, bench.table("churn", rows))
    yield Subject("reference", "Reference, 100 trees", whole, trees(bench, encoded, "binary", 100))
    flights = trees(bench, bench.table("flights"), "binary", 500)
    yield Subject("flights", "Flights, 500 trees", flights, flights)
    classes = trees(bench, bench.table("multiclass", rows), "multiclass", 100)
    yield Subject("classes", "Ten classes, 1,000 trees", classes, classes)


def reference(bench: Bench, table: Path) -> tuple[Model, Path]:
    """The reference job's model, and its table once it is encoded."""
    model = Model(folder_for(bench, table) / "model.millrace", table)
    encoded = model.file.with_name(f"{table.stem}-encoded.parquet")
    if not model.file.exists():
        home = train(bench, "churn.yaml", data=table)
        export(bench, home, "features", bench.scratch / "features.parquet")
        features = pl.read_parquet(bench.scratch / "features.parquet")
        features.select(pl.exclude("split", "label"), "label").write_parquet(encoded)
        export(bench, home, "train", model.file)
    return model, encoded


def trees(bench: Bench, table: Path, objective: str, rounds: int) -> Model:
    model = Model(folder_for(bench, table) / "model.millrace", table)
    if not model.file.exists():
        home = train(bench, "trees.yaml", data=table, objective=objective, rounds=rounds)
        export(bench, home, "train", model.file.with_suffix(".txt"))
        export(bench, home, "train", model.file)
    return model


def folder_for(bench: Bench, table: Path) -> Path:
    folder = bench.data / "models" / table.stem
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def train(bench: Bench, pipeline: str, **params: object) -> Path:
    """Returns the home that has the run."""
    say(f"training a model on {params['data']}")
    home = Path(tempfile.mkdtemp(dir=bench.scratch))
    replace(bench, repeat=1).millrace(pipeline, home, **params)
    return home


def export(bench: Bench, home: Path, step: str, to: Path) -> None:
    measure([bench.binary, "export", f"last/{step}", "--to", to], bench.environment(home))
