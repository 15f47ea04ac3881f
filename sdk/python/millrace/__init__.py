"""Train, run and score with millrace, and write its plugins.

    model = millrace.fit(frame, label="churned")
    scores = model.predict(new_rows)
    run = millrace.run("churn.yaml", tables={"people": frame})

Start at `fit`, `run` and `load`. They use the server in `MILLRACE_SERVER`, or else a private one on this machine.

To write a plugin: in a file called plugin.py, subclass `Transform` (or `Mapping`, if there is nothing to learn),
`Trainer`, `Metric` or `Task`, and decorate the class with `export`. `millrace plugin build` packs it, with an
interpreter, into a WebAssembly file. The same code runs natively, for tests: see `millrace.testing`.

A built plugin has no files, so import everything at the top of a module, and only pure Python.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from . import host
from .batch import NUMBERS, SCALARS, Batch, Cell, Column, DataType, Field, Target
from .errors import Invalid, Retryable
from .kinds import Input, Inputs, Layout, Mapping, Metric, Problem, Report, Scored, Task, Trainer, Transform, export
from .options import NoOptions, option

if TYPE_CHECKING:
    from .client.errors import BadInput as BadInput
    from .client.errors import DataWarning as DataWarning
    from .client.errors import Error as Error
    from .client.errors import Unreachable as Unreachable
    from .client.estimators import Classifier as Classifier
    from .client.estimators import Regressor as Regressor
    from .client.fit import fit as fit
    from .client.model import Model as Model
    from .client.registry import RegisteredModel as RegisteredModel
    from .client.registry import load as load
    from .client.registry import models as models
    from .client.runs import Run as Run
    from .client.runs import RunFailed as RunFailed
    from .client.runs import Step as Step
    from .client.runs import get_run as get_run
    from .client.runs import runs as runs
    from .client.submit import run as run

    __version__: str

# The client's names, by module. Each is imported on first use, since the extension, Arrow and scikit-learn are slow
# to load, and a plugin needs none of them.
_LAZY = {
    "._native": ["__version__"],
    ".client.errors": ["BadInput", "DataWarning", "Error", "Unreachable"],
    ".client.estimators": ["Classifier", "Regressor"],
    ".client.fit": ["fit"],
    ".client.model": ["Model"],
    ".client.registry": ["RegisteredModel", "load", "models"],
    ".client.runs": ["Run", "RunFailed", "Step", "get_run", "runs"],
    ".client.submit": ["run"],
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for module, names in _LAZY.items():
            if name in names:
                return getattr(import_module(module, __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        from importlib.util import find_spec

        # `help` fetches every name, and must work without scikit-learn.
        usable = [module for module in _LAZY if module != ".client.estimators" or find_spec("sklearn")]
        return [*globals(), *(name for module in usable for name in _LAZY[module])]


# Only the plugin SDK, so that `import *` loads nothing more.
__all__ = [
    "NUMBERS",
    "SCALARS",
    "Batch",
    "Cell",
    "Column",
    "DataType",
    "Field",
    "Input",
    "Inputs",
    "Invalid",
    "Layout",
    "Mapping",
    "Metric",
    "NoOptions",
    "Problem",
    "Report",
    "Retryable",
    "Scored",
    "Target",
    "Task",
    "Trainer",
    "Transform",
    "export",
    "host",
    "option",
]
