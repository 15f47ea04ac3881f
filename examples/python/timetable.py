"""Adds how long the timetable allows for each flight, by the local clocks at its two ends."""

import json
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def minutes(hhmm: int) -> int:
    return hhmm // 100 * 60 + hhmm % 100


def main() -> None:
    flights = pq.read_table(os.environ["MILLRACE_INPUT"])
    times = zip(flights["sched_dep_time"].to_pylist(), flights["sched_arr_time"].to_pylist(), strict=True)
    allowed = [(minutes(arrival) - minutes(departure)) % (24 * 60) for departure, arrival in times]

    output = Path(os.environ["MILLRACE_OUTPUT"])
    pq.write_table(flights.append_column("allowed_minutes", pa.array(allowed)), output / "table.parquet")
    (output / "metrics.json").write_text(json.dumps({"mean_allowed_minutes": sum(allowed) / len(allowed)}))
    print(f"added allowed_minutes to {len(allowed)} flights")


if __name__ == "__main__":
    main()
