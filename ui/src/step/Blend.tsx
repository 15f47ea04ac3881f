import type { ReactNode } from "react";
import { Section } from "../components/Page";
import { Table, type Column } from "../components/Table";
import { count, figure, NOTHING, percent } from "../lib/format";
import type { StepReport } from "./plots";

type Account = NonNullable<StepReport["blend"]>;
type Member = Account["members"][number];

const COLUMNS: Column<Member>[] = [
  { title: "Model", cell: ({ name }) => name },
  { title: "Share", numeric: true, cell: ({ weight }) => (weight > 0 ? percent(weight) : NOTHING) },
  { title: "Out-of-fold loss", numeric: true, cell: ({ loss }) => figure(loss) },
  { title: "Rounds", numeric: true, cell: ({ rounds }) => (rounds > 0 ? count(rounds) : NOTHING) },
];

/** What `auto` chose, in its own words. */
export function Choices({ notes = [] }: { notes?: string[] }): ReactNode {
  if (notes.length === 0) return null;
  return (
    <Section title="What it chose">
      <ul>
        {notes.map((note) => (
          <li key={note}>{note}</li>
        ))}
      </ul>
    </Section>
  );
}

/** The models that `auto` tried, the weightiest first, and what they reach together. */
export function Blend({ blend: { members, loss } }: { blend: Account }): ReactNode {
  const rows = [...members].sort((a, b) => b.weight - a.weight);
  rows.push({ name: "the blend", weight: 1, loss, rounds: 0 });
  return (
    <Section title="The blend">
      <Table label="The blend" columns={COLUMNS} rows={rows} rowKey={({ name }) => name} />
    </Section>
  );
}
