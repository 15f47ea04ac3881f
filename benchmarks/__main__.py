"""Runs millrace and its peers in turn, and prints their ratios."""

from __future__ import annotations

import argparse
import importlib
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

from . import suites
from .harness import Bench, machine
from .processes import Failed

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "millrace"


def main() -> int:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    modules = {name: importlib.import_module(f"{suites.__name__}.{name}") for name in names}
    listing = "\n".join(f"  {name:12}{(module.__doc__ or '').splitlines()[0]}" for name, module in modules.items())
    parser = argparse.ArgumentParser(
        prog="benchmarks/run",
        description=__doc__,
        epilog=f"suites:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suite", nargs="*", help="by default, all but those that run only on request")
    parser.add_argument("--millrace", type=Path, required=True, help="by default, a release build of this checkout")
    parser.add_argument("--threads", type=int, default=2, help="for millrace and the peers alike (2)")
    parser.add_argument("--repeat", type=int, default=1, help="take the median of this many runs (1)")
    parser.add_argument("--rows", type=int, help="the size of the generated tables")
    parser.add_argument("--data", type=Path, default=CACHE / "benchmarks", help="where tables and stores are kept")
    args = parser.parse_args()
    if unknown := [name for name in args.suite if name not in modules]:
        parser.error(f"there is no suite `{unknown[0]}`; choose from {', '.join(names)}")
    if min(args.threads, args.repeat, args.rows or 1) < 1:
        parser.error("--threads, --repeat and --rows must be at least 1")

    args.data.mkdir(parents=True, exist_ok=True)
    print(f"{machine()}; {args.threads} threads; median of {args.repeat}", flush=True)
    for name in args.suite or [name for name in names if not getattr(modules[name], "ON_REQUEST", False)]:
        # Beside the tables, because the temporary folder may be in memory, where writes cost nothing.
        with tempfile.TemporaryDirectory(dir=args.data, prefix="run-") as scratch:
            bench = Bench(
                args.millrace.resolve(),
                args.threads,
                args.repeat,
                args.rows,
                args.data.resolve(),
                Path(scratch).resolve(),
            )
            try:
                modules[name].run(bench)
            except Failed as failure:
                print(f"error: {failure}", file=sys.stderr)
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
