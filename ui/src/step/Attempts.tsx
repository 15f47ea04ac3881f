import { useState, type ReactNode } from "react";
import { useAttempts } from "../api/runs";
import type { Attempt } from "../api/types";
import { Empty, Loaded } from "../components/Feedback";
import { State } from "../components/State";
import { LongTable, type Column } from "../components/Table";
import { bytes, clock, duration } from "../lib/format";
import { spanOf } from "../run/Timeline";
import { FailureView } from "./Failure";
import type { Subject } from "./subject";

const RANK: Column<Attempt> = { title: "Rank", width: 60, cell: ({ rank }) => rank };

/** The ranks of a gang that were stopped because another failed are not the cause. */
function isCause({ failure, rank }: Attempt): boolean {
  return Boolean(failure) && (rank == null || (failure?.rank ?? rank) === rank);
}

export function Attempts({ subject: { run, name, step, item, status } }: { subject: Subject }): ReactNode {
  const [picked, setPicked] = useState<string>();
  const label = (attempt: Attempt): string =>
    step.sweep ? `#${attempt.item} · ${attempt.number}` : String(attempt.number);
  const key = (attempt: Attempt): string => `${label(attempt)} ${attempt.rank}`;
  const columns: Column<Attempt>[] = [
    { title: "Attempt", width: 90, cell: label },
    {
      title: "State",
      width: 120,
      cell: (attempt) =>
        attempt.failure ? (
          <button className="bare underlined" title="Show this failure" onClick={() => setPicked(key(attempt))}>
            <State state={attempt.state} />
          </button>
        ) : (
          <State state={attempt.state} />
        ),
    },
    { title: "Executor", cell: ({ executor }) => <span title={executor}>{executor}</span> },
    { title: "Started", width: 88, cell: (attempt) => clock(attempt.started_at) },
    { title: "Duration", width: 100, numeric: true, cell: (attempt) => duration(spanOf(run, attempt).length) },
    { title: "CPU", width: 85, numeric: true, cell: ({ usage }) => usage && duration(usage.cpu_seconds ?? 0) },
    { title: "Memory", width: 90, numeric: true, cell: ({ usage }) => usage && bytes(usage.peak_memory ?? 0) },
  ];
  return (
    <Loaded query={useAttempts(run, name, item)}>
      {(attempts) => {
        if (attempts.length === 0)
          return (
            <Empty title="No attempts">
              {status.cached ? "An earlier result was reused." : (status.reason ?? "No executor has run this step.")}
            </Empty>
          );
        const shown = attempts.find((attempt) => key(attempt) === picked) ?? attempts.findLast(isCause);
        const isGang = attempts.some(({ rank }) => rank != null);
        return (
          <div className="scroll padded stack" tabIndex={0}>
            {shown?.failure && <FailureView failure={{ ...shown.failure, executor: shown.executor }} />}
            <LongTable
              label="Attempts"
              columns={isGang ? columns.toSpliced(1, 0, RANK) : columns}
              rows={attempts}
              isMarked={(attempt) => attempt === shown}
            />
          </div>
        );
      }}
    </Loaded>
  );
}
