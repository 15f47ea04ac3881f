"""Runs a plugin natively, in the way the host would. A table is a `dict` from names to lists of cells.

States are saved and restored between calls, so one that cannot survive that fails here too.
`millrace plugin test` checks the built plugin against the rest of the contract.
"""

import hashlib
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import host
from .batch import Batch, Cell, Column, DataType, Field, Target
from .kinds import Trainer, Transform
from .options import parse

Table = Mapping[str, Sequence[Cell]]

record: host.Recorder = host.backend
"""What plugins have told the host."""

_TYPES = {
    bool: DataType.BOOLEAN,
    int: DataType.INTEGER,
    float: DataType.FLOAT64,
    str: DataType.TEXT,
    list: DataType.TEXT_LIST,
    dict: DataType.VECTOR,
}


@dataclass
class FittedTransform:
    """A transform after `fit`."""

    plugin: Transform[Any, Any, Any]
    state: Any

    def apply(self, table: Table, *, training: bool = False) -> dict[str, list[Cell]]:
        """Encodes new rows, or with `training` the rows that were fitted."""
        batch = _batch(self.plugin.fields, table, None, slice(None), keys=training)
        columns = zip(self.plugin.outputs(self.state), self.plugin.apply(self.state, batch), strict=True)
        return {field.name: list(cells) for field, cells in columns}


@dataclass
class TrainedModel:
    """A trainer after `train`."""

    plugin: Trainer[Any, Any]
    model: Any

    def predict(self, table: Table) -> list[list[float]]:
        """For each row, one value or a probability for each class."""
        batch = _batch(self.plugin.features, table, None, slice(None), keys=False)
        return [list(row) for row in self.plugin.predict(self.model, batch)]


def fit(
    transform: type[Transform[Any, Any, Any]],
    options: Mapping[str, Any],
    table: Table,
    label: Sequence[Cell] | None = None,
) -> FittedTransform:
    """Fits a transform in two halves, which are then merged."""
    label = label if transform.uses_label else None
    fields, parsed = _fields(table), parse(transform.options_type, dict(options))
    plugin = transform(parsed, fields, None if label is None else Field("label", _type_of(label)))
    halves = _halves(fields, table, label)
    state = _saved(plugin.finish(plugin.merge(*(_saved(plugin.fit(half)) for half in halves))))
    while plugin.needs_another_pass(state):
        state = _saved(plugin.finish(plugin.merge(*[_saved(plugin.refit(state, half)) for half in halves])))
    return FittedTransform(transform(parsed, fields, None), state)


def train(
    trainer: type[Trainer[Any, Any]], options: Mapping[str, Any], table: Table, label: Sequence[Cell], target: Target
) -> TrainedModel:
    """Trains for as many passes as the trainer asks."""
    plugin = trainer(parse(trainer.options_type, dict(options)), _fields(table), target)
    model, complete = plugin.start(), False
    while not complete:
        for half in _halves(plugin.features, table, label):
            plugin.learn(model, half)
        complete = plugin.finish(model)
        model = _saved(model)
    return TrainedModel(plugin, model)


def _type_of(cells: Sequence[Cell]) -> DataType:
    return next((_TYPES[type(cell)] for cell in cells if cell is not None), DataType.FLOAT64)


def _fields(table: Table) -> list[Field]:
    def width(cells: Sequence[Cell]) -> int:
        return 1 + max((slot for cell in cells if isinstance(cell, dict) for slot in cell), default=0)

    return [Field(name, _type_of(cells), width(cells)) for name, cells in table.items()]


def _halves(fields: list[Field], table: Table, label: Sequence[Cell] | None) -> list[Batch]:
    middle = len(table[fields[0].name]) // 2
    return [_batch(fields, table, label, rows, keys=True) for rows in (slice(middle), slice(middle, None))]


def _batch(fields: list[Field], table: Table, label: Sequence[Cell] | None, rows: slice, *, keys: bool) -> Batch:
    indexes = range(len(table[fields[0].name]))[rows]
    return Batch(
        rows=len(indexes),
        columns=[Column(field.data_type, list(table[field.name][rows])) for field in fields],
        positions=list(range(len(fields))),
        label=None if label is None else Column(_type_of(label), list(label[rows])),
        keys=[int.from_bytes(hashlib.sha256(b"%d" % row).digest()[:8]) | 1 for row in indexes] if keys else [],
    )


def _saved(state: Any) -> Any:
    return pickle.loads(pickle.dumps(state))
