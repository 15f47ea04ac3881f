"""Write millrace plugins in Python.

In a file called plugin.py, subclass `Transform` (or `Mapping`, if there is nothing to learn), `Trainer`,
`Metric` or `Task`, and decorate the class with `export`. `millrace plugin build` packs it, with an
interpreter, into a WebAssembly file. The same code runs natively, for tests: see `millrace.testing`.

A built plugin has no files, so import everything at the top of a module, and only pure Python.
"""

# `millrace plugin` copies this file as the package's __init__.py, in place of the one that has the client too.

from . import host
from .batch import NUMBERS, SCALARS, Batch, Cell, Column, DataType, Field, Target
from .errors import Invalid, Retryable
from .kinds import Input, Inputs, Layout, Mapping, Metric, Problem, Report, Scored, Task, Trainer, Transform, export
from .options import NoOptions, option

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
