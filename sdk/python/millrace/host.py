"""What a plugin may ask of millrace. `print` reaches the step's log too.

In a native test, these calls are kept in `millrace.testing.record`.
"""

import os
import pickle
import sys
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from .errors import Invalid


class Level(Enum):
    """How much a log line matters."""

    DEBUG = 0
    INFO = 1
    WARN = 2
    ERROR = 3


@dataclass
class Checkpoint:
    round: int
    state: bytes


@dataclass
class Recorder:
    """The host of a native run. In a built plugin, the generated bindings take its place."""

    warnings: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    unseen: int = 0
    checkpoint: Checkpoint | None = None

    Level = Level
    Checkpoint = Checkpoint

    def log(self, level: Enum, message: str) -> None:
        print(f"{level.name}: {message}", file=sys.stderr)

    def warn(self, message: str) -> None:
        self.warnings.append(message)

    def count_unseen(self, position: int, rows: int) -> None:
        self.unseen += rows

    def record_metric(self, name: str, value: float) -> None:
        self.metrics[name] = value

    def progress(self, done: int, total: int | None) -> None:
        pass

    def load_checkpoint(self) -> Any:
        return self.checkpoint

    def checkpoint_due(self) -> bool:
        return True

    def save_checkpoint(self, checkpoint: Any) -> None:
        self.checkpoint = checkpoint


backend: Any = Recorder()


def log(level: Level, message: str) -> None:
    """Writes a line to the step's log."""
    backend.log(backend.Level(level.value), str(message))


def warn(message: str) -> None:
    """Adds a warning to the step's result, where it also shows on a cached run. Repeats count once."""
    backend.warn(str(message))


def count_unseen(position: int, rows: int) -> None:
    """Says that in `rows` rows of the column at `position`, nothing was known from training.

    Many such rows at scoring give a warning that the data has changed.
    """
    backend.count_unseen(position, rows)


def metric(name: str, value: float) -> None:
    """Adds a number to the step's metrics."""
    backend.record_metric(name, float(value))


def progress(done: int, total: int | None = None) -> None:
    """Moves the display and holds off the stall timeout. Every batch does so by itself."""
    backend.progress(done, total)


def load_checkpoint() -> tuple[int, Any] | None:
    """The round and state that an earlier attempt at the same task saved. Only tasks have checkpoints."""
    saved = backend.load_checkpoint()
    return None if saved is None else (saved.round, pickle.loads(saved.state))


def checkpoint_due() -> bool:
    """Whether enough time has passed since the last checkpoint to be worth saving another."""
    return bool(backend.checkpoint_due())


def save_checkpoint(round: int, state: Any) -> None:
    """Saves a state for a later attempt. Of two checkpoints, the higher round wins."""
    backend.save_checkpoint(backend.Checkpoint(round, pickle.dumps(state)))


def secret(name: str) -> str:
    """A secret that the step's `allow` grants."""
    if name not in os.environ:
        raise Invalid(f"secret `{name}` is not granted: add `allow: {{secrets: [{name}]}}` to the step")
    return os.environ[name]
