"""A row's values as JSON, where they are not simply numbers, text, booleans or None."""

import datetime
import json
import math
import sys
from collections.abc import Mapping

from .frames import is_from


def as_json(value: object, *, exact_singles: bool) -> str:
    """With `exact_singles` a float32 keeps its value, as in NumPy. Otherwise it keeps its digits, as in a frame."""
    if is_from("numpy", "float32", value) and not exact_singles:
        return json.dumps(single_as_written(value))
    return json.dumps(plain(value))


def single_as_written(value: object) -> object:
    exact = plain(value)
    return float(str(value)) if isinstance(exact, float) and not exact.is_integer() else exact


def plain(value: object) -> object:
    if is_from("numpy", "datetime64", value):
        value = sys.modules["numpy"].datetime64(value, "us")
    if is_from("numpy", "generic", value) or is_from("numpy", "ndarray", value):
        value = sys.modules["numpy"].asarray(value).tolist()
    if is_missing(value):
        return None
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    # JSON has no infinity, and would round a longer integer.
    if (isinstance(value, int) and -(2**63) <= value < 2**64) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value)


def is_missing(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    if pandas is not None and (value is pandas.NA or value is pandas.NaT):
        return True
    return value is None or (isinstance(value, float) and math.isnan(value))
