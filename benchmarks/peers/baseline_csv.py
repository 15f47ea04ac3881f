"""Times Polars reading a CSV file into memory."""

from __future__ import annotations

import argparse
import json
import os
import time
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    os.environ["POLARS_MAX_THREADS"] = str(args.threads)  # read when Polars is imported
    import polars as pl

    start = time.perf_counter()
    rows = pl.read_csv(args.data, try_parse_dates=True).height
    print(json.dumps({"version": pl.__version__, "seconds": time.perf_counter() - start, "rows": rows}))


if __name__ == "__main__":
    main()
