"""Frames of any kind as Arrow tables, and predictions as the kind of frame that was scored."""

import json
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pyarrow as pa

from .errors import BadInput

# The rows of a wide matrix that are turned into columns at once. They should fit in the processor's cache.
TILE_ROWS = 2048


def is_from(library: str, kind: str, value: object) -> bool:
    """Imports nothing: no value can be of a library that has not been imported."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, getattr(module, kind))


def is_pandas(value: object) -> bool:
    return is_from("pandas", "DataFrame", value)


def to_arrow(frame: Any, *, leave_out: Collection[str] = ()) -> pa.Table:
    """Shares the frame's memory where it can.

    The named levels of a pandas index become columns that `read` passes over unless it is asked for them.
    The pandas columns in `leave_out` keep only their names, so their cells may be anything.
    """
    table = from_pandas(frame, leave_out) if is_pandas(frame) else from_other(frame)
    for name in table.schema.names:
        # Arrow's C interface would cut the name short there.
        if "\0" in name:
            raise BadInput(f"the name of column {name!r} has a NUL in it; rename the column")
    return table


def from_other(frame: Any) -> pa.Table:
    if is_from("polars", "LazyFrame", frame):
        frame = frame.collect()
    if isinstance(frame, pa.Table):
        return frame
    if isinstance(frame, Mapping):
        names = [str(name) for name in frame]
        return table_of(names, [to_column(name, values) for name, values in zip(names, frame.values(), strict=True)])
    if hasattr(frame, "__arrow_c_stream__") or hasattr(frame, "__arrow_c_array__"):
        try:
            return pa.table(frame)
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise BadInput(f"could not take this {type(frame).__name__} as a table: {error}") from None
    raise TypeError(
        f"expected a pandas or Polars frame, an Arrow table or a dict of columns, but got {type(frame).__name__}"
    )


def pandas_columns(frame: Any) -> list[tuple[str, Any]]:
    """Each name with its values: first the columns, and then the index's levels that have names of their own."""
    columns = [(str(name), values) for name, values in frame.items()]
    taken = {name for name, _ in columns}
    for level, name in enumerate(frame.index.names):
        if name is not None and str(name) not in taken:
            taken.add(str(name))
            columns.append((str(name), frame.index.get_level_values(level)))
    return columns


def from_pandas(frame: Any, leave_out: Collection[str]) -> pa.Table:
    columns = pandas_columns(frame)
    names = [name for name, _ in columns]
    values = [pa.nulls(len(frame)) if name in leave_out else plain_values(series) for name, series in columns]
    arrays = [to_column(name, column) for name, column in zip(names, contiguous(values), strict=True)]
    # As pandas marks an index in Parquet.
    about = {"index_columns": names[frame.shape[1] :]}
    return table_of(names, arrays).replace_schema_metadata({"pandas": json.dumps(about)})


def plain_values(series: Any) -> Any:
    """A column of pandas, in a form that Arrow converts as millrace would want."""
    import pandas as pd

    ranges = (pd.IntervalDtype, pd.PeriodDtype)
    dtype = series.dtype
    if is_from("numpy", "dtype", dtype) and dtype.kind in "fiub":
        return series.to_numpy()
    if isinstance(dtype, pd.SparseDtype):
        return series.array.to_dense()
    if isinstance(dtype, pd.CategoricalDtype) and isinstance(dtype.categories.dtype, ranges):
        return series.array.rename_categories(str)
    if isinstance(dtype, pd.PeriodDtype):
        return series.array.to_timestamp()
    return series


def contiguous(columns: Sequence[Any]) -> list[Any]:
    """Copies the columns that are views of a matrix of rows. Copied singly, each would go through all of it."""
    result = list(columns)
    copies = []
    for at, column in enumerate(columns):
        if is_from("numpy", "ndarray", column) and not column.flags.c_contiguous:
            result[at] = sys.modules["numpy"].empty(len(column), column.dtype)
            copies.append((result[at], column))
    for start in range(0, len(copies[0][0]) if copies else 0, TILE_ROWS):
        tile = slice(start, start + TILE_ROWS)
        for copy, column in copies:
            copy[tile] = column[tile]
    return result


def to_column(name: str, values: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    # millrace takes NaN for null itself, so Arrow need not go through the numbers to look for it.
    is_numbers = is_from("numpy", "ndarray", values) and values.dtype.kind in "fiub"
    try:
        return pa.array(values, from_pandas=not is_numbers)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError) as error:
        raise BadInput(f"column `{name}` cannot be read ({error}); give it one type, or leave it out") from None


def table_of(names: list[str], columns: list[Any]) -> pa.Table:
    try:
        return pa.Table.from_arrays(columns, names=names)
    except pa.ArrowInvalid as error:
        raise BadInput(f"the columns do not make a table: {error}") from None


def like(frame: Any, predictions: pa.Table, ids: Sequence[int]) -> Any:
    """The predictions as the kind of `frame`. Their first columns are the frame's own at the positions `ids`."""
    if is_from("polars", "DataFrame", frame) or is_from("polars", "LazyFrame", frame):
        return sys.modules["polars"].from_arrow(predictions)
    if not is_pandas(frame):
        return predictions
    result = predictions.select(range(len(ids), predictions.num_columns)).to_pandas()
    result.index = frame.index
    # Ids come from the frame itself, to keep their types. Those in its index are there already.
    for position in reversed(ids):
        if position < frame.shape[1]:
            result.insert(0, frame.columns[position], frame.iloc[:, position].array)
    return result
