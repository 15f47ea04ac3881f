"""The process that holds the private server and executor. It ends when this one does, however that is."""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from .errors import Error

# It finds this very package, however that came to be on the path, and needs no other.
PROGRAM = "import sys; sys.path.append(sys.argv[1]); from millrace import _native; _native.main(['stand-by'])"
STOP_SECONDS = 15


class Child:
    def __init__(self, environment: Mapping[str, str]) -> None:
        """Returns once it takes runs."""
        with tempfile.TemporaryFile() as complaints:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", PROGRAM, Path(__file__).absolute().parents[2]],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=complaints,
                cwd="/",
                env=environment,
                # Ctrl-C is for this process, which then cancels its run.
                start_new_session=True,
            )
            try:
                self.greeting = self._hear()
            except BaseException:
                self.let_go()
                raise
            if not self.greeting:
                self.stop()
                complaints.seek(0)
                cause = complaints.read().decode(errors="replace").strip().removeprefix("error: ")
                raise Error(f"could not start the private server: {cause or f'status {self._process.returncode}'}")

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def let_go(self) -> None:
        """It ends once every process that shares its standard input has done this."""
        assert self._process.stdin
        self._process.stdin.close()

    def stop(self) -> None:
        self.let_go()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_SECONDS)
        self._process.kill()
        self._process.wait()

    def _hear(self) -> str:
        assert self._process.stdout
        with self._process.stdout as output:
            return output.readline().decode()
