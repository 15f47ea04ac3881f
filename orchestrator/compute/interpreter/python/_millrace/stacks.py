"""Where a session is: samples for its flame graph, and dumps for someone who asks."""

import faulthandler
import os
import signal
import sys
import threading
import time
from types import FrameType

from _millrace.errors import is_plumbing

DUMP_SIGNAL = signal.SIGURG
"""Programs seldom use it, and it does no harm before it has a handler."""

PERIOD_SECONDS = 0.01
MAX_DEPTH = 200


def dump_on_request(descriptor: int) -> None:
    """This works even while native code holds the interpreter's lock. A crash dumps to standard error."""
    faulthandler.enable(2, all_threads=False)
    faulthandler.register(DUMP_SIGNAL, descriptor)


class Sampler:
    """Writes a line for each sample of the main thread: microseconds, then frames from the outermost in."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def start(self) -> None:
        """It goes on until the process ends."""
        threading.Thread(target=self.run, name="millrace-sampler", daemon=True).start()

    def run(self) -> None:
        """Native code may keep this thread waiting, so a sample stands for all the time since the last."""
        main = threading.main_thread().ident or 0
        last = time.monotonic()
        while True:
            time.sleep(PERIOD_SECONDS)
            now = time.monotonic()
            line = "\t".join([str(int((now - last) * 1e6)), *names(sys._current_frames().get(main))])
            os.write(self.descriptor, line.replace("\n", " ").encode(errors="replace") + b"\n")
            last = now


def names(frame: FrameType | None) -> list[str]:
    """Of the frame and its callers, the outermost first."""
    found = []
    while frame is not None:
        code = frame.f_code
        if not is_plumbing(code.co_filename):
            found.append(f"{code.co_qualname} ({os.path.basename(code.co_filename)})")
        frame = frame.f_back
    return found[::-1][:MAX_DEPTH]
