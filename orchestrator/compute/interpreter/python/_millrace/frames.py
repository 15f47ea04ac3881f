"""Between Arrow streams and the frames of pandas, Polars and pyarrow. Each is imported only when it is needed."""

import functools
import io
import sys
from typing import Any

from _millrace.errors import Refusal

BLOCK_ROWS = 8192
ROWS_WORTH_THREADS = 50_000
EXACT_IN_A_FLOAT = 1 << 53


def arrow() -> Any:
    """The module `pyarrow`."""
    try:
        import pyarrow
    except ModuleNotFoundError:
        raise Refusal(lacking("pyarrow")) from None
    return pyarrow


def require_arrow(_: None) -> None:
    """The host asks this before it sends a table, which could not be refused halfway."""
    arrow()


def lacking(package: str) -> str:
    """Says what to do about a package that is not installed."""
    return (
        f"{sys.executable} has no {package}; install it, list it in `requirements`, "
        "or name another Python with MILLRACE_PYTHON"
    )


def read_stream(source: io.BufferedIOBase) -> Any:
    """Reads up to the stream's end mark, and no further."""
    options = arrow().ipc.IpcReadOptions(use_threads=False)
    return arrow().ipc.open_stream(source, options=options).read_all()


def write_stream(sink: io.BufferedIOBase, table: Any) -> None:
    """In batches of at most a block."""
    options = arrow().ipc.IpcWriteOptions(use_threads=False)
    with arrow().ipc.new_stream(sink, table.schema, options=options) as stream:
        stream.write_table(table, BLOCK_ROWS)


@functools.cache
def rehearse() -> None:
    """pyarrow and pandas set much up on first use, which would take longer than a short step. It starts no thread."""
    table = arrow().table({"whole": [1, None], "real": [0.5, 1.5], "text": ["a", None]})
    stream = io.BytesIO()
    write_stream(stream, to_table(to_pandas(table)))
    stream.seek(0)
    read_stream(stream)


def to_pandas(table: Any) -> Any:
    """Whole numbers with nulls become floats, as is usual, unless that would round them."""
    try:
        import pandas
    except ModuleNotFoundError:
        raise Refusal(lacking("pandas")) from None
    import pyarrow.compute

    frame = table.to_pandas(use_threads=table.num_rows >= ROWS_WORTH_THREADS)
    for name in integers_with_nulls(table):
        bounds = pyarrow.compute.min_max(table[name]).as_py().values()
        if any(abs(bound or 0) > EXACT_IN_A_FLOAT for bound in bounds):
            frame[name] = table[name].to_pandas(types_mapper=lambda _: pandas.Int64Dtype())
    return frame


def integers_with_nulls(table: Any) -> list[str]:
    """The names of the columns that pandas would hold as floats."""
    columns = zip(table.column_names, table.columns, strict=True)
    return [name for name, column in columns if column.null_count and arrow().types.is_integer(column.type)]


def to_table(frame: Any) -> Any:
    """A `pyarrow.Table`, or `None` if this is no frame."""
    pandas = sys.modules.get("pandas")
    polars = sys.modules.get("polars")
    if pandas and isinstance(frame, pandas.DataFrame):
        table = from_pandas(frame)
    elif polars and isinstance(frame, polars.DataFrame | polars.LazyFrame):
        table = frame.lazy().collect().to_arrow()
    elif hasattr(frame, "__arrow_c_stream__"):
        try:
            table = arrow().RecordBatchReader.from_stream(frame).read_all()
        except arrow().ArrowInvalid:
            # A single column offers such a stream too.
            if hasattr(frame, "dtype") or hasattr(frame, "type"):
                return None
            raise
    else:
        return None
    return with_plain_types(table)


def from_pandas(frame: Any) -> Any:
    """An index with a name, as `groupby` leaves one, becomes a column."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    names = []
    columns = []
    for label, column in frame.items():
        name = "_".join(str(part) for part in label if part != "") if isinstance(label, tuple) else str(label)
        if column.dtype == "category" and column.cat.categories.dtype.name.startswith("interval"):
            column = column.cat.rename_categories(str)
        try:
            columns.append(arrow().array(column, from_pandas=True))
        except (arrow().ArrowException, OverflowError) as error:
            raise Refusal(f"column `{name}` of the result must hold values of one plain type: {error}") from None
        names.append(name)
    return arrow().table(columns, names=names)


def with_plain_types(table: Any) -> Any:
    """A category of numbers becomes text, as `read` has it. So do views, whose buffers would go with each batch."""
    types = arrow().types
    for at, field in enumerate(table.schema):
        has_codes = types.is_dictionary(field.type) and types.is_integer(field.type.value_type)
        if has_codes or types.is_string_view(field.type):
            table = table.set_column(at, field.name, table.column(at).cast(arrow().large_string()))
    return table
