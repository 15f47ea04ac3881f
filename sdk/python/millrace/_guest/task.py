import json
from typing import Any

from wit_world.imports import types as wit

from ..kinds import Input, Inputs
from .common import about, guarded, new_plugin


class Task:
    def describe(self) -> Any:
        return wit.About(**about)

    @guarded
    def run(self, options: str, inputs: str) -> str:
        ports = json.loads(inputs)
        single = _input(ports["in"]) if "in" in ports else None
        output = new_plugin(options).run(Inputs(single, [_input(item) for item in ports.get("items", [])]))
        return json.dumps(output, allow_nan=False)


def _input(result: dict[str, Any]) -> Input:
    return Input(result.get("output"), result.get("metrics", {}), result.get("options", {}))
