import type { Measurement } from "../api/types";
import type { Column } from "../components/Table";
import { count, keysOf, NOTHING } from "../lib/format";

const PARTS: Record<string, string> = { train: "training", valid: "validation", out_of_fold: "out of fold" };

/** What some metrics rest on, by name. */
export function basisOf(measured: Measurement | null | undefined): Record<string, string> {
  if (!measured) return {};
  const { rows, part, left_out, positive, threshold } = measured;
  return {
    "rows judged": `${count(rows)} (${PARTS[part] ?? part})`,
    "left out": count(left_out),
    ...(measured.seeds != null && { "mean of": `${measured.seeds} seeds` }),
    ...(measured.gave_up && { stopped: "early" }),
    ...(positive != null && { "positive class": positive }),
    ...(threshold != null && { threshold: String(threshold) }),
  };
}

interface Row {
  measured?: Measurement | null;
}

/** What all the rows that have metrics agree on. */
export function sharedBasis(rows: Row[]): Record<string, string> {
  const [first = {}, ...others] = rows.filter(({ measured }) => measured).map(({ measured }) => basisOf(measured));
  return Object.fromEntries(Object.entries(first).filter(([name, text]) => others.every((it) => it[name] === text)));
}

/** A column for each thing that they differ in. */
export function basisColumns<T extends Row>(rows: T[]): Column<T>[] {
  const shared = sharedBasis(rows);
  const names = keysOf(rows.map(({ measured }) => basisOf(measured))).filter((name) => !(name in shared));
  return names.map((name) => ({
    id: `basis ${name}`,
    title: name,
    width: name === "rows judged" ? 150 : 112,
    numeric: true,
    cell: ({ measured }) => basisOf(measured)[name] ?? NOTHING,
  }));
}
