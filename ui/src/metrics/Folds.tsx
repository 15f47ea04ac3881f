import type { ReactNode } from "react";
import type { Measurement, Metrics } from "../api/types";
import { Table, type Column } from "../components/Table";
import { count, figure, NOTHING } from "../lib/format";

interface Row {
  name: string;
  rows?: number;
  rounds?: number | null;
  metrics: Metrics;
}

/** Each fold's metrics, with their means and their spread. */
export function Folds({ means, measured }: { means: Metrics; measured: Measurement }): ReactNode {
  const { folds = [], fold_spread = {} } = measured;
  if (folds.length === 0) return null;
  const rows: Row[] = [
    ...folds.map((fold, index) => ({ name: String(index + 1), ...fold })),
    { name: "mean", metrics: means },
    { name: "std. dev.", metrics: fold_spread },
  ];
  const whole = (value?: number | null): string => (value == null ? NOTHING : count(value));
  const columns: Column<Row>[] = [
    { title: "Fold", cell: ({ name }) => name },
    { title: "Rows", numeric: true, cell: (row) => whole(row.rows) },
  ];
  if (folds.some(({ rounds }) => rounds != null))
    columns.push({ title: "Rounds", numeric: true, cell: ({ rounds }) => whole(rounds) });
  for (const name of Object.keys(means))
    columns.push({ id: `metric ${name}`, title: name, numeric: true, cell: ({ metrics }) => figure(metrics[name]) });
  return <Table label="Folds" columns={columns} rows={rows} rowKey={({ name }) => name} />;
}
