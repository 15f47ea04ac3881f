import { useMemo, type ReactNode } from "react";
import { Link } from "wouter";
import type { SearchStatus } from "../api/types";
import { Chart, type Plot } from "../components/Chart";
import { Advance, sweepText } from "../components/State";
import { Facts, Pairs } from "../components/Values";
import { counted, figure } from "../lib/format";
import { runLink } from "../lib/links";
import type { Subject } from "./subject";

/** A search's trials as they come, with the best so far. */
export function Search({ subject, search }: { subject: Subject; search: SearchStatus }): ReactNode {
  const { run, name, step } = subject;
  const { metric, maximize, scores, best, stopped_early } = search;
  const plot = useMemo(() => progress(metric, maximize, scores), [metric, maximize, scores]);
  return (
    <div className="scroll padded stack" tabIndex={0}>
      {step.sweep && (
        <div className="section">
          {sweepText(step.sweep)}
          <Advance sweep={step.sweep} progress={step.progress} />
        </div>
      )}
      <Facts
        facts={[
          ["Goal", `the ${maximize ? "highest" : "lowest"} ${metric}`],
          [
            "Best so far",
            best && (
              <Link href={runLink(run.id, { step: name, item: best.item })}>
                {figure(best.score)}, by #{best.item}
              </Link>
            ),
          ],
          ["Its options", best && <Pairs values={best.options} />],
          ["Stopped early", stopped_early > 0 && counted(stopped_early, "task")],
        ]}
      />
      {best && <Chart plot={plot} />}
    </div>
  );
}

function progress(metric: string, maximize: boolean, scores: (number | null)[]): Plot {
  const better = maximize ? Math.max : Math.min;
  const last = scores.findLastIndex((score) => score !== null);
  const records: (number | null)[] = [];
  for (const score of scores.slice(0, last + 1)) {
    const record = records.at(-1) ?? score;
    records.push(record === null ? null : better(record, score ?? record));
  }
  return {
    title: `${metric} by trial`,
    xLabel: "trial",
    yLabel: metric,
    x: scores.map((_, trial) => trial),
    series: [
      { label: metric, values: scores, style: "dots" },
      { label: "best so far", values: scores.map((_, trial) => records[trial] ?? null) },
    ],
  };
}
