"""Runs a command, and measures its time and the memory of every process that it starts."""

from __future__ import annotations

import ctypes
import os
import shlex
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SAMPLE_SECONDS = 0.05
PR_SET_CHILD_SUBREAPER = 36


class Failed(Exception):
    """A measured command did not succeed."""


@dataclass(frozen=True)
class Measured:
    stdout: str
    seconds: float
    peak_mib: float
    """The highest sum of anonymous memory over the processes. Mapped files do not count."""


def measure(command: Sequence[object], env: Mapping[str, str] | None = None) -> Measured:
    words = [str(word) for word in command]
    # A process that detaches, as Postgres does, then stays among our descendants.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    samples = [0]
    ended = threading.Event()

    def sample() -> None:
        while not ended.wait(SAMPLE_SECONDS):
            samples.append(sum(anonymous_kib(pid) for pid in descendants(os.getpid())))

    sampler = threading.Thread(target=sample)
    sampler.start()
    start = time.perf_counter()
    try:
        done = subprocess.run(words, env=env, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
    finally:
        ended.set()
        sampler.join()
    if done.returncode != 0:
        raise Failed(f"`{shlex.join(words)}` exited with {done.returncode}\n{done.stderr[-4000:]}")
    return Measured(done.stdout, seconds, max(samples) / 1024)


def descendants(pid: int) -> Iterator[int]:
    children: list[int] = []
    with suppress(OSError):  # it has just ended
        for thread in Path(f"/proc/{pid}/task").iterdir():
            children += map(int, (thread / "children").read_text().split())
    for child in children:
        yield child
        yield from descendants(child)


def anonymous_kib(pid: int) -> int:
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("RssAnon:"):
                return int(line.split()[1])
    return 0
