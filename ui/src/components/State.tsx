import { Ban, CircleCheck, CircleDashed, CircleSlash, CircleX, Clock, LoaderCircle, ShieldX } from "lucide-react";
import type { ReactNode } from "react";
import type { Progress, StepState, SweepCounts } from "../api/types";
import { count } from "../lib/format";

const ICONS = {
  waiting: CircleDashed,
  queued: Clock,
  running: LoaderCircle,
  succeeded: CircleCheck,
  failed: CircleX,
  rejected: ShieldX,
  cancelled: Ban,
  skipped: CircleSlash,
} satisfies Record<StepState, unknown>;

export const STEP_STATES = Object.keys(ICONS);

export function StateIcon({ state }: { state: StepState }): ReactNode {
  const Icon = ICONS[state];
  return <Icon data-state={state} className={state === "running" ? "state-icon spin" : "state-icon"} />;
}

export function State({ state, cached }: { state: StepState; cached?: boolean }): ReactNode {
  return (
    <span className="state" data-state={state}>
      <StateIcon state={state} />
      {cached ? "cached" : state}
    </span>
  );
}

export function progressText({ phase, done, total }: Progress): string {
  return `${phase} ${count(done)}${total ? ` of ${count(total)}` : ""}`;
}

export function sweepText({ total, succeeded, failed, running }: SweepCounts): string {
  const rest = [running && `${count(running)} running`, failed && `${count(failed)} failed`];
  return [`${count(succeeded)}/${count(total)} done`, ...rest.filter(Boolean)].join(" · ");
}

/** Shares of a whole, side by side. The text beside it gives the numbers. */
export function Meter({ parts }: { parts: [state: StepState, share: number][] }): ReactNode {
  return (
    <span className="meter" aria-hidden>
      {parts.map(([state, share]) => (
        <span key={state} data-state={state} style={{ width: `${Math.min(share, 1) * 100}%` }} />
      ))}
    </span>
  );
}

/** How far a sweep or a running step has come, if that is known. */
export function Advance({ sweep, progress }: { sweep?: SweepCounts | null; progress?: Progress | null }): ReactNode {
  if (sweep?.total) {
    const states = ["succeeded", "failed", "cancelled", "running"] as const;
    return <Meter parts={states.map((state) => [state, sweep[state] / sweep.total])} />;
  }
  return progress?.total ? <Meter parts={[["running", progress.done / progress.total]]} /> : null;
}
