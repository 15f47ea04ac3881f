"""What a step or a model tells of its metrics, beyond their values."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

Measured = Mapping[str, Any] | None


def intervals(measured: Measured) -> dict[str, tuple[float, float]]:
    return {name: (low, high) for name, (low, high) in (measured or {}).get("intervals", {}).items()}


def slices(measured: Measured) -> pa.Table:
    found = (measured or {}).get("slices", [])
    columns = {
        "column": pa.array([each["column"] for each in found], pa.string()),
        "value": pa.array([each["value"] for each in found], pa.string()),
        "rows": pa.array([each["rows"] for each in found], pa.int64()),
    }
    for name in found[0]["metrics"] if found else []:
        ends = [each["intervals"].get(name, [None, None]) for each in found]
        columns[name] = pa.array([each["metrics"][name] for each in found], pa.float64())
        columns[f"{name}_low"] = pa.array([low for low, _ in ends], pa.float64())
        columns[f"{name}_high"] = pa.array([high for _, high in ends], pa.float64())
    return pa.table(columns)
