"""Exceptions, as millrace reports them."""

import os
import traceback

OWN_FILES = "<millrace>/"
"""What the names of embedded files start with."""

MAX_MESSAGE = 2_000
MAX_TRACEBACK = 50_000


class Refusal(Exception):
    """The input or the options are wrong, so another try would fail alike. The message is shown as it is."""


def is_plumbing(filename: str) -> bool:
    """Whether a frame in this file says nothing about the user's code."""
    return filename.startswith((OWN_FILES, "<frozen importlib", "<string>"))


def describe(error: BaseException, installed: tuple[str, ...]) -> dict[str, str]:
    """The reply for a call that raised. Code in the `installed` folders is not the user's own."""
    if isinstance(error, Refusal):
        return {"kind": "refused", "message": printable(str(error), MAX_MESSAGE)}
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not is_plumbing(frame.filename)]
    if isinstance(error, SystemExit):
        message = f"called sys.exit({error.code!r})"
    else:
        message = f"raised {type(error).__name__}: {report}".removesuffix(": ")
    if isinstance(error, SyntaxError):
        message = f"raised {type(error).__name__}: {error}"
    message = printable(message, MAX_MESSAGE)
    own = [frame for frame in report.stack if not frame.filename.startswith(installed)]
    own = [frame for frame in own if os.path.isabs(frame.filename)]
    if own:
        message += f" (at {os.path.basename(own[-1].filename)}, line {own[-1].lineno})"
    return {
        "kind": "memory" if isinstance(error, MemoryError) else "raised",
        "message": message,
        "traceback": printable("".join(report.format()), MAX_TRACEBACK),
    }


def printable(text: str, limit: int) -> str:
    """The text as valid Unicode, without whole lines from its middle if it is too long.

    A line is never cut, since a secret that was cut short would not be masked.
    """
    if len(text) > limit:
        start = text[: limit // 2].rpartition("\n")[0]
        end = text[-limit // 2 :].partition("\n")[2]
        text = f"{start or text[: limit // 2].rpartition(' ')[0]} … {end}".strip()
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()
