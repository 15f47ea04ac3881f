import { useState, type ReactNode } from "react";
import { usePreview } from "../api/files";
import type { TablePreview as Preview } from "../api/types";
import { SearchBox } from "../components/Controls";
import { Exports } from "../components/Exports";
import { Empty, Loaded } from "../components/Feedback";
import { LongTable, type Column } from "../components/Table";
import { count, counted, percent, plain } from "../lib/format";

const COLUMNS_AT_ONCE = 60;

export function TablePreview({ digest, name }: { digest: string; name: string }): ReactNode {
  const [search, setSearch] = useState("");
  return (
    <Loaded query={usePreview(digest)}>
      {(table) => {
        const matching = columnsOf(table).filter(({ title }) => title.toLowerCase().includes(search.toLowerCase()));
        return (
          <div className="fill preview">
            <div className="toolbar">
              <SearchBox label="Find a column" value={search} onChange={setSearch} />
              <div className="row push">
                <Exports kind="table" digest={digest} name={name} />
              </div>
            </div>
            <div className="toolbar muted">
              {describe(table)}
              {matching.length > COLUMNS_AT_ONCE &&
                ` Only ${COLUMNS_AT_ONCE} columns are shown; search for the others.`}
            </div>
            {matching.length > 0 ? (
              <LongTable label="First rows" columns={matching.slice(0, COLUMNS_AT_ONCE)} rows={table.head} />
            ) : (
              <Empty title="No column matches" />
            )}
          </div>
        );
      }}
    </Loaded>
  );
}

function describe({ rows, columns, split, recipe, head }: Preview): string {
  const parts = split ? ` (${count(split.train)} train, ${count(split.valid)} valid, ${count(split.test)} test)` : "";
  const made = recipe.length > 0 ? ` Encoded by ${recipe.join(", ")}.` : "";
  return `${counted(rows, "row")}${parts}, ${counted(columns.length, "column")}.${made}${head.length < rows ? ` The first ${head.length} rows:` : ""}`;
}

function columnsOf({ columns, rows, head }: Preview): Column<unknown[]>[] {
  return columns.map(({ name, type, role, nulls }, index) => {
    const longest = head.reduce((most, row) => Math.max(most, shown(row[index]).length), name.length + (role ? 8 : 0));
    return {
      title: name,
      width: Math.min(Math.max(longest * 7.5 + 28, 112), 300),
      numeric: /^(int|float)/.test(type),
      head: (
        <>
          <strong title={name}>
            {name} {role && <span className="tag accent">{role}</span>}
          </strong>
          <span>{type}</span>
          <span title={percent(nulls / (rows || 1))} className={nulls > 0 ? "has-nulls" : undefined}>
            {nulls > 0 ? counted(nulls, "null") : "no nulls"}
          </span>
        </>
      ),
      cell: (row) =>
        row[index] === null ? (
          <em className="muted">null</em>
        ) : (
          <span title={plain(row[index])}>{shown(row[index])}</span>
        ),
    };
  });
}

function shown(cell: unknown): string {
  return typeof cell === "number" && !Number.isInteger(cell) ? String(Number(cell.toPrecision(7))) : plain(cell);
}
