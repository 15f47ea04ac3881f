"""Between Arrow's layout and lists of cells."""

import operator
from collections.abc import Callable, Iterable, Sequence, Sized
from itertools import accumulate, pairwise
from typing import Any

from wit_world.imports import types as wit

from ..batch import Batch, Column, DataType, Field, Target
from ..errors import Invalid


def read_field(field: Any) -> Field:
    return Field(field.name, DataType(field.data_type.value), field.width, tuple(field.slots))


def write_field(field: Field) -> Any:
    slots = [str(slot) for slot in field.slots]
    return wit.Field(str(field.name), wit.DataType(field.data_type.value), len(slots) or field.width, slots)


def read_target(target: Any) -> Target:
    return Target(tuple(target.value) if isinstance(target, wit.Target_Classes) else None)


def read_batch(batch: Any) -> Batch:
    columns = [read_column(column, batch.rows) for column in batch.columns]
    label = None if batch.label is None else read_column(batch.label, batch.rows)
    return Batch(batch.rows, columns, batch.positions, label, batch.weights, batch.keys)


def read_column(column: Any, rows: int) -> Column:
    data_type, cells = _read_values(column.values, rows)
    if column.validity is not None:
        cells = [cell if valid else None for cell, valid in zip(cells, _read_bits(column.validity, rows), strict=True)]
    return Column(data_type, cells)


def write_column(cells: Sequence[Any], field: Field) -> Any:
    cells = list(cells)
    try:
        values = _write_values(cells, field.data_type)
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise Invalid(f"output `{field.name}` has a cell that is not {field.data_type.name.lower()}: {error}") from None
    return wit.Column(_write_bits([cell is not None for cell in cells]) if None in cells else None, values)


def _read_values(values: Any, rows: int) -> tuple[DataType, list[Any]]:
    raw = values.value
    match values:
        case wit.Values_Boolean():
            return DataType.BOOLEAN, _read_bits(raw, rows)
        case wit.Values_Integer():
            return DataType.INTEGER, raw
        case wit.Values_Float32():
            return DataType.FLOAT32, raw
        case wit.Values_Float64():
            return DataType.FLOAT64, raw
        case wit.Values_Timestamp():
            return DataType.TIMESTAMP, raw
        case wit.Values_Text():
            return DataType.TEXT, _read_strings(raw)
        case wit.Values_Dictionary():
            levels = dict(enumerate(_read_strings(raw.levels)))
            return DataType.TEXT, list(map(levels.get, raw.codes))
        case wit.Values_TextList():
            items = _read_strings(raw.items)
            return DataType.TEXT_LIST, [items[start:end] for start, end in pairwise(raw.offsets)]
        case _:
            pairs = list(zip(raw.indices, raw.values, strict=True))
            return DataType.VECTOR, [dict(pairs[start:end]) for start, end in pairwise(raw.offsets)]


def _write_values(cells: list[Any], data_type: DataType) -> Any:
    match data_type:
        case DataType.BOOLEAN:
            _require(cells, lambda cell: cell in (False, True))
            return wit.Values_Boolean(_write_bits(cells))
        case DataType.INTEGER | DataType.TIMESTAMP:
            variant = wit.Values_Integer if data_type is DataType.INTEGER else wit.Values_Timestamp
            return variant(_integers((0 if cell is None else cell for cell in cells), range(-(2**63), 2**63)))
        case DataType.FLOAT32 | DataType.FLOAT64:
            variant = wit.Values_Float32 if data_type is DataType.FLOAT32 else wit.Values_Float64
            return variant([0.0 if cell is None else float(cell) for cell in cells])
        case DataType.TEXT:
            return wit.Values_Text(_write_strings("" if cell is None else cell for cell in cells))
        case DataType.TEXT_LIST:
            _require(cells, lambda cell: isinstance(cell, list | tuple))
            lists = [cell or [] for cell in cells]
            items = _write_strings(item for row in lists for item in row)
            return wit.Values_TextList(wit.StringLists(_offsets(lists), items))
        case DataType.VECTOR:
            rows = [sorted((cell or {}).items()) for cell in cells]
            slots = _integers((slot for row in rows for slot, _ in row), range(2**32))
            return wit.Values_Vector(wit.Vectors(_offsets(rows), slots, [float(x) for row in rows for _, x in row]))


def _require(cells: list[Any], fits: Callable[[Any], bool]) -> None:
    for cell in cells:
        if cell is not None and not fits(cell):
            raise TypeError(f"got {cell!r:.40}")


def _integers(numbers: Iterable[Any], allowed: range) -> list[int]:
    integers = [int(operator.index(number)) for number in numbers]
    if integers and (min(integers) not in allowed or max(integers) not in allowed):
        raise OverflowError("a number is out of range")
    return integers


def _offsets(rows: Iterable[Sized]) -> list[int]:
    return list(accumulate(map(len, rows), initial=0))


def _read_strings(strings: Any) -> list[str]:
    return [strings.bytes[start:end].decode() for start, end in pairwise(strings.offsets)]


def _write_strings(strings: Iterable[str]) -> Any:
    encoded = [string.encode() for string in strings]
    return wit.Strings(_offsets(encoded), b"".join(encoded))


def _read_bits(bitmap: bytes, rows: int) -> list[bool]:
    return [bitmap[row >> 3] >> (row & 7) & 1 == 1 for row in range(rows)]


def _write_bits(bits: Sequence[Any]) -> bytes:
    digits = "".join("1" if bit else "0" for bit in reversed(bits))
    return int(digits or "0", 2).to_bytes((len(bits) + 7) // 8, "little")
