"""Rows, as a plugin sees them. A column's cells are a plain list, with `None` for null."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from .errors import Invalid

Cell = bool | int | float | str | list[str] | dict[int, float] | None


class DataType(Enum):
    """What a column holds."""

    BOOLEAN = 0
    INTEGER = 1
    FLOAT32 = 2
    FLOAT64 = 3
    TIMESTAMP = 4
    """Microseconds since 1970-01-01T00:00:00Z, as an `int`."""
    TEXT = 5
    TEXT_LIST = 6
    VECTOR = 7
    """Many numbers, each of which is a feature: a `dict` from slot to value, without the zeros."""


NUMBERS: tuple[DataType, ...] = (DataType.BOOLEAN, DataType.INTEGER, DataType.FLOAT32, DataType.FLOAT64)
SCALARS: tuple[DataType, ...] = (*NUMBERS, DataType.TIMESTAMP, DataType.TEXT)


@dataclass(frozen=True)
class Field:
    """A column's name and type. A vector has a `width`, and may have a name for each slot."""

    name: str
    data_type: DataType
    width: int = 1
    slots: Sequence[str] = ()


@dataclass(frozen=True)
class Column:
    """One column of a batch. The typed views raise `Invalid` on a column of another type."""

    data_type: DataType
    cells: list[Any]

    def numbers(self) -> list[float | None]:
        """The cells of a column of numbers, booleans or timestamps."""
        return self._expect("numbers", *NUMBERS, DataType.TIMESTAMP)

    def integers(self) -> list[int | None]:
        """The cells of a column of integers or timestamps."""
        return self._expect("integers", DataType.INTEGER, DataType.TIMESTAMP)

    def texts(self) -> list[str | None]:
        """The cells of a column of text."""
        return self._expect("text", DataType.TEXT)

    def lists(self) -> list[list[str] | None]:
        """The cells of a column of lists."""
        return self._expect("lists", DataType.TEXT_LIST)

    def vectors(self) -> list[dict[int, float] | None]:
        """The cells of a column of vectors."""
        return self._expect("vectors", DataType.VECTOR)

    def _expect(self, wanted: str, *types: DataType) -> list[Any]:
        if self.data_type not in types:
            raise Invalid(f"expected {wanted}, but the column's type is {self.data_type.name.lower()}")
        return self.cells


@dataclass(frozen=True)
class Batch:
    """Some consecutive rows: about 8,000, but there may be fewer, or none."""

    rows: int
    columns: list[Column]
    positions: list[int]
    """For each of `columns`, its index among the plugin's fields. Only `Layout.FILLS_NULLS` leaves any out."""
    label: Column | None = None
    """Only while fitting or learning, and never null."""
    weights: list[float] | None = None
    """Only while fitting or learning, and only if the table has a weight column."""
    keys: list[int] = field(default_factory=list)
    """A hash of each training row's index, and 0 for other rows."""

    def fold(self, row: int, folds: int) -> int | None:
        """Which of `folds` folds a row is in, or `None` unless it is a training row.

        The answer is the same in `fit` and `apply`, which is what out-of-fold encoding needs.
        """
        key = self.keys[row] if self.keys else 0
        return ((key >> 32) * folds) >> 32 if key else None

    def labels(self) -> list[Any]:
        """The label's cells."""
        if self.label is None:
            raise Invalid("these rows come without a label")
        return self.label.cells


@dataclass(frozen=True)
class Target:
    """What a model predicts: one number, or else a probability for each of `classes`.

    With classes, labels are indexes into them. Of two, the second is the positive one.
    """

    classes: Sequence[str] | None = None

    @property
    def width(self) -> int:
        """How many numbers make one prediction."""
        return 1 if self.classes is None else len(self.classes)
