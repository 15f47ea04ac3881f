from dataclasses import dataclass

from millrace import NUMBERS, Batch, DataType, Field, Layout, Transform, export, option


@dataclass
class Options:
    """The step's `with`, apart from `columns`, which millrace takes care of."""

    around: float = option(0.0, "Where the mean ends up.")


# What is known of some training rows: a sum and a count for each column.
Totals = list[tuple[float, int]]
# What travels inside the model: a mean for each column.
Means = list[float]


@export
class Center(Transform[Options, Totals, Means]):
    accepts = NUMBERS
    layout = Layout.SAME_COLUMNS

    def fit(self, batch: Batch) -> Totals:
        present = [[value for value in column.numbers() if value is not None] for column in batch.columns]
        return [(sum(values), len(values)) for values in present]

    def merge(self, earlier: Totals, later: Totals) -> Totals:
        return [(a[0] + b[0], a[1] + b[1]) for a, b in zip(earlier, later, strict=True)]

    def finish(self, summary: Totals) -> Means:
        return [total / max(count, 1) for total, count in summary]

    def outputs(self, fitted: Means) -> list[Field]:
        return [Field(field.name, DataType.FLOAT64) for field in self.fields]

    def apply(self, fitted: Means, batch: Batch) -> list[list[float | None]]:
        return [
            [None if value is None else value - mean + self.options.around for value in column.numbers()]
            for column, mean in zip(batch.columns, fitted, strict=True)
        ]
