import { Ban, RotateCcw, StepForward } from "lucide-react";
import { use, useState, type ReactNode } from "react";
import { api, unwrap } from "../api/client";
import { useParams } from "../api/params";
import { useRunAction, useSource } from "../api/runs";
import { SessionContext, useCanOperate } from "../api/session";
import { isLive, type Run, type RunSource } from "../api/types";
import { Choice } from "../components/Controls";
import { Dialog } from "../components/Dialog";
import { Loaded, Refusal } from "../components/Feedback";
import { changedParams, ParamFields, type Typed } from "../components/Params";
import { short } from "../lib/format";
import { useParam } from "../lib/links";

export function RunActions({ run }: { run: Run }): ReactNode {
  const [asking, setAsking] = useState<"cancel" | "rerun">();
  const params = { path: { id: run.id } };
  const close = (): void => setAsking(undefined);
  const cancel = useRunAction(() => unwrap(api.POST("/api/v1/runs/{id}/cancel", { params })));
  const retry = useRunAction(() => unwrap(api.POST("/api/v1/runs/{id}/retry", { params, body: {} })));
  const source = useSource(run.id).data;
  const isLocal = Boolean(source?.base);
  const { adopts_local_runs } = use(SessionContext);
  if (!useCanOperate()) return null;

  if (isLive(run.state)) {
    const action = {
      label: "Cancel the run",
      dangerous: true,
      status: cancel,
      run: () => cancel.mutate(undefined, { onSuccess: close }),
    };
    return (
      <>
        <button disabled={run.cancelling} onClick={() => setAsking("cancel")}>
          <Ban /> Cancel
        </button>
        {asking === "cancel" && (
          <Dialog title="Cancel this run?" onClose={close} action={action}>
            <p>Running steps are stopped. Finished ones keep their results, so a retry goes on from there.</p>
          </Dialog>
        )}
      </>
    );
  }
  if (isLocal && !adopts_local_runs)
    return (
      <span className="muted">
        To run it again, use <code>millrace retry {short(run.id)}</code> on its machine
      </span>
    );
  return (
    <>
      <Refusal error={retry.error} />
      <button onClick={() => setAsking("rerun")}>
        <StepForward /> Rerun…
      </button>
      {(run.state === "failed" || run.state === "cancelled") && (
        <button className="primary" disabled={retry.isPending} onClick={() => retry.mutate()}>
          <RotateCcw /> Retry
        </button>
      )}
      {asking === "rerun" && source && <Rerun run={run} source={source} onClose={close} />}
    </>
  );
}

function Rerun({ run, source, onClose }: { run: Run; source: RunSource; onClose: () => void }): ReactNode {
  const [selected] = useParam("step");
  const [from, setFrom] = useState(Object.hasOwn(run.steps, selected) ? selected : "");
  const [typed, setTyped] = useState<Typed>({});
  const query = useParams(source.source, source.params);
  const defaults = query.data ?? {};
  const rerun = useRunAction(async () => {
    const body = { from: from || undefined, params: changedParams(defaults, typed) };
    if (!from && Object.keys(body.params).length === 0)
      throw new Error("Choose a step to start from, or change a parameter.");
    return unwrap(api.POST("/api/v1/runs/{id}/retry", { params: { path: { id: run.id } }, body }));
  });
  return (
    <Dialog
      title="Rerun"
      onClose={onClose}
      action={{ label: "Start a new run", status: rerun, run: () => rerun.mutate() }}
    >
      <p className="muted">
        The step you start from runs again, with all that follows it and all that a changed parameter affects. Other
        results are taken over.
      </p>
      <div className="fields">
        <label>
          <span>Start from</span>
          <Choice
            label="Start from"
            any="only what has changed"
            options={Object.keys(run.steps)}
            value={from}
            onChange={setFrom}
          />
        </label>
      </div>
      <Loaded query={query}>{() => <ParamFields defaults={defaults} typed={typed} onChange={setTyped} />}</Loaded>
    </Dialog>
  );
}
