import type { ReactNode } from "react";
import { Link } from "wouter";
import { useAttempts } from "../api/runs";
import { isLive, type Attempt, type Run } from "../api/types";
import { Empty, Loaded } from "../components/Feedback";
import { State } from "../components/State";
import { LongTable, type Column } from "../components/Table";
import { counted, duration } from "../lib/format";
import { runLink } from "../lib/links";

const TICKS = [0, 0.25, 0.5, 0.75];

export function Timeline({ run }: { run: Run }): ReactNode {
  return (
    <Loaded query={useAttempts(run)}>
      {(attempts) =>
        attempts.length > 0 ? (
          <Bars run={run} attempts={attempts} />
        ) : (
          <Empty title="No attempts">
            {isLive(run.state)
              ? "No executor has started a step yet."
              : "No step needed an executor: cached steps and those that the server runs have no attempts."}
          </Empty>
        )
      }
    </Loaded>
  );
}

/** In seconds since the run was submitted. One that is still going reaches to now, by the server's clock. */
export function spanOf(run: Run, attempt: Attempt): { start: number; length: number } {
  const since = (instant: string): number => (Date.parse(instant) - Date.parse(run.created_at)) / 1000;
  const start = since(attempt.started_at);
  return { start, length: Math.max((attempt.finished_at ? since(attempt.finished_at) : run.seconds) - start, 0) };
}

function Bars({ run, attempts }: { run: Run; attempts: Attempt[] }): ReactNode {
  const spans = attempts.map((attempt) => ({ attempt, ...spanOf(run, attempt) })).sort((a, b) => a.start - b.start);
  const executors = Map.groupBy(spans, ({ attempt }) => attempt.executor);
  const rows = [...executors.values()].flat();
  const total = spans.reduce((latest, { start, length }) => Math.max(latest, start + length), run.seconds) || 1;
  const share = (seconds: number): string => `${(seconds / total) * 100}%`;
  const critical = new Set(run.critical_path);
  const columns: Column<(typeof rows)[number]>[] = [
    {
      title: "Executor",
      width: 190,
      cell: ({ attempt }, index) => (
        <span
          title={attempt.executor}
          className={rows[index - 1]?.attempt.executor === attempt.executor ? "muted" : "lead"}
        >
          {attempt.executor}
        </span>
      ),
    },
    {
      title: "Step",
      width: 210,
      cell: ({ attempt: { step, item, number, rank } }) => {
        const task = run.steps[step]?.sweep ? item : undefined;
        return (
          <Link href={runLink(run.id, { step, item: task })}>
            {step}
            {task !== undefined && ` #${task}`}
            {rank != null && <span className="muted"> rank {rank}</span>}
            {number > 1 && <span className="muted"> attempt {number}</span>}
          </Link>
        );
      },
    },
    { title: "State", width: 125, cell: ({ attempt }) => <State state={attempt.state} /> },
    {
      title: "Time",
      head: (
        <span className="track axis">
          {TICKS.map((tick) => (
            <span key={tick}>{duration(tick * total)}</span>
          ))}
        </span>
      ),
      cell: ({ attempt, start, length }) => (
        <span className="track" role="img" aria-label={`started after ${duration(start)}`}>
          <span
            className={critical.has(attempt.step) ? "bar critical" : "bar"}
            data-state={attempt.state}
            style={{ left: share(start), width: share(length) }}
          />
        </span>
      ),
    },
    { title: "Duration", width: 105, numeric: true, cell: ({ length }) => duration(length) },
  ];
  return (
    <div className="fill">
      <div className="toolbar muted">
        {counted(attempts.length, "attempt")} on {counted(executors.size, "executor")}. Solid bars are steps on the
        critical path.
      </div>
      <LongTable label="Timeline" columns={columns} rows={rows} />
    </div>
  );
}
