"""Trained models, in this process."""

import json
import os
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from .. import _native
from . import cells, display, frames, measurement
from .errors import BadInput, warn

if TYPE_CHECKING:
    from .runs import Run, Step


class Model:
    """Everything between raw rows and predictions. Get one from `fit`, `load` or `Step.model`.

    It needs no server, can be pickled, and may be used by many threads at once.
    """

    metrics: dict[str, float | None]
    """Those of the step or the registered version that it came from. A file holds none."""

    def __init__(
        self,
        native: _native.Model,
        *,
        allow_code: bool,
        figures: Mapping[str, Any],
        step: "Step | None" = None,
    ) -> None:
        """`figures` is a step or a registered version as the server gives it, or else empty."""
        self._native = native
        self._about = json.loads(native.describe())
        self._allow_code = allow_code
        self._as_json = partial(cells.as_json, exact_singles=self._about["numpy_floats"])
        self._step = step
        self._measured = figures.get("measured")
        self.metrics = dict(figures.get("metrics", {}))

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """For each of `metrics` that has one, the low and the high end of its 95% interval."""
        return measurement.intervals(self._measured)

    @property
    def features(self) -> list[str]:
        """The columns that rows must have to be scored."""
        return [name for name, _ in self._about["features"]]

    @property
    def label(self) -> str | None:
        """The column that it learnt to predict."""
        label: str | None = self._about["roles"].get("label")
        return label

    @property
    def classes(self) -> list[Any] | None:
        """`None` for a regression. Of two classes, the positive one is last."""
        return self._about["classes"] and list(self._about["classes"])

    @property
    def positive(self) -> Any:
        """The class that the column `probability` is about, if there are two."""
        return self._about["positive"]

    @property
    def run(self) -> "Run | None":
        """The run that it came from, unless it was loaded or unpickled."""
        return self._step.run if self._step else None

    def predict(self, rows: Any) -> Any:
        """Scores raw rows on all cores, without holding the GIL.

        Columns are found by name, and others are passed over. The result has a row for each of `rows`: the
        model's ids, `prediction`, and for classes `probability` or a `probability_CLASS` for each. It is a
        pandas frame with the same index, a Polars frame, or for anything else a `pyarrow.Table`.
        """
        if frames.is_pandas(rows):
            names = [name for name, _ in frames.pandas_columns(rows)]
            features, ids = self._native.find_columns(names)
            needed = {names[at] for at in features + ids if at is not None}
            table = frames.to_arrow(rows, leave_out=set(names) - needed)
        else:
            table = frames.to_arrow(rows)
            names = table.column_names
            features, ids = self._native.find_columns(names)
        for at in features:
            if at is not None and len(table.schema.get_all_field_indices(names[at])) > 1:
                raise BadInput(f"two columns are named `{names[at]}`")
        predictions, warnings = self._native.predict(table, self._allow_code)
        warn(warnings)
        return frames.like(rows, predictions, [at for at in ids if at is not None])

    def predict_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """Scores one raw row, such as `{"age": 31, "city": None}`, far sooner than `predict` would.

        The result has the same numbers, under the names of `predict`'s columns.
        """
        members = row if isinstance(row, dict) else dict(row)
        prediction, warnings = self._native.predict_row(members, self._as_json, self._allow_code)
        if warnings:
            warn(warnings)
        return prediction

    def save(self, path: str | os.PathLike[str]) -> None:
        """Replaces a file in one step. Its extension gives the format, as for `millrace export`."""
        warn(self._native.save(os.path.abspath(path)))

    def register(self, name: str, alias: str | None = None) -> int:
        """Adds it to the registry of the server that ran it, and gives its version. No gate is asked."""
        if not self._step:
            raise BadInput("only a model that comes straight from a run can be registered")
        return self._step.register(name, alias)

    def __getstate__(self) -> dict[str, Any]:
        figures = {"metrics": self.metrics, "measured": self._measured}
        return {"file": self._native.to_bytes(), "allow_code": self._allow_code, "figures": figures}

    def __setstate__(self, state: dict[str, Any]) -> None:
        native = _native.Model.from_bytes(state["file"])
        Model.__init__(self, native, allow_code=state["allow_code"], figures=state["figures"])

    def __repr__(self) -> str:
        facts = (f"  {name:11}  {display.printable(value)}" for name, value in self._facts())
        return "\n".join([self._title(), *facts])

    def _repr_html_(self) -> str:
        return display.table_html(self._title(), self._facts())

    def _title(self) -> str:
        return f"millrace model {self._about['digest'][:8]}"

    def _facts(self) -> list[tuple[str, str]]:
        facts = {
            "kind": self._about["summary"]["description"],
            "objective": self._about["objective"],
            "label": self.label,
            "classes": display.listed(self.classes or []),
            "positive": "" if self.positive is None else str(self.positive),
            "features": display.listed(self.features),
            "metrics": display.figures(self.metrics, self._measured),
            "measured on": self._measured and "{rows} rows ({part})".format_map(self._measured),
        }
        return [(name, value) for name, value in facts.items() if value]
