"""Runs and models as text and as HTML. Names and messages are other people's text, and stay text."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

MOST_ROWS = 50
LEFT = 'style="text-align: left"'


class Markup(str):
    """HTML of our own, which is not escaped again."""


def printable(text: str) -> str:
    """One line, with no character that a terminal would obey."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def figures(metrics: Mapping[str, float | None], measured: Mapping[str, Any] | None = None) -> str:
    """A mean over folds has their standard deviation after it, and any other metric its 95% interval."""
    measured = measured or {}
    shown = []
    for name, value in metrics.items():
        spread = measured.get("fold_spread", {}).get(name)
        shown.append(f"{name} {'undefined' if value is None else f'{value:.4g}'}")
        if spread is not None:
            shown[-1] += f" ±{spread:.2g}"
        elif ends := measured.get("intervals", {}).get(name):
            shown[-1] += " ({:.4g} to {:.4g})".format(*ends)
    if measured.get("before_refit"):
        shown.append("(from before the refit)")
    return "  ".join(shown)


def listed(names: Sequence[object], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def state_of(step: Mapping[str, Any]) -> str:
    return "cached" if step["cached"] and step["state"] == "succeeded" else str(step["state"])


def seconds_of(step: Mapping[str, Any]) -> str:
    return f"{step['seconds']:.1f}s" if step["started_at"] and not step["cached"] else ""


def share_done(step: Mapping[str, Any]) -> tuple[str, int, int] | None:
    """What a running step is doing, how much of it is done, and how much there is."""
    if step["state"] != "running":
        return None
    if sweep := step.get("sweep"):
        return "tasks", sweep["total"] - sweep["pending"] - sweep["running"], sweep["total"]
    if (progress := step["progress"]) and progress["total"]:
        return progress["phase"], progress["done"], progress["total"]
    return None


def news_of(step: Mapping[str, Any]) -> str:
    if share := share_done(step):
        return "{} {}/{}".format(*share)
    return step["error"] or step["reason"] or figures(step["metrics"], step.get("measured"))


def step_line(name: str, step: Mapping[str, Any]) -> str:
    facts = filter(None, [f"{state_of(step):>9}", name, seconds_of(step), news_of(step)])
    return printable("  ".join(facts))


def run_title(run: Mapping[str, Any]) -> str:
    return f"run {run['id'][:8]} of {run['pipeline']}: {run['state']}, {run['seconds']:.1f}s"


def run_html(run: Mapping[str, Any]) -> str:
    steps = list(run["steps"].items())
    if len(steps) > MOST_ROWS:
        steps.sort(key=lambda entry: entry[1]["state"] not in ("running", "failed", "rejected"))
    rows = []
    for name, step in steps[:MOST_ROWS]:
        news = html_of(news_of(step))
        if share := share_done(step):
            news = f'<progress value="{int(share[1])}" max="{int(share[2])}"></progress> {news}'
        rows.append([name, step["uses"], state_of(step), seconds_of(step), Markup(news)])
    if len(steps) > MOST_ROWS:
        rows.append([f"and {len(steps) - MOST_ROWS} more", "", "", "", ""])
    return table_html(run_title(run), rows, ["step", "uses", "state", "time", ""])


def table_html(title: str, rows: Iterable[Sequence[str]], heading: Sequence[str] = ()) -> str:
    head = "".join(f"<th {LEFT}>{html_of(cell)}</th>" for cell in heading)
    lines = ("".join(f"<td {LEFT}>{html_of(cell)}</td>" for cell in row) for row in rows)
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    # The classes keep MathJax from taking two dollar signs for a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><b>{html_of(title)}</b>'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def html_of(text: str) -> str:
    return text if isinstance(text, Markup) else escape(text)
