"""A model from a frame in one call."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from .. import _native
from . import frames
from .encoding import to_json
from .errors import BadInput, warn
from .model import Model
from .submit import execute

Columns = str | int | Iterable[str | int] | None


def fit(
    frame: Any,
    label: str | int,
    *,
    id: Columns = None,
    weight: str | int | None = None,
    group: str | int | None = None,
    drop: Columns = None,
    keep: Columns = None,
    types: Mapping[str, str] | None = None,
    nulls: Iterable[str | float] | None = None,
    split: bool | Mapping[str, Any] = True,
    effort: Literal["quick", "normal", "best"] | None = None,
    rounds: int | None = None,
    name: str = "fit",
    cache: bool = True,
    progress: bool | None = None,
    **options: Any,
) -> Model:
    """Trains a model on a frame, with the pipeline that `millrace init` would write for it.

    The `auto` step chooses the model, unless `rounds` or another of LightGBM's options asks for plain boosted trees.

    It is a run like any other: `model.run.source` is its pipeline, and the same call again comes from the cache.

    Args:
        frame: A pandas or Polars frame, anything that Arrow can read, or a dict of columns.
        label: The column to predict.
        id: Columns that identify a row. They are not features, and `predict` passes them on.
        weight: The column with each row's weight.
        group: A column whose rows stay together in a split, and are ranked against each other by `lambdarank`.
        drop: Columns or patterns to leave out.
        keep: Columns to learn from, even though they look like ids or seem to give the label away.
        types: `string`, `int`, `float`, `bool` or `timestamp` for a column or pattern, in place of its own type.
        nulls: Values that mean null, such as -999.
        split: `True` holds rows out, to measure the model by. `False` learns from all rows. A dict holds the options
            of the `split` step.
        effort: How much work `auto` spends. The default is `normal`.
        rounds: The most rounds of plain boosted trees.
        name: The pipeline's name, in lists of runs.
        cache: `False` trains again, whatever the cache holds.
        progress: Whether to show the steps as they run. By default they show in a terminal or a notebook.
        options: `objective`, `positive` and `seed`; or any of the `gbdt` step's, such as `num_leaves`.

    Raises:
        BadInput: The frame or an option was refused, and nothing ran.
        RunFailed: A step failed. The message is its own.
    """
    reading = {
        "label": name_of(label, "label"),
        "id": names_of(id, "id"),
        "weight": None if weight is None else name_of(weight, "weight"),
        "group": None if group is None else name_of(group, "group"),
        "drop": names_of(drop, "drop"),
        "types": {str(column): kind for column, kind in (types or {}).items()},
        "nulls": [] if nulls is None else list(nulls),
    }
    if effort is not None:
        options["effort"] = effort
    if rounds is not None:
        if "num_iterations" in options:
            raise BadInput("`rounds` and `num_iterations` are two names for one option")
        options["num_iterations"] = rounds
    choices = {"name": name, "keep": names_of(keep, "keep"), "split": split_options(split), "train": options}
    given = {option: value for option, value in reading.items() if value or option == "label"}

    table = frames.to_arrow(frame, leave_out=names_of(drop, "drop"))
    pipeline, warnings = _native.draft(table, to_json(given), to_json(choices))
    warn(warnings)
    run = execute(os.getcwd(), pipeline, {}, {"raw": table}, cache=cache, check=True, progress=progress)
    return run["report" if "report" in run else "train"].model()


def name_of(column: object, option: str) -> str:
    if not isinstance(column, str | tuple) and isinstance(column, Iterable):
        raise TypeError(f"`{option}` takes the name of a column of the frame, but got {type(column).__name__}")
    return str(column)


def names_of(columns: Columns, option: str) -> list[str]:
    if columns is None:
        return []
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        return [str(columns)]
    return [name_of(column, option) for column in columns]


def split_options(split: object) -> Mapping[str, Any] | None:
    if isinstance(split, Mapping):
        return split
    if not isinstance(split, bool):
        raise TypeError('`split` is True, False, or options such as {"fraction": 0.2}')
    return {} if split else None
