import pickle
from types import SimpleNamespace
from typing import Any

from wit_world.exports import transform as exported
from wit_world.imports import types as wit

from ..errors import Invalid
from ..kinds import Layout
from . import wire
from .common import about, guarded, new_plugin, plugin_class

# The bindings make a new `Transform` for every call.
session = SimpleNamespace(plugin=None, loaded=False, fitted=None, outputs=[])


class Transform:
    def describe(self) -> Any:
        plugin = plugin_class()
        accepts = [wit.DataType(accepted.value) for accepted in plugin.accepts]
        layout = exported.Layout(plugin.layout.value)
        return exported.Description(wit.About(**about), accepts, layout, plugin.fits, plugin.uses_label)

    @guarded
    def open(self, options: str, fields: list[Any], label: Any) -> None:
        label = None if label is None else wire.read_field(label)
        session.plugin = new_plugin(options, [wire.read_field(field) for field in fields], label)

    @guarded
    def fit(self, batch: Any) -> bytes:
        rows = wire.read_batch(batch)
        return pickle.dumps(session.plugin.refit(session.fitted, rows) if session.loaded else session.plugin.fit(rows))

    @guarded
    def merge(self, earlier: bytes, later: bytes) -> bytes:
        return pickle.dumps(session.plugin.merge(pickle.loads(earlier), pickle.loads(later)))

    @guarded
    def finish(self, summary: bytes) -> Any:
        fitted = session.plugin.finish(pickle.loads(summary))
        outcome = wit.Outcome_Again if session.plugin.needs_another_pass(fitted) else wit.Outcome_Done
        return outcome(pickle.dumps(fitted))

    @guarded
    def load(self, fitted: bytes) -> list[Any]:
        session.loaded, session.fitted = True, pickle.loads(fitted) if fitted else None
        session.outputs = list(session.plugin.outputs(session.fitted))
        return [wire.write_field(field) for field in session.outputs]

    @guarded
    def apply(self, batch: Any) -> list[Any]:
        columns = list(session.plugin.apply(session.fitted, wire.read_batch(batch)))
        spared = session.plugin.layout is Layout.FILLS_NULLS
        fields = [session.outputs[position] for position in batch.positions] if spared else session.outputs
        if len(columns) != len(fields):
            raise Invalid(f"the plugin returned {len(columns)} columns in place of {len(fields)}")
        return [wire.write_column(cells, field) for cells, field in zip(columns, fields, strict=True)]
