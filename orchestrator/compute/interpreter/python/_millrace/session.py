"""Answers the host's calls.

A message is a line of JSON, then the parts that it lists: a number for so many bytes, or null for an Arrow stream.
A reply ends with one more newline.
"""

import atexit
import contextlib
import functools
import gc
import io
import json
import os
import sys
import types
from collections.abc import Callable
from typing import Any

from _millrace import errors, frames, imports, stacks

BUFFER_BYTES = 1 << 16


def serve(descriptor: int, sampler: stacks.Sampler, source: str, installed: tuple[str, ...]) -> None:
    """Returns when the host has finished with the session. The calls are to the functions in `source`."""
    requests = io.BufferedReader(io.FileIO(descriptor, "r", closefd=False), BUFFER_BYTES)
    replies = io.BufferedWriter(io.FileIO(descriptor, "w", closefd=False), BUFFER_BYTES)
    own_pid = os.getpid()
    module = types.ModuleType("_millrace.main")
    sys.modules[module.__name__] = module

    def begin(setup: dict[str, Any]) -> None:
        prepare(setup, installed)
        if setup["samples"]:
            sampler.start()
        exec(compiled(source), vars(module))

    own: dict[str, Callable[..., object]] = {"$begin": begin, "$arrow": frames.require_arrow, "$finish": finish}
    while line := requests.readline():
        request = json.loads(line)
        parts = [read_part(requests, size) for size in request["parts"]]
        try:
            function = own.get(request["function"]) or getattr(module, request["function"])
            header, parts = as_reply(function(request["arguments"], *parts))
        except BaseException as error:
            header, parts = json.dumps({"failure": errors.describe(error, installed)}), []
        if os.getpid() != own_pid:
            # The user's code has forked, and both sides have returned.
            return
        replies.write(header.encode() + b"\n")
        while parts:
            write_part(replies, parts.pop(0))
        replies.write(b"\n")
        replies.flush()


@functools.cache
def compiled(source: str) -> types.CodeType:
    """The zygote calls this too, so that its forks find it done."""
    return compile(source, errors.OWN_FILES + "main", "exec")


def prepare(setup: dict[str, Any], installed: tuple[str, ...]) -> None:
    """Makes this fork like an interpreter that has just been started for the session."""
    os.environ.update(setup["variables"])
    if "numpy.random" in sys.modules:
        # Every fork would otherwise draw the same numbers.
        sys.modules["numpy.random"].seed()
    if setup["folder"] is not None:
        os.chdir(setup["folder"])
    imports.tracker.start(installed, has_project=setup["folder"] is not None)


def finish(_: None) -> dict[str, Any]:
    """Does what an interpreter does before it exits, and says what the session has used."""
    used = imports.tracker.report()
    atexit._run_exitfuncs()
    for file in gc.get_objects():
        if type(file) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(OSError, ValueError):
                file.flush()
    return used


def as_reply(result: object) -> tuple[str, list[Any]]:
    """The header and the parts for a function's result, which is JSON or a tuple of JSON and parts."""
    value, *parts = result if isinstance(result, tuple) else (result,)
    sizes = [len(part) if isinstance(part, bytes) else None for part in parts]
    return json.dumps({"json": value, "parts": sizes}, allow_nan=False), parts


def read_part(source: io.BufferedIOBase, size: int | None) -> object:
    """Bytes, or a `pyarrow.Table`."""
    return frames.read_stream(source) if size is None else source.read(size)


def write_part(sink: io.BufferedIOBase, part: object) -> None:
    """Takes bytes, or a `pyarrow.Table`."""
    if isinstance(part, bytes):
        sink.write(part)
    else:
        frames.write_stream(sink, part)
