import json
from types import SimpleNamespace
from typing import Any

from wit_world.exports import metric as exported
from wit_world.imports import types as wit

from ..kinds import Scored
from . import wire
from .common import about, guarded, new_plugin

session = SimpleNamespace(plugin=None)


class Metric:
    def describe(self) -> Any:
        return wit.About(**about)

    @guarded
    def open(self, options: str, target: Any) -> None:
        session.plugin = new_plugin(options, wire.read_target(target))

    @guarded
    def observe(self, rows: Any) -> None:
        width, count = session.plugin.target.width, len(rows.labels)
        predictions = [rows.predictions[row * width : (row + 1) * width] for row in range(count)]
        session.plugin.observe(Scored(rows.labels, predictions, rows.weights or [1.0] * count))

    @guarded
    def finish(self) -> Any:
        report = session.plugin.finish()
        details = None if report.details is None else json.dumps(report.details, allow_nan=False)
        return exported.Report([(str(name), float(value)) for name, value in report.metrics.items()], details)
