"""Packs a project's plugin.py into a component. `millrace plugin build` runs this.

Usage: python -m millrace.build COMPONENTIZE_PY WIT_FOLDER PROJECT OUTPUT
"""

import importlib
import inspect
import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from .kinds import exported
from .options import schema_of

ENTRY = """\
import plugin
from millrace._guest import {kind}, common

common.about.update({about!r})
{name} = {kind}.{name}
"""


def build(componentize: str, wit: Path, project: Path, output: Path) -> None:
    try:
        metadata = tomllib.loads((project / "pyproject.toml").read_text(encoding="utf-8-sig"))["project"]
        about = {"name": metadata["name"], "version": metadata["version"], "summary": metadata.get("description", "")}
    except (OSError, tomllib.TOMLDecodeError, KeyError) as error:
        sys.exit(f"pyproject.toml must give `name` and `version` under [project]: {error}")

    sys.path.insert(0, str(project))
    importlib.import_module("plugin")
    if len(exported) != 1:
        sys.exit(f"plugin.py must have one class with @export, but has {len(exported)}")
    plugin = exported[0]
    if inspect.isabstract(plugin):
        sys.exit(f"{plugin.__name__} does not define {', '.join(sorted(plugin.__abstractmethods__))}")
    about["options"] = json.dumps(schema_of(plugin.options_type))

    with tempfile.TemporaryDirectory() as folder:
        entry = ENTRY.format(kind=plugin.kind, name=plugin.kind.title(), about=about)
        Path(folder, "millrace_entry.py").write_text(entry, encoding="utf-8")
        paths = [f"--python-path={path}" for path in (folder, project, Path(__file__).parents[1])]
        world = [f"--wit-path={wit}", f"--world={plugin.kind}-plugin", "--quiet"]
        command = [componentize, *world, "componentize", *paths, f"--output={output}", "millrace_entry"]
        sys.exit(subprocess.run(command, check=False).returncode)


if __name__ == "__main__":
    build(sys.argv[1], *map(Path, sys.argv[2:]))
