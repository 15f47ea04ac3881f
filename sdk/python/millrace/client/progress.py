"""A run as it goes, in a terminal or a notebook."""

import os
import sys
from collections.abc import Mapping
from typing import Any

from . import display

UNFINISHED = ("waiting", "queued", "running")


class Progress:
    """Shows nothing."""

    # How long to wait for the run's end before looking at it again.
    refresh_ms = 5000

    def say(self, message: str) -> None:
        """Shows what is going on apart from the run, until the next update."""

    def update(self, run: Mapping[str, Any]) -> None:
        """Shows the run as it is now."""

    def close(self) -> None:
        """Removes what was only for the moment."""


class Lines(Progress):
    """A line on standard error for each step that ends. A terminal also has a live line under them."""

    refresh_ms = 150

    def __init__(self) -> None:
        self._is_live = is_terminal()
        self._ended: set[str] = set()

    def say(self, message: str) -> None:
        if self._is_live:
            # A line that wrapped could not be erased.
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(f"\r\x1b[K{display.printable(message)[: width - 1]}", end="", file=sys.stderr, flush=True)

    def update(self, run: Mapping[str, Any]) -> None:
        steps = run["steps"]
        for name, step in steps.items():
            if step["state"] not in UNFINISHED and name not in self._ended:
                self._ended.add(name)
                self._keep(display.step_line(name, step))
        if run["state"] not in UNFINISHED:
            self._keep(display.printable(display.run_title(run)))
            return
        active = [name for state in ("running", "queued") for name in steps if steps[name]["state"] == state]
        if active:
            self.say(f"{display.step_line(active[0], steps[active[0]])}  ({len(self._ended)} of {len(steps)} steps)")

    def close(self) -> None:
        self.say("")

    def _keep(self, line: str) -> None:
        self.say("")
        print(line, file=sys.stderr, flush=True)


class Cell(Progress):
    """One table in the cell's output, which is redrawn."""

    refresh_ms = 250

    def __init__(self) -> None:
        self._handle: Any = None
        self._shows_run = False

    def say(self, message: str) -> None:
        self._shows_run = False
        self._show({"text/plain": message})

    def update(self, run: Mapping[str, Any]) -> None:
        self._shows_run = True
        self._show({"text/html": display.run_html(run), "text/plain": display.printable(display.run_title(run))})

    def close(self) -> None:
        if not self._shows_run:
            self._show({"text/plain": ""})

    def _show(self, bundle: dict[str, str]) -> None:
        if self._handle:
            self._handle.update(bundle, raw=True)
        else:
            self._handle = sys.modules["IPython.display"].display(bundle, raw=True, display_id=True)


def choose(wanted: bool | None) -> Progress:
    """`None` shows progress only where someone is watching."""
    if wanted is not False and is_notebook():
        return Cell()
    if wanted or (wanted is None and is_terminal()):
        return Lines()
    return Progress()


def is_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def is_notebook() -> bool:
    return "IPython.display" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
