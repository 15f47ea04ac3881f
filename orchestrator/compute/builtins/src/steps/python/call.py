"""Calls the function of a `python` step."""

import ast
import contextlib
import hashlib
import inspect
import math
import numbers
import os
import re
from collections.abc import Mapping
from typing import Any

from _millrace import frames, imports, named, project
from _millrace.errors import Refusal

MAX_METRICS = 1000
RESULTS = "return a frame of pandas, Polars or pyarrow, a dict of metrics, or both as a tuple"


def call(order: dict[str, Any], *tables: Any) -> tuple[Any, ...]:
    """Returns what `call.rs` calls `Returned`, and then the table if there is one."""
    subject = f"`{order['file']}:{order['name']}`"
    imports.tracker.note_named(named.texts_in(order["params"]), os.path.dirname(os.path.abspath(order["file"])))
    function = project.load(order["file"], order["name"])
    if not callable(function):
        raise Refusal(f"{subject} is {kind_of(function)}, not a function")
    ports = order["ports"]
    if order["shuffles"]:
        tables = tuple(shuffled(table, port) for table, port in zip(tables, ports, strict=True))
    by_port = {port["name"]: table for port, table in zip(ports, tables, strict=True)}

    signature = inspect.signature(function)
    arguments = bind(subject, function, signature, by_port, order["params"])
    result = function(*arguments.args, **arguments.kwargs)
    del arguments
    if result is None and tables and signature.return_annotation not in (None, "None"):
        raise Refusal(f"{subject} returned None; {RESULTS}, or annotate it with `-> None`")
    table, metrics = unpack(subject, result)

    code = "\n".join(sorted(ast.unparse(statement) for statement in project.reachable_code(order["name"])))
    returned = {
        "metrics": metrics,
        "code": hashlib.sha256(f"{order['name']}\n{code}".encode(errors="replace")).hexdigest(),
    }
    return (returned,) if table is None else (returned, with_integers_of(tables, table))


def bind(
    subject: str, function: Any, signature: inspect.Signature, tables: dict[str, Any], params: dict[str, Any]
) -> inspect.BoundArguments:
    """Each table goes to the parameter named as its port. A lone `data` may go to the first instead."""
    parameters = signature.parameters
    if both := tables.keys() & params.keys():
        raise Refusal(f"`{min(both)}` is both an input of {subject} and one of its `params`")
    first = next(iter(parameters.values()), None)
    is_first = first is not None and first.kind not in (first.KEYWORD_ONLY, first.VAR_KEYWORD)
    is_positional = is_first and list(tables) == ["data"] and "data" not in list(parameters)[1:]
    positional = [tables["data"]] if is_positional else []
    try:
        arguments = signature.bind(*positional, **({} if is_positional else tables), **params)
    except TypeError as error:
        given = ", ".join(f"`{name}`" for name in [*tables, *params]) or "nothing"
        raise Refusal(f"{subject} takes ({', '.join(parameters)}), but the step gives it {given}: {error}") from None

    def convert(value: Any, name: str) -> Any:
        if not any(value is table for table in tables.values()):
            return value
        return as_annotated(value, resolve(parameters[name].annotation, function), f"`{name}` of {subject}")

    for name, value in arguments.arguments.items():
        if parameters[name].kind == inspect.Parameter.VAR_KEYWORD:
            arguments.arguments[name] = {key: convert(item, name) for key, item in value.items()}
        elif parameters[name].kind == inspect.Parameter.VAR_POSITIONAL:
            arguments.arguments[name] = tuple(convert(item, name) for item in value)
        else:
            arguments.arguments[name] = convert(value, name)
    return arguments


def resolve(annotation: Any, function: Any) -> str:
    """The annotation as text, with its modules' full names where they can be found."""
    if isinstance(annotation, str):
        # A name that is imported only for type checkers stays as it was written.
        with contextlib.suppress(Exception):
            annotation = eval(annotation, getattr(inspect.unwrap(function), "__globals__", {}))
    return "" if annotation in (inspect.Parameter.empty, Any, object) else str(annotation)


def as_annotated(table: Any, annotation: str, parameter: str) -> Any:
    """A parameter without an annotation gets pandas."""
    words = set(re.findall(r"\w+", annotation))
    if words & {"polars", "pl"} and words & {"DataFrame", "LazyFrame"}:
        import polars

        frame = polars.DataFrame(table)
        return frame if "DataFrame" in words else frame.lazy()
    if words & {"pyarrow", "pa"} and "Table" in words:
        return table
    if not words or "DataFrame" in words:
        return frames.to_pandas(table)
    raise Refusal(
        f"parameter {parameter} gets a table, but is annotated as {annotation}; "
        "use pandas.DataFrame, polars.DataFrame, polars.LazyFrame or pyarrow.Table"
    )


def unpack(subject: str, result: Any) -> tuple[Any, dict[str, float | None]]:
    """The table, if there is one, and the metrics."""
    if result is None:
        return None, {}
    if isinstance(result, Mapping):
        return None, as_metrics(subject, result)
    is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)
    frame, metrics = result if is_pair else (result, {})
    table = frames.to_table(frame)
    if table is None:
        raise Refusal(f"{subject} returned {kind_of(frame)}; {RESULTS}")
    return table, as_metrics(subject, metrics)


def as_metrics(subject: str, metrics: Mapping[Any, Any]) -> dict[str, float | None]:
    """One that is not finite is undefined."""
    if len(metrics) > MAX_METRICS:
        raise Refusal(f"{subject} returned {len(metrics)} metrics; the limit is {MAX_METRICS}")
    for name, value in metrics.items():
        if value is not None and not isinstance(value, numbers.Real):
            raise Refusal(f"{subject} returned a dict whose `{name}` is {kind_of(value)}, not a number; {RESULTS}")
    return {
        str(name): float(value) if value is not None and math.isfinite(value) else None
        for name, value in metrics.items()
    }


def kind_of(value: object) -> str:
    """For a message."""
    return f"a value of type {type(value).__name__}"


def with_integers_of(inputs: tuple[Any, ...], table: Any) -> Any:
    """Whole numbers that only their nulls had made floats become whole numbers again."""
    names = {name for given in inputs for name in frames.integers_with_nulls(given)}
    for at, field in enumerate(table.schema):
        if field.name in names and field.type == frames.arrow().float64():
            # The cast refuses a fraction.
            with contextlib.suppress(ValueError):
                table = table.set_column(at, field.name, table.column(at).cast("int64"))
    return table


def shuffled(table: Any, port: dict[str, Any]) -> Any:
    """The table with the labels of its held-out rows in another order, which is always the same."""
    import pyarrow.compute as compute

    if port["label"] is None or table.num_rows == 0:
        return table
    labels = table[port["label"]].combine_chunks()
    is_held_out = labels.is_valid()
    if port["split"] is not None:
        is_held_out = compute.and_(is_held_out, compute.not_equal(table[port["split"]].combine_chunks(), "train"))
    held_out = labels.filter(is_held_out)
    order = compute.sort_indices(compute.random(len(held_out), initializer=1))
    labels = compute.replace_with_mask(labels, is_held_out, held_out.take(order))
    return table.set_column(table.column_names.index(port["label"]), port["label"], labels)
