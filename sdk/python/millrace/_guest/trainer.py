import pickle
from types import SimpleNamespace
from typing import Any

from wit_world.exports import trainer as exported
from wit_world.imports import types as wit

from . import wire
from .common import about, guarded, new_plugin, plugin_class

session = SimpleNamespace(plugin=None, model=None)


class Trainer:
    def describe(self) -> Any:
        accepts = [wit.DataType(accepted.value) for accepted in plugin_class().accepts]
        return exported.Description(wit.About(**about), accepts, exported.Problem(plugin_class().problem.value))

    @guarded
    def open(self, options: str, features: list[Any], target: Any) -> None:
        session.plugin = new_plugin(options, [wire.read_field(field) for field in features], wire.read_target(target))
        session.model = session.plugin.start()

    @guarded
    def learn(self, batch: Any) -> None:
        session.plugin.learn(session.model, wire.read_batch(batch))

    @guarded
    def finish(self) -> Any:
        outcome = wit.Outcome_Done if session.plugin.finish(session.model) else wit.Outcome_Again
        return outcome(pickle.dumps(session.model))

    @guarded
    def load(self, model: bytes) -> None:
        session.model = pickle.loads(model)

    @guarded
    def predict(self, batch: Any) -> list[float]:
        return [
            float(number) for row in session.plugin.predict(session.model, wire.read_batch(batch)) for number in row
        ]
