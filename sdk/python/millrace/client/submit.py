"""Starting a run and following it to its end."""

import contextlib
import json
import os
import time
import uuid
from collections.abc import Mapping
from typing import Any

from .. import _native
from . import frames
from .encoding import to_json
from .errors import Error, Unreachable, warn
from .progress import UNFINISHED, Progress, choose
from .runs import Run, RunFailed
from .server import Server, current

OUTAGE_PAUSE_SECONDS = 0.5
CANCEL_WAIT_MS = 30_000


def run(
    pipeline: str | os.PathLike[str] | Mapping[str, Any],
    params: Mapping[str, Any] | None = None,
    tables: Mapping[str, Any] | None = None,
    *,
    cache: bool = True,
    check: bool = True,
    progress: bool | None = None,
) -> Run:
    """Runs a pipeline to its end, on `MILLRACE_SERVER` if that is set, and otherwise on this machine.

    Ctrl-C cancels the run.

    Args:
        pipeline: A file, or a dict of what one would hold. A dict's relative paths start at the working folder.
        params: Values for its parameters. A relative path among them starts at the working folder.
        tables: Frames, each by the name of the `read` step that is to take it in place of its files or database.
        cache: `False` runs every step, whatever the cache holds.
        check: `False` returns a run that did not succeed, in place of raising.
        progress: Whether to show the steps as they run. By default they show in a terminal or a notebook.

    Raises:
        BadInput: The pipeline or a frame was refused, and nothing ran.
        RunFailed: The run did not succeed. The message is its step's own.
    """
    if isinstance(pipeline, Mapping):
        path, text = os.getcwd(), to_json(pipeline, indent=2)
    else:
        path, text = os.fspath(pipeline), None
    return execute(path, text, params or {}, tables or {}, cache=cache, check=check, progress=progress)


def execute(
    path: str,
    text: str | None,
    params: Mapping[str, Any],
    tables: Mapping[str, Any],
    *,
    cache: bool,
    check: bool,
    progress: bool | None,
) -> Run:
    """With `text`, the pipeline is that, and `path` is the folder where its paths start."""
    if not isinstance(tables, Mapping):
        raise TypeError("`tables` is a dict from the name of a `read` step to a frame")
    server = current()
    with contextlib.closing(choose(progress)) as shown:
        shown.say("preparing the run")
        with server.connection() as connection:
            given = {step: frames.to_arrow(frame) for step, frame in tables.items()}
            submission = _native.Submission(connection, path, text, to_json(params), given, cache)
            del given
            warn(submission.warnings)
            view = see_through(server, submission, shown)
            ended = Run(server, view)
            try:
                if any(step.get("files") for step in view["steps"].values()):
                    submission.download(ended.id)
            except Error as error:
                # The run's own failure matters more.
                if check and ended.state != "succeeded":
                    raise RunFailed(ended) from error
                raise
    if check and ended.state != "succeeded":
        raise RunFailed(ended)
    warn(f"step `{step.name}`: {warning}" for step in ended.steps.values() for warning in step.warnings)
    return ended


def see_through(server: Server, submission: _native.Submission, shown: Progress) -> dict[str, Any]:
    """Starts the run, and leaves it going only if it cannot be cancelled."""
    key = str(uuid.uuid4())
    view = None
    try:
        view = json.loads(submission.start(key))
        return follow(server, view, shown)
    except BaseException as interruption:
        if view is None and isinstance(interruption, Error):
            raise
        try:
            # The server may have the run although its answer never came. Starting again finds the same one.
            run_id = (view or json.loads(submission.start(key)))["id"]
            shown.say("cancelling; press Ctrl-C again to stop waiting")
            server.request("POST", "runs", run_id, "cancel")
            shown.update(server.request("GET", "runs", run_id, wait_ms=CANCEL_WAIT_MS))
        except Error as error:
            interruption.add_note(f"The run could not be cancelled: {error}")
        raise


def follow(server: Server, view: dict[str, Any], shown: Progress) -> dict[str, Any]:
    shown.update(view)
    # Each look carries every step, so a large run has fewer. Its end is still seen at once.
    wait_ms = min(shown.refresh_ms + len(view["steps"]), Progress.refresh_ms)
    while view["state"] in UNFINISHED:
        try:
            view = server.request("GET", "runs", view["id"], wait_ms=wait_ms)
        except Unreachable as outage:
            shown.say(f"{outage}; waiting for it to come back")
            time.sleep(OUTAGE_PAUSE_SECONDS)
        else:
            shown.update(view)
    return view
