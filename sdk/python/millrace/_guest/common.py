"""What the exports of all kinds share."""

import functools
import json
import sys
import traceback
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import wit_world.imports.host
from componentize_py_types import Err
from wit_world.imports import types as wit

from .. import host, kinds
from ..errors import Invalid, Retryable
from ..options import parse

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

host.backend = wit_world.imports.host

about: dict[str, str] = {}
"""Filled in by the build."""


def plugin_class() -> Any:
    return kinds.exported[0]


def new_plugin(options: str, *arguments: Any) -> Any:
    return plugin_class()(parse(plugin_class().options_type, json.loads(options)), *arguments)


def guarded(call: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Turns exceptions into failures, and sends printed text on its way."""

    @functools.wraps(call)
    def guard(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        try:
            return call(*arguments, **keywords)
        except Invalid as error:
            failure = wit.Failure_Invalid(_text(error))
        except Retryable as error:
            failure = wit.Failure_Retryable(_text(error))
        except Exception as error:
            failure = wit.Failure_Retryable(_log_traceback(error))
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
        raise Err(failure)

    return guard


def _log_traceback(error: Exception) -> str:
    """`traceback.print_exc` would look for source files, of which a plugin has none."""
    frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    own = [(code, line) for code, line in frames if "/millrace/_guest/" not in code.co_filename] or frames
    places = [f"{code.co_qualname} ({code.co_filename.rpartition('/')[2]}:{line})" for code, line in own]
    print("Traceback (most recent call last):", *places[-40:], sep="\n  ", file=sys.stderr)
    return f"{type(error).__name__}: {_text(error)}, in {places[-1]}"


def _text(error: Exception) -> str:
    return str(error).encode(errors="replace").decode()
