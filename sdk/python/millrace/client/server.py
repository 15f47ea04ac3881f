"""The server that the environment names: the one in `MILLRACE_SERVER`, or else a private one."""

import atexit
import contextlib
import json
import os
import threading
import weakref
from collections.abc import Iterator
from typing import Any

from .. import _native
from .child import Child
from .encoding import to_json

# The starts of the names of the variables that a server, an executor or a step heeds.
SETTINGS = (
    *("MILLRACE_", "XDG_DATA_HOME", "HOME", "PATH", "TMPDIR", "TZ", "LANG", "LC_", "LD_", "VIRTUAL_ENV"),
    *("AWS_", "AZURE_", "GOOGLE_", "PG", "SSL_", "CUDA_VISIBLE_DEVICES", "OTEL_", "TRACEPARENT", "UV_"),
)

# So that a notebook left open holds no Postgres. The next call starts it again.
IDLE_SECONDS = 300


class Server:
    """Connects on demand, and again after a fork, a rest, or the death of the private server."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.environment = environment
        self.url = environment.get("MILLRACE_SERVER", "").strip()
        self._lock = threading.RLock()
        self._connection: _native.Connection | None = None
        self._child: Child | None = None
        self._users = 0
        self._timer: threading.Timer | None = None
        _servers.add(self)

    @contextlib.contextmanager
    def connection(self) -> Iterator[_native.Connection]:
        """The private server stays up for as long as this is held."""
        with self._lock:
            if self._child and not self._child.is_alive():
                self.close()
            connection = self._connection = self._connection or self._connect()
            self._users += 1
        try:
            yield connection
        finally:
            with self._lock:
                self._users -= 1
                if self._child and not self._users:
                    self._rest_later()

    def request(self, method: str, *path: str, body: object = None, **query: object) -> Any:
        """Calls a route under `/api/v1`. Parameters that are `None` are left out."""
        pairs = [(name, str(value)) for name, value in query.items() if value is not None]
        with self.connection() as connection:
            return json.loads(connection.request(method, list(path), pairs, None if body is None else to_json(body)))

    def rest(self) -> None:
        """Stops the private server, unless it is in use."""
        with self._lock:
            if not self._users:
                self.close()

    def close(self) -> None:
        child = self._child
        self._child = None
        self._connection = None
        if self._timer:
            self._timer.cancel()
        if child:
            child.stop()

    def disown(self) -> None:
        """In a forked process, leaves to the parent what is the parent's."""
        if self._child:
            self._child.let_go()
        _inherited.append((self._child, self._connection))
        self._lock = threading.RLock()
        self._child = self._connection = self._timer = None
        self._users = 0

    def _connect(self) -> _native.Connection:
        traceparent = self.environment.get("TRACEPARENT", "")
        if self.url:
            token = self.environment.get("MILLRACE_TOKEN", "").strip()
            return _native.Connection.remote(self.url, token or None, traceparent)
        self._child = self._child or Child(self.environment)
        return _native.Connection.private(self._child.greeting, traceparent)

    def _rest_later(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(IDLE_SECONDS, self.rest)
        self._timer.daemon = True
        # No thread can start while the interpreter exits, and then none is needed.
        with contextlib.suppress(RuntimeError):
            self._timer.start()


_servers: weakref.WeakSet[Server] = weakref.WeakSet()
# Kept, since freeing them would touch the parent's process and sockets.
_inherited: list[object] = []
_current: Server | None = None
_choosing = threading.Lock()


def current() -> Server:
    """The server for the environment as it is now. A run or a model keeps to the one that it came from."""
    global _current
    environment = absolute_paths(dict(os.environ))
    with _choosing:
        previous = _current
        if previous and settings(previous.environment) == settings(environment):
            return previous
        chosen = _current = Server(environment)
    if previous:
        previous.rest()
    return chosen


def settings(environment: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name.startswith(SETTINGS)}


def absolute_paths(environment: dict[str, str]) -> dict[str, str]:
    """The private server has a working folder of its own."""
    for name in ("MILLRACE_HOME", "MILLRACE_STORE", "MILLRACE_PYTHON"):
        value = environment.get(name, "")
        is_on_the_path = name == "MILLRACE_PYTHON" and "/" not in value
        if value and "://" not in value and not is_on_the_path:
            environment[name] = os.path.abspath(value)
    return environment


def _after_fork() -> None:
    global _choosing
    _choosing = threading.Lock()
    for server in _servers:
        server.disown()


@atexit.register
def _close_all() -> None:
    for server in list(_servers):
        server.close()


os.register_at_fork(after_in_child=_after_fork)
