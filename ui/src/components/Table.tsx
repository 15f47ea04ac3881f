import { useVirtualizer } from "@tanstack/react-virtual";
import { ArrowDown, ArrowUp } from "lucide-react";
import { useRef, type ReactNode } from "react";

export interface Column<T> {
  title: string;
  /** Needed where two columns may have one title. */
  id?: string;
  head?: ReactNode;
  cell: (row: T, index: number) => ReactNode;
  width?: number;
  numeric?: boolean;
  sortable?: boolean;
}

export interface Sort {
  by: string;
  descending: boolean;
}

interface TableProps<T> {
  label: string;
  columns: Column<T>[];
  rows: T[];
  rowKey?: (row: T) => string | number;
  isMarked?: (row: T) => boolean;
  sort?: Sort;
  onSort?: (sort: Sort) => void;
}

const ROW_HEIGHT = 34;
const LEAST_WIDTH = 120;

export function Table<T>(props: TableProps<T>): ReactNode {
  return (
    <div className="table" tabIndex={0} role="group" aria-label={props.label}>
      <table aria-label={props.label}>
        <Head {...props} />
        <tbody>
          {props.rows.map((row, index) => (
            <Row key={props.rowKey?.(row) ?? index} table={props} row={row} index={index} />
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Renders only the rows in sight. Every row is one line high. */
export function LongTable<T>(props: TableProps<T>): ReactNode {
  const { label, columns, rows, rowKey } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 8,
  });
  const items = list.getVirtualItems();
  const above = items[0]?.start ?? 0;
  const below = list.getTotalSize() - (items.at(-1)?.end ?? 0);
  const minWidth = columns.reduce((sum, column) => sum + (column.width ?? LEAST_WIDTH), 0);
  return (
    <div className="table long" ref={scroller} tabIndex={0} role="group" aria-label={label}>
      <table aria-label={label} aria-rowcount={rows.length + 1} style={{ minWidth }}>
        <Head {...props} />
        <tbody>
          <tr aria-hidden style={{ height: above }} />
          {items.map(({ index }) => {
            const row = rows[index] as T;
            return <Row key={rowKey?.(row) ?? index} table={props} row={row} index={index} />;
          })}
          <tr aria-hidden style={{ height: below }} />
        </tbody>
      </table>
    </div>
  );
}

function Head<T>({ columns, sort, onSort }: TableProps<T>): ReactNode {
  return (
    <thead>
      <tr aria-rowindex={1}>
        {columns.map(({ title, id = title, head = title, width, numeric, sortable }) => {
          const order = sort?.by === id ? (sort.descending ? "descending" : "ascending") : undefined;
          return (
            <th key={id} scope="col" style={{ width }} className={numeric ? "numeric" : undefined} aria-sort={order}>
              {sortable ? (
                <button
                  className="bare"
                  title={title}
                  onClick={() => onSort?.({ by: id, descending: order !== "descending" })}
                >
                  {head}
                  {order && (order === "descending" ? <ArrowDown /> : <ArrowUp />)}
                </button>
              ) : (
                head
              )}
            </th>
          );
        })}
      </tr>
    </thead>
  );
}

function Row<T>({ table, row, index }: { table: TableProps<T>; row: T; index: number }): ReactNode {
  return (
    <tr aria-rowindex={index + 2} className={table.isMarked?.(row) ? "marked" : undefined}>
      {table.columns.map(({ title, id = title, cell, numeric }) => (
        <td key={id} className={numeric ? "numeric" : undefined}>
          {cell(row, index)}
        </td>
      ))}
    </tr>
  );
}
