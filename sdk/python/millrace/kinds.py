"""The four kinds of plugin. The first type parameter of each is the dataclass of its options.

Summaries, fitted states and models are saved with `pickle`.
"""

import typing
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, ClassVar, Generic, TypeVar

from .batch import Batch, Cell, DataType, Field, Target
from .options import NoOptions

Options = TypeVar("Options")
Summary = TypeVar("Summary")
Fitted = TypeVar("Fitted")
Model = TypeVar("Model")


class Layout(Enum):
    """How a transform's outputs relate to its inputs."""

    NEW_COLUMNS = 0
    """The outputs replace the inputs, under any names."""
    SAME_COLUMNS = 1
    """One output for each input, under its name."""
    FILLS_NULLS = 2
    """As `SAME_COLUMNS`, and only nulls change. `apply` is spared the columns that keep their type and hold
    no null, and returns one column for each that it is given."""


class Problem(Enum):
    """Whether a trainer reads the label as classes or as values."""

    CLASSIFICATION = 0
    REGRESSION = 1


class Plugin(ABC, Generic[Options]):
    """What all kinds share."""

    kind: ClassVar[str]
    options_type: ClassVar[Any] = NoOptions

    def __init__(self, options: Options) -> None:
        self.options = options

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for base in vars(cls).get("__orig_bases__", ()):
            if issubclass(typing.get_origin(base) or base, Plugin) and typing.get_args(base):
                cls.options_type = typing.get_args(base)[0]


class Transform(Plugin[Options], Generic[Options, Summary, Fitted]):
    """Turns the step's `columns` into other columns, with what it learnt from the training rows.

    Batches are fitted by many copies of the plugin, so keep nothing in `self` between calls.
    """

    kind = "transform"
    accepts: ClassVar[Sequence[DataType]]
    """The types that `columns` may have."""
    layout: ClassVar[Layout] = Layout.NEW_COLUMNS
    uses_label: ClassVar[bool] = False
    """Whether `fit` sees the label, and so only rows that have one."""
    fits: ClassVar[bool] = True

    def __init__(self, options: Options, fields: list[Field], label: Field | None) -> None:
        """`label` is given to the copies that fit, if they use it. Those alone have the step's grants."""
        super().__init__(options)
        self.fields = fields
        self.label = label

    @abstractmethod
    def fit(self, batch: Batch) -> Summary:
        """Summarises a batch of training rows."""

    @abstractmethod
    def merge(self, earlier: Summary, later: Summary) -> Summary:
        """Joins the summaries of two neighbouring runs of rows."""

    @abstractmethod
    def finish(self, summary: Summary) -> Fitted:
        """Turns the summary of all training rows into the fitted state."""

    def needs_another_pass(self, fitted: Fitted) -> bool:
        """Whether to go over the training rows again, with `refit`."""
        return False

    def refit(self, earlier: Fitted, batch: Batch) -> Summary:
        """Takes the place of `fit` after the first pass."""
        return self.fit(batch)

    @abstractmethod
    def outputs(self, fitted: Fitted) -> Sequence[Field]:
        """The columns that `apply` gives. They replace the chosen ones."""

    @abstractmethod
    def apply(self, fitted: Fitted, batch: Batch) -> Sequence[Sequence[Cell]]:
        """Encodes a batch of any rows, as a list of cells for each output. There is never a label."""


class Mapping(Transform[Options, None, None]):
    """A transform with nothing to learn, which may therefore come before `split`. Its `fitted` is `None`."""

    fits = False

    def fit(self, batch: Batch) -> None:
        pass

    def merge(self, earlier: None, later: None) -> None:
        pass

    def finish(self, summary: None) -> None:
        pass


class Trainer(Plugin[Options], Generic[Options, Model]):
    """Learns a model from all of a table's features, seeing the training rows in order.

    Keep all that changes in the model: it is saved between passes, so that a killed step resumes.
    """

    kind = "trainer"
    accepts: ClassVar[Sequence[DataType]]
    """The types that features may have."""
    problem: ClassVar[Problem]

    def __init__(self, options: Options, features: list[Field], target: Target) -> None:
        super().__init__(options)
        self.features = features
        self.target = target

    @abstractmethod
    def start(self) -> Model:
        """A model that has seen nothing."""

    @abstractmethod
    def learn(self, model: Model, batch: Batch) -> None:
        """Changes the model in place. The label holds class indexes or values."""

    def finish(self, model: Model) -> bool:
        """Ends a pass over the training rows, and says whether the model is complete."""
        return True

    @abstractmethod
    def predict(self, model: Model, batch: Batch) -> Sequence[Sequence[float]]:
        """For each row, one value or a probability for each class."""


@dataclass(frozen=True)
class Scored:
    """For each row: its value or class index, its prediction, and its weight."""

    labels: list[float]
    predictions: list[list[float]]
    weights: list[float]


@dataclass(frozen=True)
class Report:
    """Numbers that gates can use, with NaN for an undefined one, and curves or other JSON."""

    metrics: dict[str, float]
    details: dict[str, Any] | None = None


class Metric(Plugin[Options]):
    """Judges a model's predictions. As a step it has the ports of `evaluate`."""

    kind = "metric"

    def __init__(self, options: Options, target: Target) -> None:
        super().__init__(options)
        self.target = target

    @abstractmethod
    def observe(self, scored: Scored) -> None:
        """Takes in the next rows."""

    @abstractmethod
    def finish(self) -> Report:
        """Sums up all rows."""


@dataclass(frozen=True)
class Input:
    """An earlier step's JSON output and metrics, and its swept options if it is an item of a sweep."""

    output: Any = None
    metrics: dict[str, float | None] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Inputs:
    """The results at the port `in`, and at the port `items`, which gathers a sweep."""

    single: Input | None = None
    items: list[Input] = field(default_factory=list)


class Task(Plugin[Options]):
    """Turns JSON into JSON."""

    kind = "task"

    @abstractmethod
    def run(self, inputs: Inputs) -> Any:
        """Does the work, and gives the step's JSON output."""


Exported = TypeVar("Exported", bound=type[Plugin[Any]])
exported: list[type[Plugin[Any]]] = []


def export(plugin: Exported) -> Exported:
    """Makes a class the project's plugin. Its name, version and summary come from pyproject.toml."""
    exported.append(plugin)
    return plugin
