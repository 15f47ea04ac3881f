import type { ReactNode } from "react";
import { Link } from "wouter";
import { useAttempts } from "../api/runs";
import type { RankStatus, Run } from "../api/types";
import { Choice } from "../components/Controls";
import { Section } from "../components/Page";
import { progressText } from "../components/State";
import { Table, type Column } from "../components/Table";
import { count } from "../lib/format";
import { runLink, useRank } from "../lib/links";
import { holdup } from "./gang";
import type { Subject } from "./subject";

/** The ranks of a running gang. The one that holds up the others is marked. */
export function Ranks({ subject: { run, name, item, status } }: { subject: Subject }): ReactNode {
  const ranks = status.ranks ?? [];
  if (ranks.length === 0) return null;
  const columns: Column<RankStatus>[] = [
    {
      title: "Rank",
      width: 60,
      cell: ({ rank }) => (
        <Link href={runLink(run.id, { step: name, item, tab: "logs", rank })} title={`The log of rank ${rank}`}>
          {rank}
        </Link>
      ),
    },
    { title: "Executor", cell: ({ executor }) => executor },
    { title: "Clock", numeric: true, cell: ({ clock }) => clock != null && count(clock) },
    { title: "Progress", cell: ({ ended, progress }) => (ended ? "ended" : progress && progressText(progress)) },
    { title: "Waiting for", cell: ({ ended, waiting_for }) => !ended && waiting_for != null && `rank ${waiting_for}` },
  ];
  const slow = holdup(ranks);
  return (
    <Section title="Ranks">
      <Table
        label="Ranks"
        columns={columns}
        rows={ranks}
        rowKey={({ rank }) => rank}
        isMarked={({ rank }) => rank === slow}
      />
    </Section>
  );
}

/** Narrows a view to one of the ranks that a task has had. Without a gang it shows nothing. */
export function RankChoice({ run, step, item }: { run: Run; step: string; item?: number }): ReactNode {
  const [rank, setRank] = useRank();
  // The tasks of a sweep have the same ranks, and may be thousands.
  const attempts = useAttempts(run, step, item ?? 0).data ?? [];
  const known = new Set([...attempts.map((attempt) => attempt.rank), rank].filter((rank) => rank != null));
  if (known.size === 0) return null;
  return (
    <Choice
      label="Rank"
      any="all ranks"
      options={[...known].sort((a, b) => a - b).map((rank) => `rank ${rank}`)}
      value={rank === undefined ? "" : `rank ${rank}`}
      onChange={(option) => setRank(option.replace("rank ", ""))}
    />
  );
}
