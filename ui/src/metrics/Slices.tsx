import type { ReactNode } from "react";
import type { Measurement } from "../api/types";
import { Table, type Column } from "../components/Table";
import { count, figure, keysOf } from "../lib/format";
import { Interval } from "./Interval";

type Slice = NonNullable<Measurement["slices"]>[number];

/** A table for each column that the rows were sliced by. */
export function Slices({ slices }: { slices: Slice[] }): ReactNode {
  const columns = [...new Set(slices.map(({ column }) => column))];
  return columns.map((column) => {
    const rows = slices.filter((slice) => slice.column === column);
    return <Table key={column} label={`Metrics by ${column}`} columns={columnsOf(column, rows)} rows={rows} />;
  });
}

function columnsOf(column: string, slices: Slice[]): Column<Slice>[] {
  return [
    { id: "slice", title: `By ${column}`, cell: ({ value }) => value ?? <span className="muted">null</span> },
    { title: "Rows", numeric: true, cell: ({ rows }) => count(rows) },
    ...keysOf(slices.map(({ metrics }) => metrics)).map((name): Column<Slice> => ({
      id: `metric ${name}`,
      title: name,
      numeric: true,
      cell: ({ metrics, intervals }) => (
        <>
          {figure(metrics[name])}
          <Interval ends={intervals[name]} />
        </>
      ),
    })),
  ];
}
