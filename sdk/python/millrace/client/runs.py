"""Runs, and what their steps made."""

import json
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from . import display, measurement
from .errors import BadInput, Error, warn
from .model import Model
from .server import Server, current

LARGEST_PAGE = 10_000


class Run:
    """One execution of a pipeline, as it was when it was fetched. `run["train"]` is one of its steps."""

    def __init__(self, server: Server, view: dict[str, Any]) -> None:
        self._server = server
        self._view = view

    @property
    def id(self) -> str:
        """What the command line and the web UI know it by."""
        return str(self._view["id"])

    @property
    def pipeline(self) -> str:
        """The pipeline's name."""
        return str(self._view["pipeline"])

    @property
    def state(self) -> str:
        """`queued`, `running`, `succeeded`, `failed`, `rejected` or `cancelled`."""
        return str(self._view["state"])

    @property
    def error(self) -> str | None:
        """Why it failed or was rejected."""
        error: str | None = self._view["error"]
        return error

    @property
    def created_at(self) -> datetime:
        """When it was submitted."""
        return datetime.fromisoformat(self._view["created_at"])

    @property
    def params(self) -> dict[str, Any]:
        """Every parameter, with the value that it had."""
        return dict(self._whole()["params"])

    @property
    def source(self) -> str:
        """The pipeline's text."""
        return str(self._get("source")["source"])

    @property
    def steps(self) -> dict[str, "Step"]:
        """By name. Each comes after those that it needs."""
        return {name: self[name] for name in self}

    def logs(self) -> str:
        """What its steps logged, each line after its step's name."""
        return "".join(f"{line['step']}: {line['text']}\n" for line in self._log_lines())

    def query(self, sql: str) -> pa.Table:
        """The whole result of one `select`, in which each step's table has the step's name."""
        with tempfile.TemporaryDirectory() as folder, self._server.connection() as connection:
            result = Path(folder, "result.arrow")
            warn(connection.save_query(self.id, sql, result))
            with pa.OSFile(str(result)) as file:
                return pa.ipc.open_file(file).read_all()

    def cancel(self) -> None:
        """Asks it to stop. One that has ended stays as it is."""
        self._view = self._server.request("POST", "runs", self.id, "cancel")

    def __getitem__(self, name: str) -> "Step":
        steps = self._whole()["steps"]
        if name not in steps:
            raise KeyError(f"the run has no step `{name}`, only {display.listed(list(steps))}")
        return Step(self, name, steps[name])

    def __iter__(self) -> Iterator[str]:
        yield from self._whole()["steps"]

    def __reduce__(self) -> tuple[Any, ...]:
        # Its server's settings hold secrets, so they stay out of a pickle.
        return _revive, (self._view,)

    def __repr__(self) -> str:
        return f"<millrace {display.printable(display.run_title(self._view))}>"

    def _repr_html_(self) -> str:
        return display.run_html(self._whole())

    def _whole(self) -> dict[str, Any]:
        """A list of runs comes without their steps."""
        if "steps" not in self._view:
            self._view = self._get()
        return self._view

    def _get(self, *path: str, **query: object) -> Any:
        return self._server.request("GET", "runs", self.id, *path, **query)

    def _log_lines(self, **where: object) -> Iterator[dict[str, Any]]:
        after = None
        while (page := self._get("logs", limit=LARGEST_PAGE, after=after, **where))["lines"]:
            yield from page["lines"]
            after = page["next"]


class Step:
    """One step of a run, or one task of a sweep."""

    def __init__(self, run: Run, name: str, view: dict[str, Any]) -> None:
        self.run = run
        self.name = name
        self._view = view
        self._item: int | None = view.get("item")

    @property
    def state(self) -> str:
        """As a run's, or `waiting` or `skipped`."""
        return str(self._view["state"])

    @property
    def cached(self) -> bool:
        """Whether its result came from the cache."""
        return bool(self._view["cached"])

    @property
    def metrics(self) -> dict[str, float | None]:
        """By name. One that is undefined is `None`."""
        return dict(self._view["metrics"])

    @property
    def measured(self) -> dict[str, Any] | None:
        """What a model's metrics rest on, such as `rows`, and with folds `folds` and `fold_spread`."""
        measured: dict[str, Any] | None = self._view.get("measured")
        return measured

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """By metric, the low and the high end of its 95% interval."""
        return measurement.intervals(self.measured)

    @property
    def comparison(self) -> dict[str, Any] | None:
        """For a gate with a baseline, even one that rejected: both models' metrics, and their `differences`."""
        report = self.run._whole()["steps"].get(f"{self.name}.baseline-report", {})
        comparison: dict[str, Any] | None = self._view.get("comparison") or report.get("comparison")
        return comparison

    @property
    def warnings(self) -> list[str]:
        """What may not be as you meant."""
        return list(self._view["warnings"])

    @property
    def notes(self) -> list[str]:
        """What an `auto` step chose, a sentence each."""
        return list(self._view.get("notes", []))

    @property
    def error(self) -> str | None:
        """Why it failed or was rejected."""
        error: str | None = self._view["error"]
        return error

    @property
    def options(self) -> dict[str, Any]:
        """For a task of a sweep, the values that set it apart."""
        return dict(self._view.get("options", {}))

    @property
    def json(self) -> Any:
        """Its JSON output, or `None`."""
        return self._output().get("json")

    def table(self) -> pa.Table:
        """Its rows, with the columns that `millrace export` would write."""
        digest = self._artifact("table")
        with self.run._server.connection() as connection:
            return connection.table(digest)

    def slices(self) -> pa.Table:
        """A row for each slice: `column`, `value`, `rows`, and each metric with its `_low` and `_high`."""
        return measurement.slices(self.measured)

    def out_of_fold(self) -> pa.Table:
        """For each row of a fold, the prediction of the model that was trained without that fold."""
        if not (predictions := self._output().get("out_of_fold")):
            advice = "a trainer gives them if its `split` has `folds`"
            raise BadInput(f"step `{self.name}` has no out-of-fold predictions; {advice}")
        with self.run._server.connection() as connection:
            return connection.table(predictions["digest"])

    def model(self, *, allow_code: bool = False) -> Model:
        """Its model. One that runs Python code of its own predicts only with `allow_code`."""
        digest = self._artifact("model")
        with self.run._server.connection() as connection:
            return Model(connection.model(digest), allow_code=allow_code, figures=self._view, step=self)

    def register(self, name: str, alias: str | None = None) -> int:
        """Adds its model to the registry, and gives the version. No gate is asked."""
        path = ["runs", self.run.id, "steps", self.name, "register"]
        body = {"name": name, "alias": alias}
        return int(self.run._server.request("POST", *path, body=body, item=self._item)["version"])

    def report(self) -> Any:
        """Its long report, such as curves and importances, or `None`."""
        if digest := self._output().get("report"):
            with self.run._server.connection() as connection:
                return json.loads(connection.object(digest))
        return None

    def logs(self) -> str:
        """What it logged and printed."""
        return "".join(f"{line['text']}\n" for line in self.run._log_lines(step=self.name, item=self._item))

    def tasks(self) -> list["Step"]:
        """The tasks of a sweep, in order."""
        found = pages(self.run._server, ["runs", self.run.id, "tasks"], step=self.name)
        return [Step(self.run, self.name, task) for task in found]

    def __repr__(self) -> str:
        name = self.name if self._item is None else f"{self.name}[{self._item}]"
        return f"<millrace step: {display.step_line(name, self._view).strip()}>"

    def _output(self) -> Any:
        return self.run._get("steps", self.name, "output", item=self._item)

    def _artifact(self, kind: str) -> str:
        artifact = self._output().get("artifact")
        if artifact and artifact["kind"] == kind:
            return str(artifact["digest"])
        advice = "; it is a sweep, so take one of its `tasks()`" if self._view.get("sweep") else ""
        raise BadInput(f"step `{self.name}` has no {kind}{advice}")


class RunFailed(Error):
    """A run failed, was rejected by a gate or by `expect`, or was cancelled from elsewhere."""

    run: Run
    step: Step | None
    """The step whose error this is."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.run = run
        self.step = next((step for step in run.steps.values() if step.state == run.state and step.error), None)

    def __str__(self) -> str:
        ending = "failed" if self.run.state == "failed" else f"was {self.run.state}"
        if not self.step:
            return ": ".join(filter(None, [f"run {self.run.id[:8]} {ending}", self.run.error]))
        failure = self.step._view["failure"] or {}
        evidence = failure.get("detail") or "\n".join(failure.get("log_tail", []))
        return f"step `{self.step.name}` of run {self.run.id[:8]} {ending}: {self.step.error}\n{evidence}".strip()


def get_run(run: str = "last") -> Run:
    """A run by its id, a unique prefix of that, or `last`."""
    server = current()
    return Run(server, server.request("GET", "runs", run))


def runs(pipeline: str | None = None, *, state: str | None = None, limit: int = 20) -> list[Run]:
    """The newest runs, or those of one pipeline or in one state."""
    server = current()
    found = pages(server, ["runs"], min(limit, LARGEST_PAGE), pipeline=pipeline, state=state)
    return [Run(server, summary) for _, summary in zip(range(limit), found, strict=False)]


def pages(server: Server, path: list[str], size: int = LARGEST_PAGE, **where: object) -> Iterator[dict[str, Any]]:
    cursor = None
    while True:
        page = server.request("GET", *path, limit=size, cursor=cursor, **where)
        yield from page["items"]
        if not (cursor := page["next"]):
            return


def _revive(view: dict[str, Any]) -> Run:
    return Run(current(), view)
