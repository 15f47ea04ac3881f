"""The warm interpreter. It imports libraries but never users' code, and forks for each session."""

import contextlib
import gc
import importlib
import importlib.util
import json
import os
import signal
import site
import socket
import sys
import warnings

from _millrace import frames, guard, session

MAX_REQUEST_BYTES = 1 << 18


def serve(overlay: str | None) -> None:
    """Serves the host on standard input until it goes. The packages in `overlay` come before all others."""
    host = socket.socket(fileno=os.dup(0))
    sites = arrange_path(overlay)
    greeting = {
        "version": f"{sys.implementation.name} {sys.version.split()[0]}",
        "executable": sys.executable,
        "sites": sites,
        "has_uv": importlib.util.find_spec("uv") is not None,
    }
    host.send(json.dumps(greeting).encode())
    with open(os.devnull, "r+b") as nothing:
        for standard in range(3):
            os.dup2(nothing.fileno(), standard)

    installed = tuple(os.path.join(folder, "") for folder in [*sites, os.path.dirname(os.__file__)])
    guard.set_name(guard.HELPER_NAME)
    signal.signal(signal.SIGCHLD, lambda *_: reap())
    while True:
        request, descriptors, _, _ = socket.recv_fds(host, MAX_REQUEST_BYTES, len(guard.Channels._fields))
        if not request:
            os._exit(0)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        names, source = json.loads(request)
        preload(names, source)
        if fork() == 0:
            try:
                host.close()
                guard.run(guard.Channels(*descriptors), source, installed)
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


def arrange_path(overlay: str | None) -> list[str]:
    """Returns the folders of installed packages, in the order in which they are searched."""
    known = [*site.getsitepackages(), site.getusersitepackages()]
    if overlay is not None:
        first = next((at for at, folder in enumerate(sys.path) if folder in known), len(sys.path))
        sys.path.insert(first, overlay)
        site.addsitedir(overlay)
        known.append(overlay)
    return [folder for folder in sys.path if folder in known]


def preload(names: list[str], source: str) -> None:
    """Does once what every later session would. That will meet any error again, and can report it."""
    for name in names:
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    with contextlib.suppress(Exception):
        session.compiled(source)
        if "pandas" in names:
            frames.rehearse()
    # A collection in the child would otherwise copy every page that holds an object.
    gc.freeze()


def fork() -> int:
    """The only threads here are the idle ones of libraries, which start anew in a child."""
    with warnings.catch_warnings(action="ignore"):
        return os.fork()


def reap() -> None:
    """Waits for the sessions that have ended, so that their time counts as this process's."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
