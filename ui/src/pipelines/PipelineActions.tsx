import { useMutation } from "@tanstack/react-query";
import { CalendarClock, CalendarRange, Pause, Pencil, Play, Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { api, queryClient, unwrap } from "../api/client";
import { savedPipeline, useParams } from "../api/params";
import { useRunAction } from "../api/runs";
import type { Pipeline } from "../api/types";
import { IconButton } from "../components/Controls";
import { Dialog } from "../components/Dialog";
import { Loaded, Notice, Refusal } from "../components/Feedback";
import { changedParams, ParamFields, type Typed } from "../components/Params";
import { count, counted } from "../lib/format";
import { link } from "../lib/links";

interface AskProps {
  pipeline: Pipeline;
  onClose: () => void;
}

const DIALOGS = { start: Start, backfill: Backfill, remove: Remove };

export function PipelineActions({ pipeline }: { pipeline: Pipeline }): ReactNode {
  const { name, paused, schedule } = pipeline;
  // A dialog keeps its revision when a newer one arrives.
  const [asking, setAsking] = useState<{ dialog: keyof typeof DIALOGS; about: Pipeline }>();
  const ask = (dialog: keyof typeof DIALOGS): void => setAsking({ dialog, about: pipeline });
  const toggle = useMutation({
    mutationFn: () =>
      unwrap(api.POST(`/api/v1/pipelines/{name}/${paused ? "resume" : "pause"}`, { params: { path: { name } } })),
    onSuccess: () => queryClient.invalidateQueries({ queryKey: ["pipeline", name] }),
  });
  const Ask = asking && DIALOGS[asking.dialog];
  return (
    <>
      <Refusal error={toggle.error} />
      <IconButton label="Remove the pipeline" onClick={() => ask("remove")}>
        <Trash2 />
      </IconButton>
      <Link className="button" href={link("/submit", { pipeline: name })}>
        <Pencil /> Edit
      </Link>
      {schedule && (
        <button onClick={() => ask("backfill")}>
          <CalendarRange /> Backfill…
        </button>
      )}
      {schedule && (
        <button onClick={() => toggle.mutate()}>
          {paused ? (
            <>
              <CalendarClock /> Resume
            </>
          ) : (
            <>
              <Pause /> Pause
            </>
          )}
        </button>
      )}
      <button className="primary" onClick={() => ask("start")}>
        <Play /> Run now…
      </button>
      {Ask && <Ask pipeline={asking.about} onClose={() => setAsking(undefined)} />}
    </>
  );
}

/** The server acts on a pipeline's newest revision, which must be the one that the user saw. */
async function checkUnchanged({ name, updated_at }: Pipeline): Promise<void> {
  const newest = await savedPipeline(name);
  queryClient.setQueryData(["pipeline", name], newest);
  if (newest.updated_at !== updated_at)
    throw new Error(
      `${name} has just been saved again, as revision ${newest.revision}. Close this to look at it first.`,
    );
}

function Start({ pipeline, onClose }: AskProps): ReactNode {
  const { name, source, params: saved } = pipeline;
  const [typed, setTyped] = useState<Typed>({});
  const query = useParams(source, saved);
  const defaults = query.data ?? {};
  const start = useRunAction(async () => {
    await checkUnchanged(pipeline);
    return unwrap(
      api.POST("/api/v1/pipelines/{name}/runs", {
        params: { path: { name } },
        body: { params: changedParams(defaults, typed) },
      }),
    );
  });
  return (
    <Dialog title={`Run ${name}`} onClose={onClose} action={{ label: "Run", status: start, run: () => start.mutate() }}>
      <Loaded query={query}>{() => <ParamFields defaults={defaults} typed={typed} onChange={setTyped} />}</Loaded>
    </Dialog>
  );
}

function Backfill({ pipeline, onClose }: AskProps): ReactNode {
  const { name } = pipeline;
  const [span, setSpan] = useState({ from: "", to: "" });
  const backfill = useMutation({
    mutationFn: async () => {
      await checkUnchanged(pipeline);
      const body = { from: new Date(span.from).toISOString(), to: new Date(span.to).toISOString() };
      return unwrap(api.POST("/api/v1/pipelines/{name}/backfill", { params: { path: { name } }, body }));
    },
  });
  return (
    <Dialog
      title="Backfill"
      onClose={onClose}
      action={{ label: "Start the runs", status: backfill, run: () => backfill.mutate() }}
    >
      <p className="muted">Starts a run for each tick in the span that has none. Times are in your time zone.</p>
      <div className="fields">
        {(["from", "to"] as const).map((end) => (
          <label key={end}>
            <span>{end === "from" ? "From" : "To"}</span>
            <input
              type="datetime-local"
              required
              value={span[end]}
              onChange={({ target }) => setSpan({ ...span, [end]: target.value })}
            />
          </label>
        ))}
      </div>
      {backfill.data && (
        <Notice tone="info">
          Started {counted(backfill.data.runs.length, "run")}; {count(backfill.data.existing)} existed already.
        </Notice>
      )}
    </Dialog>
  );
}

function Remove({ pipeline, onClose }: AskProps): ReactNode {
  const { name } = pipeline;
  const [, navigate] = useLocation();
  const remove = useMutation({
    mutationFn: async () => {
      await checkUnchanged(pipeline);
      await unwrap(api.DELETE("/api/v1/pipelines/{name}", { params: { path: { name } } }));
    },
    onSuccess: () => navigate("/pipelines"),
  });
  return (
    <Dialog
      title={`Remove ${name}?`}
      onClose={onClose}
      action={{ label: "Remove", dangerous: true, status: remove, run: () => remove.mutate() }}
    >
      <p>Its schedule stops. Its runs stay.</p>
    </Dialog>
  );
}
