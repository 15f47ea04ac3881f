"""Fits, saves, loads and applies an object with scikit-learn's interface.

A session either calls `create` and `fit`, perhaps after `inherit`, or `lacking`, `load` and then `predict` any number
of times.
"""

import contextlib
import importlib.abc
import importlib.metadata
import importlib.util
import inspect
import io
import operator
import os
import pickle
import pkgutil
import platform
import random
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from _millrace import frames, project
from _millrace.errors import Refusal
from _millrace.imports import tracker

Json = dict[str, Any]

SEED_NAMES = ("random_state", "random_seed", "seed")
STABLE_WITHIN_A_MAJOR = ("numpy", "pandas", "scipy")
MAX_DENSE_SLOTS = 1000
NULL_LEVEL = "(null)"
TRIAL_ROWS = 16

estimator: Any = None
layout: "Layout"
inherited: dict[str, tuple[str, bytes]] = {}
"""The project's modules as an earlier model saved them, if that model is being fitted again."""


@dataclass
class Layout:
    """How features reach the estimator, in training and ever after."""

    levels: dict[str, list[str]]
    """Of each text column."""
    slots: dict[str, list[str] | int]
    """Of each vector: their names, or their number."""
    classes: int
    names_nulls: bool
    """A null in a text column is a level of its own."""

    def is_sparse(self) -> bool:
        """Whether there are too many slots to give each a column."""
        return sum(map(width, self.slots.values())) > MAX_DENSE_SLOTS

    def features(self, rows: Any) -> Any:
        """A pandas frame, or a SciPy matrix."""
        import pandas

        if self.is_sparse():
            return self.matrix(rows)
        columns = {}
        for name, column in zip(rows.column_names, rows.columns, strict=True):
            if name in self.levels:
                columns[name] = self.categorical(name, column)
            elif name in self.slots:
                for slot, values in dense_slots(column, self.slots[name]):
                    # LightGBM and XGBoost refuse punctuation.
                    own = re.sub(r"[^\w.-]", "_", f"{name}_{slot}")
                    while own in columns or own in rows.column_names:
                        own += "_"
                    columns[own] = values
            else:
                columns[name] = numbers(column)
        return pandas.DataFrame(columns)

    def matrix(self, rows: Any) -> Any:
        """All columns side by side, in compressed rows."""
        from scipy import sparse

        blocks = []
        for name, column in zip(rows.column_names, rows.columns, strict=True):
            if name in self.levels:
                raise Refusal(f"vectors of over {MAX_DENSE_SLOTS} slots leave no place for text; encode `{name}` too")
            if name in self.slots:
                places, values = entries(column)
                blocks.append(sparse.csr_matrix((values, places), shape=(len(rows), width(self.slots[name]))))
            else:
                blocks.append(sparse.csr_matrix(numbers(column)[:, None]))
        return sparse.hstack(blocks, format="csr")

    def categorical(self, name: str, column: Any) -> Any:
        """A level that training did not have becomes a null."""
        import pandas

        values = pandas.Categorical.from_codes(self.codes(name, column).fill_null(-1).to_numpy(), self.levels[name])
        if self.names_nulls:
            values = values.add_categories({NULL_LEVEL}.difference(self.levels[name])).fillna(NULL_LEVEL)
        return values

    def codes(self, name: str, column: Any) -> Any:
        """Each row's place among the levels, or null."""
        import pyarrow.compute

        return pyarrow.compute.index_in(column.cast("string"), pyarrow.array(self.levels[name], "string"))


def width(slots: list[str] | int) -> int:
    """How many there are."""
    return slots if isinstance(slots, int) else len(slots)


def numbers(column: Any) -> Any:
    """Floats whatever the batch holds, with NaN for null. A time is in seconds since 1970."""
    if frames.arrow().types.is_timestamp(column.type):
        return numbers(column.cast("int64")) / 1e6
    return (column if column.type == "float32" else column.cast("float64", safe=False)).to_numpy()


def entries(column: Any) -> tuple[tuple[Any, Any], Any]:
    """The rows and slots of a vector's cells, and their values."""
    vectors = column.combine_chunks()
    slots, values = vectors.flatten().flatten()
    return (vectors.value_parent_indices().to_numpy(), slots.to_numpy()), values.to_numpy()


def dense_slots(column: Any, slots: list[str] | int) -> Iterable[tuple[object, Any]]:
    """Each slot's name or number, with its value in every row."""
    import numpy

    places, values = entries(column)
    dense = numpy.zeros((len(column), width(slots)), "float32", order="F")
    dense[places] = values
    return zip(range(slots) if isinstance(slots, int) else slots, dense.T, strict=True)


def inherit(_: None, state: bytes) -> None:
    """Has `create` take the project's modules from a model's state, and not from their files."""
    inherited.update(pickle.loads(state)[0])
    SavedModules(inherited).install()


def create(arguments: Json) -> bool:
    """Makes the estimator, and says whether it predicts classes."""
    global estimator
    if importlib.util.find_spec("pandas") is None:
        raise Refusal(frames.lacking("pandas"))
    import numpy

    name, params, seed = arguments["class"], arguments["params"], arguments["seed"]
    random.seed(seed)
    numpy.random.seed(seed)
    make = find(name)
    accepted = parameters(make)
    is_seeded = any(word in params for word in SEED_NAMES)
    seed_names = [word for word in SEED_NAMES if word in accepted]
    defaults = {seed_names[0]: seed} if seed_names and not is_seeded else {}
    if "allow_writing_files" in accepted:
        # CatBoost would leave its logs in the project.
        defaults["allow_writing_files"] = False
    estimator = make(**defaults | params)
    for method in ["fit", "predict"]:
        if not hasattr(estimator, method):
            raise Refusal(f"`{name}` has no `{method}`, so it lacks scikit-learn's interface")
    for key, value in settings().items():
        if key.rpartition("__")[2] == "random_state" and value is None and not is_seeded:
            estimator.set_params(**{key: seed})
    if is_classifier() and not hasattr(estimator, "predict_proba"):
        raise Refusal(f"`{name}` gives no probabilities; choose a class or `params` that have `predict_proba`")
    return hasattr(estimator, "predict_proba")


def find(name: str) -> Any:
    """`file.py:Name` is the project's, and `package.Name` is installed."""
    file, _, inner = name.rpartition(":")
    if file and inherited:
        dotted = "." + os.path.normpath(file).removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        module = max((saved for saved in inherited if dotted.endswith(f".{saved}")), key=len)
        return operator.attrgetter(inner)(importlib.import_module(module))
    if file:
        return project.load(file, inner)
    package = name.partition(".")[0]
    if importlib.util.find_spec(package) is None:
        raise Refusal(f"{frames.lacking(package)}. A class of your own is written as `file.py:Name`")
    return pkgutil.resolve_name(name)


def parameters(function: Callable[..., object]) -> dict[str, inspect.Parameter]:
    """None are known of some compiled functions."""
    with contextlib.suppress(TypeError, ValueError):
        return dict(inspect.signature(function).parameters)
    return {}


def settings() -> Json:
    """The estimator's parameters, with those of the estimators inside it."""
    can_change = hasattr(estimator, "get_params") and hasattr(estimator, "set_params")
    return dict(estimator.get_params()) if can_change else {}


def is_classifier() -> bool:
    """By scikit-learn's tags, or by the attribute that came before them."""
    with contextlib.suppress(AttributeError):
        return bool(estimator.__sklearn_tags__().estimator_type == "classifier")
    return getattr(estimator, "_estimator_type", None) == "classifier"


def fit(arguments: Json, rows: Any, labels: bytes, weights: bytes) -> tuple[Json, bytes]:
    """Gives the versions that the result depends on, and its state. A class is labelled by its place."""
    global layout
    import numpy

    classes: list[str] = arguments["classes"]
    accepted = parameters(estimator.fit)
    layout = Layout(arguments["levels"], arguments["slots"], len(classes), names_nulls="cat_features" in accepted)
    options: Json = {}
    if weights:
        if "sample_weight" not in accepted and all(it.kind != it.VAR_KEYWORD for it in accepted.values()):
            raise Refusal("the table has weights, but this class's `fit` takes no `sample_weight`")
        options["sample_weight"] = numpy.frombuffer(weights, "float32").astype(float)
    if layout.levels and "cat_features" in accepted and "cat_features" not in settings():
        options["cat_features"] = list(layout.levels)
    if layout.levels and settings().get("enable_categorical") is False:
        estimator.set_params(enable_categorical=True)
    weigh_by_place(classes)

    estimator.fit(layout.features(rows), numpy.frombuffer(labels).astype(int if classes else float), **options)
    # This also loads the modules that only predicting imports.
    predict(None, rows.slice(0, TRIAL_ROWS))
    return save()


def weigh_by_place(classes: list[str]) -> None:
    """`class_weight` names the classes, but the estimator knows only their places."""
    by_name = settings().get("class_weight")
    if not isinstance(by_name, dict):
        return
    by_place = dict.fromkeys(range(len(classes)), 1)
    for name, weight in by_name.items():
        if str(name) not in classes:
            raise Refusal(f"`class_weight` names `{name}`, which is not one of the classes")
        by_place[classes.index(str(name))] = weight
    estimator.set_params(class_weight=by_place)


def predict(_: None, rows: Any) -> tuple[list[int], bytes]:
    """Gives each column's number of rows with a new level, and the model's outputs row after row."""
    import numpy

    features = layout.features(rows)
    method = "predict_proba" if layout.classes else "predict"
    outputs = numpy.asarray(getattr(estimator, method)(features), dtype=float)
    shapes = [(len(rows), layout.classes)] if layout.classes else [(len(rows),), (len(rows), 1)]
    if outputs.shape not in shapes:
        raise Refusal(f"the estimator's `{method}` gave the shape {outputs.shape} in place of {shapes[0]}")
    if not numpy.isfinite(outputs).all():
        raise Refusal(f"the estimator's `{method}` gave a number that is not finite")
    if layout.classes:
        if outputs.min() < 0 or not numpy.allclose(outputs.sum(axis=1), 1, atol=1e-3):
            raise Refusal("the estimator's `predict_proba` gave rows that are not probabilities with a sum of 1")
        outputs = outputs[:, numpy.argsort(getattr(estimator, "classes_", range(layout.classes)))]
    unseen = [
        layout.codes(name, column).null_count - column.null_count if name in layout.levels else 0
        for name, column in zip(rows.column_names, rows.columns, strict=True)
    ]
    return unseen, (outputs[:, 1] if layout.classes == 2 else outputs).tobytes()


class Recorder(pickle.Pickler):
    """Notes the modules that unpickling will need."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.modules = {"pandas", "scipy"} if layout.is_sparse() else {"pandas"}

    def reducer_override(self, value: object) -> Any:
        """Only listens."""
        self.modules.add(module_of(value))
        if isinstance(value, type):
            self.modules.update(map(module_of, value.__mro__))
        return NotImplemented


def module_of(value: object) -> str:
    """The name of the module that it is, or that defines it or its type."""
    if isinstance(value, ModuleType):
        return value.__name__
    return str((value if isinstance(value, type | FunctionType) else type(value)).__module__)


def save() -> tuple[Json, bytes]:
    """The state holds the source of the project's modules, so the model needs none of their files."""
    pickled = io.BytesIO()
    recorder = Recorder(pickled)
    recorder.dump(estimator)
    sources = {}
    for name, module in list(sys.modules.items()):
        file = str(getattr(module, "__dict__", {}).get("__file__"))
        if name in inherited or file in tracker.trees:
            sources[name] = inherited.get(name) or (Path(file).name, Path(file).read_bytes())
            recorder.modules.update(map(module_of, vars(module).values()))
    tops = {name.partition(".")[0] for name in recorder.modules} - {name.partition(".")[0] for name in sources}
    providers = importlib.metadata.packages_distributions()
    packages = {name: importlib.metadata.version(name) for top in tops for name in providers.get(top, [])}
    state = pickle.dumps((sources, vars(layout), pickled.getvalue()), protocol=5)
    return {"python": platform.python_version(), "packages": packages}, state


def lacking(packages: dict[str, str]) -> str | None:
    """Says which of these versions this Python does not have, if any."""
    problems = []
    for name, wanted in packages.items():
        try:
            found = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            found = "none"
        is_stable = name in STABLE_WITHIN_A_MAJOR and found.partition(".")[0] == wanted.partition(".")[0]
        if found != wanted and not is_stable:
            problems.append(f"{name}=={wanted} (it has {found})")
    return f"{sys.executable} lacks {', '.join(problems)}" if problems else None


class SavedModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports the project's modules from a model's state."""

    def __init__(self, sources: dict[str, tuple[str, bytes]]) -> None:
        self.sources = sources

    def install(self) -> None:
        """From now on, they hide any others of their names."""
        for name in self.sources:
            sys.modules.pop(name, None)
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """A folder without `__init__.py` is known only by the modules in it."""
        has_modules = any(other.startswith(f"{name}.") for other in self.sources)
        if name not in self.sources and not has_modules:
            return None
        is_package = has_modules or self.sources[name][0] == "__init__.py"
        return ModuleSpec(name, self, is_package=is_package)

    def exec_module(self, module: ModuleType) -> None:
        """Runs its source."""
        module.__file__, source = self.sources.get(module.__name__, ("__init__.py", b""))
        exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))


def load(_: None, state: bytes) -> None:
    """Runs whatever code the state holds."""
    global estimator, layout
    sources, fields, pickled = pickle.loads(state)
    SavedModules(sources).install()
    layout = Layout(**fields)
    estimator = pickle.loads(pickled)
