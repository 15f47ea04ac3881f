"""The process above a session. It runs no user's code, so it can always end all that the session started."""

import contextlib
import ctypes
import os
import select
import signal
import traceback
import warnings
from typing import NamedTuple

from _millrace import session, stacks

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36

HELPER_NAME = "millrace-zygote"
"""The name of the zygote and its guards. An executor does not count their memory, which the session's includes."""

prctl = ctypes.CDLL(None).prctl
prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]


class Channels(NamedTuple):
    """The descriptors that the host sends for a session."""

    calls: int
    control: int
    """A byte on it asks for stacks, and its end for the session's. The answer is the wait status."""
    output: int
    samples: int
    dumps: int


def run(channels: Channels, source: str, installed: tuple[str, ...]) -> None:
    """Returns when the session and all its descendants are gone."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if child == 0:
        become_session(channels, source, installed)
    status = watch(child, channels.control)
    kill_orphans()
    os.write(channels.control, status.to_bytes(4, "little"))


def become_session(channels: Channels, source: str, installed: tuple[str, ...]) -> None:
    """Never returns."""
    try:
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        os.setpgid(0, 0)
        set_name("python")
        os.close(channels.control)
        os.dup2(channels.output, 1)
        os.dup2(channels.output, 2)
        stacks.dump_on_request(channels.dumps)
        session.serve(channels.calls, stacks.Sampler(channels.samples), source, installed)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def set_name(name: str) -> None:
    """As `ps` shows it. Forks inherit it."""
    with contextlib.suppress(OSError), open("/proc/self/comm", "w") as comm:
        comm.write(name)


def watch(child: int, control: int) -> int:
    """Returns the child's wait status. It is killed if the host goes first."""
    woken, wake = os.pipe2(os.O_NONBLOCK)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == child:
            return status
        if ended:
            continue
        ready, _, _ = select.select([control, woken], [], [])
        if woken in ready:
            os.read(woken, 4096)
        elif is_asked_for_stacks(control):
            os.kill(child, stacks.DUMP_SIGNAL)
        else:
            os.kill(child, signal.SIGKILL)
            return os.waitpid(child, 0)[1]


def is_asked_for_stacks(control: int) -> bool:
    """False if the host has gone instead."""
    try:
        return bool(os.read(control, 1))
    except OSError:
        return False


def kill_orphans() -> None:
    """Each one's children become this process's in turn."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for orphan in children():
                    os.kill(orphan, signal.SIGKILL)
                os.waitpid(-1, 0)


def children() -> list[int]:
    """Those of this process."""
    found = []
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{entry}/stat", "rb") as stat:
            # The name comes in parentheses and may hold anything.
            parent = stat.read().rpartition(b") ")[2].split()[1]
            if int(parent) == os.getpid():
                found.append(int(entry))
    return found
