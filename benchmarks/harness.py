"""What a suite is given: tables, runs of millrace and of peers, and a way to print their ratios."""

from __future__ import annotations

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from .processes import measure

ROOT = Path(__file__).resolve().parent
T = TypeVar("T")


@dataclass(frozen=True)
class Run:
    """One `millrace run`."""

    seconds: float
    """Of the whole command, from its start to its exit."""
    peak_mib: float
    store_bytes: int
    json: dict[str, Any]

    def step_seconds(self, *steps: str) -> float:
        return float(sum(self.json["steps"][step]["seconds"] for step in steps))

    def metric(self, step: str, name: str) -> float:
        return float(self.json["steps"][step]["metrics"][name])


@dataclass(frozen=True)
class Peer:
    """One run of a script in peers/, with the JSON that it printed last."""

    seconds: float
    peak_mib: float
    json: dict[str, Any]


@dataclass(frozen=True)
class Bench:
    binary: Path
    threads: int
    repeat: int
    rows: int | None
    """The size asked for on the command line, if any."""
    data: Path
    scratch: Path
    """Removed when the suite ends."""

    def table(self, name: str, rows: int | None = None, extension: str = "parquet") -> Path:
        """The file that tables/make_NAME.py writes. It is made once, and kept."""
        path = self.data / (f"{name}-{rows}.{extension}" if rows else f"{name}.{extension}")
        if not path.exists():
            say(f"making {path}")
            size = ["--rows", rows] if rows else []
            partial = self.scratch / path.name
            measure([sys.executable, ROOT / "tables" / f"make_{name}.py", "--out", partial, *size])
            partial.rename(path)
        return path

    def environment(self, home: Path) -> dict[str, str]:
        """Keeps millrace to the state under `home`, whatever server or database the user has set."""
        kept = {
            key: value for key, value in os.environ.items() if not key.startswith("MILLRACE_") or key == "MILLRACE_SIMD"
        }
        return {**kept, "MILLRACE_HOME": str(home)}

    def millrace(self, pipeline: str | Path, home: Path | None = None, **params: object) -> Run:
        """Runs a file of pipelines/. Without a `home` it starts from nothing: no database, cache or store."""
        options = [word for key, value in params.items() for word in ("-p", f"{key}={value}")]
        command = [self.binary, "run", ROOT / "pipelines" / pipeline, "--json", "--threads", self.threads, *options]

        def once() -> Run:
            say(f"running millrace on {Path(pipeline).name}")
            state = home or Path(tempfile.mkdtemp(dir=self.scratch))
            done = measure(command, self.environment(state))
            stored = sum(path.stat().st_size for path in (state / "store").rglob("*") if path.is_file())
            if home is None:
                shutil.rmtree(state, ignore_errors=True)
            return Run(done.seconds, done.peak_mib, stored, json.loads(done.stdout))

        return self.median(once, lambda run: run.seconds)

    def peer(self, script: str, *args: object) -> Peer:
        """Runs a script of peers/."""

        def once() -> Peer:
            say(" ".join(["running", script, *map(str, args)]))
            done = measure([sys.executable, ROOT / "peers" / script, *args])
            return Peer(done.seconds, done.peak_mib, json.loads(done.stdout.splitlines()[-1]))

        return self.median(once, lambda peer: peer.seconds)

    def median(self, once: Callable[[], T], seconds: Callable[[T], float]) -> T:
        """The run with the median time, so that all of its figures belong together."""
        return sorted((once() for _ in range(self.repeat)), key=seconds)[self.repeat // 2]


def build(program: str) -> str:
    """The path of a release build of one of the programs in benchmarks/."""
    # With millrace selected too, shared dependencies keep the features that they were built with.
    packages = ["-p", "millrace", "-p", f"millrace-{program}", "--bin", program]
    command = ["cargo", "build", "--release", *packages, "--message-format=json-render-diagnostics"]
    artifacts = map(json.loads, subprocess.check_output(command, cwd=ROOT, text=True).splitlines())
    return str(next(artifact["executable"] for artifact in artifacts if artifact.get("executable")))


class Row(NamedTuple):
    what: str
    ours: float
    theirs: float
    kind: str = "cost"
    """For a `cost` less is better, for a `rate` more is, and a `score` is shown with its difference."""


def report(title: str, peer: str, rows: Sequence[Row], ours: str = "millrace") -> None:
    """Prints a Markdown table. A ratio above 1 is in our favour."""
    lines = [["", ours, peer, "Ratio"]]
    for row in rows:
        if row.kind == "score":
            lines.append([row.what, f"{row.ours:.5f}", f"{row.theirs:.5f}", f"{row.ours - row.theirs:+.5f}"])
        else:
            better, worse = (row.ours, row.theirs) if row.kind == "rate" else (row.theirs, row.ours)
            lines.append([row.what, figure(row.ours), figure(row.theirs), f"{better / worse:.2f}x" if worse else "-"])
    print_table(title, lines)


def print_table(title: str, lines: Sequence[Sequence[str]]) -> None:
    """In Markdown. The first line has the headings."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print(f"\n## {title}\n")
    for line in [lines[0], ["-" * width for width in widths], *lines[1:]]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) + " |", flush=True)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def machine() -> str:
    models = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    processor = models[0].split(":")[1].strip() if models else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
