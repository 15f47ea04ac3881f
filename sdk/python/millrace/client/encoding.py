"""Python's values as the JSON that pipelines, parameters and requests are written in."""

import datetime
import json
import os
import re
from collections.abc import Mapping

from .errors import BadInput

# JSON lets these stand as they are, but a pipeline is read as YAML, which does not.
NOT_FOR_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def to_json(value: object, *, indent: int | None = None) -> str:
    try:
        text = json.dumps(value, default=simplify, indent=indent, ensure_ascii=False, allow_nan=False)
    except ValueError as error:
        raise BadInput(f"a pipeline cannot hold this value: {error}") from None
    return NOT_FOR_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def simplify(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    # NumPy's scalars and arrays, and pandas' indexes.
    if hasattr(value, "tolist"):
        return value.tolist()
    advice = '; name it as "file.py:function"' if callable(value) else ""
    raise TypeError(f"a pipeline or its parameters cannot hold a {type(value).__name__}{advice}")
