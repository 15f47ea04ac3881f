import "./table.css";

import { useState, type ReactNode } from "react";
import { useDistributions, usePreview } from "../api/files";
import type { Distribution, TablePreview as Preview } from "../api/types";
import { SearchBox } from "../components/Controls";
import { Exports } from "../components/Exports";
import { Empty, Loaded, Refusal } from "../components/Feedback";
import { COLUMNS_AT_ONCE, dataColumn, widthFor } from "../components/Rows";
import { LongTable, type Column } from "../components/Table";
import { count, counted, percent } from "../lib/format";
import { useSettled } from "../lib/hooks";
import { ColumnCard } from "./ColumnCard";
import { Sketch } from "./Sketch";
import { nullsText, samplingText } from "./words";

interface PreviewProps {
  digest: string;
  name: string;
  /** The first rows under a sketch of each column, or each column's distribution in full. */
  show: "rows" | "columns";
}

export function TablePreview(props: PreviewProps): ReactNode {
  return <Loaded query={usePreview(props.digest)}>{(table) => <Shown {...props} table={table} />}</Loaded>;
}

function Shown({ digest, name, show, table }: PreviewProps & { table: Preview }): ReactNode {
  const [search, setSearch] = useState("");
  const wanted = useSettled(search).toLowerCase();
  const matching = table.columns
    .map((column, position) => ({ ...column, position }))
    .filter((column) => column.name.toLowerCase().includes(wanted));
  const columns = matching.slice(0, COLUMNS_AT_ONCE);
  const positions = columns.map(({ position }) => position);
  const distributions = useDistributions(digest, positions);
  const described = distributions.data?.columns ?? [];
  const notes = [
    describe(table),
    samplingText(described),
    matching.length > columns.length && `Only ${columns.length} columns are shown; search for the others.`,
    show === "rows" && table.head.length < table.rows && `The first ${table.head.length} rows:`,
  ];
  return (
    <div className="fill preview">
      <div className="toolbar">
        <SearchBox label="Find a column" value={search} onChange={setSearch} />
        <div className="row push">
          <Exports kind="table" digest={digest} name={name} />
        </div>
      </div>
      <div className="toolbar muted">{notes.filter(Boolean).join(" ")}</div>
      {columns.length === 0 ? (
        <Empty title="No column matches" />
      ) : show === "rows" ? (
        <>
          <Refusal error={distributions.error} />
          <LongTable
            label="First rows"
            columns={columns.map((column, index) => withHeading(table, column, described[index]))}
            rows={table.head}
          />
        </>
      ) : (
        <Loaded query={distributions}>
          {(found) => (
            <div className="scroll padded column-cards" tabIndex={0} role="group" aria-label="Distributions">
              {found.columns.map((distribution, index) => (
                <ColumnCard key={distribution.name} {...columns[index]} rows={table.rows} distribution={distribution} />
              ))}
            </div>
          )}
        </Loaded>
      )}
    </div>
  );
}

function describe({ rows, columns, split, folds, recipe }: Preview): string {
  const learnt = folds ? `for ${folds} folds` : `train, ${count(split?.valid ?? 0)} valid`;
  const parts = split ? ` (${count(split.train)} ${learnt}, ${count(split.test)} test)` : "";
  const made = recipe.length > 0 ? ` Encoded by ${recipe.join(", ")}.` : "";
  return `${counted(rows, "row")}${parts}, ${counted(columns.length, "column")}.${made}`;
}

function withHeading(
  table: Preview,
  { name, type, role, nulls, position }: Preview["columns"][number] & { position: number },
  distribution?: Distribution,
): Column<unknown[]> {
  const column = dataColumn({ name, type }, position, table.head);
  return {
    ...column,
    width: Math.max(column.width ?? 0, widthFor(name.length + (role ? 8 : 0))),
    head: (
      <>
        <strong title={name}>
          {name} {role && <span className="tag accent">{role}</span>}
        </strong>
        <span>{type}</span>
        <Sketch distribution={distribution} />
        <span title={percent(nulls / (table.rows || 1))} className={nulls > 0 ? "has-nulls" : undefined}>
          {nullsText(nulls)}
        </span>
      </>
    ),
  };
}
