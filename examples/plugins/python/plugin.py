"""Weight of evidence: how much more often a level occurs among positive rows than negative ones, as a logarithm."""

import math
from collections import Counter
from dataclasses import dataclass

from millrace import Batch, DataType, Field, Invalid, Layout, Transform, export, host, option


@dataclass
class Options:
    smoothing: float = option(0.5, "What is added to each count.", exclusiveMinimum=0)
    folds: int = option(5, "A training row is encoded from the rows of the other folds.", minimum=2, maximum=20)


# For each column: rows by level, fold and label.
Counts = list[Counter[tuple[str | None, int | None, bool]]]
# For each column: the code by fold, with None for new rows, and then by level.
Codes = list[dict[int | None, dict[str | None, float]]]


@export
class Evidence(Transform[Options, Counts, Codes]):
    accepts = (DataType.TEXT,)
    layout = Layout.SAME_COLUMNS
    uses_label = True

    def fit(self, batch: Batch) -> Counts:
        if not set(batch.labels()) <= {0, 1}:
            raise Invalid("the label must be 0 or 1")
        labels = [label == 1 for label in batch.labels()]
        return [Counter(zip(column.texts(), self.folds(batch), labels, strict=True)) for column in batch.columns]

    def merge(self, earlier: Counts, later: Counts) -> Counts:
        return [a + b for a, b in zip(earlier, later, strict=True)]

    def finish(self, summary: Counts) -> Codes:
        folds = [None, *range(self.options.folds)]
        return [{fold: self.codes(counts, fold) for fold in folds} for counts in summary]

    def outputs(self, fitted: Codes) -> list[Field]:
        return [Field(field.name, DataType.FLOAT64) for field in self.fields]

    def apply(self, fitted: Codes, batch: Batch) -> list[list[float]]:
        folds, outputs = self.folds(batch), []
        for position, (column, codes) in enumerate(zip(batch.columns, fitted, strict=True)):
            outputs.append([codes[fold].get(level, 0.0) for level, fold in zip(column.texts(), folds, strict=True)])
            host.count_unseen(position, sum(level is not None and level not in codes[None] for level in column.texts()))
        return outputs

    def folds(self, batch: Batch) -> list[int | None]:
        return [batch.fold(row, self.options.folds) for row in range(batch.rows)]

    def codes(
        self, counts: Counter[tuple[str | None, int | None, bool]], left_out: int | None
    ) -> dict[str | None, float]:
        rows: Counter[tuple[str | None, bool]] = Counter()
        totals: Counter[bool] = Counter()
        for (level, fold, label), count in counts.items():
            if fold != left_out:
                rows[level, label] += count
                totals[label] += count

        def share(level: str | None, label: bool) -> float:
            return (rows[level, label] + self.options.smoothing) / (totals[label] + 2 * self.options.smoothing)

        return {level: math.log(share(level, True) / share(level, False)) for level, _ in rows}
