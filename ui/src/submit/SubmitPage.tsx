import "./submit.css";

import { useMutation } from "@tanstack/react-query";
import { Play, Save } from "lucide-react";
import { useEffect, useRef, useState, type ReactNode } from "react";
import { useLocation, useSearch } from "wouter";
import { api, unwrap } from "../api/client";
import { EXAMPLE_DATA, loadExample } from "../api/files";
import { useRunAction } from "../api/runs";
import { useCanOperate } from "../api/session";
import type { Options } from "../api/types";
import { FilePicker, Toggle } from "../components/Controls";
import { Empty, Loading, Refusal } from "../components/Feedback";
import { Page, Section } from "../components/Page";
import { ParamFields } from "../components/Params";
import { Graph } from "../graph/Graph";
import { plain } from "../lib/format";
import { pipelineLink } from "../lib/links";
import { attach, prepare, uploadAll, useCheck, useDraft, type Draft } from "./draft";
import { pathFor, pipelineAmong } from "./dropped";
import { Editor, select } from "./Editor";
import { Files } from "./Files";
import { Problems } from "./Problems";

const MAX_SOURCE_BYTES = 8 << 20;

export function SubmitPage(): ReactNode {
  return useCanOperate() ? (
    <Submit />
  ) : (
    <Page title="New run">
      <Empty title="Starting a run needs an operator’s token" />
    </Page>
  );
}

function Submit(): ReactNode {
  const [draft, setDraft] = useDraft();
  const [noCache, setNoCache] = useState(false);
  const [download, setDownload] = useState(true);
  const [progress, setProgress] = useState(0);
  const area = useRef<HTMLTextAreaElement>(null);
  const [, navigate] = useLocation();
  const { check, isCurrent } = useCheck(draft, download);
  const { outline, validation } = check.data ?? {};

  const start = useRunAction(async () =>
    unwrap(api.POST("/api/v1/runs", { body: { ...(await prepare(draft)).submission, no_cache: noCache, download } })),
  );
  const save = useMutation({
    mutationFn: async () => unwrap(api.POST("/api/v1/pipelines", { body: (await prepare(draft)).submission })),
    onSuccess: ({ name }) => navigate(pipelineLink(name)),
  });
  const send = useMutation({
    mutationFn: async ({ files, path }: { files: File[]; path?: string }) => {
      const pipeline = path === undefined ? pipelineAmong(files, outline?.inputs ?? []) : undefined;
      const opened = pipeline && { ...draft, typed: {}, source: await readSource(pipeline) };
      if (opened) setDraft(() => opened);
      const named = (await prepare(opened ?? draft)).outline;
      const targets = Map.groupBy(
        files.filter((file) => file !== pipeline),
        (file) => path ?? pathFor(file, files, named),
      );
      for (const [target, group] of targets) {
        const uploads = await uploadAll(group, setProgress);
        setDraft((current) => attach(current, named, target, uploads));
      }
    },
    onSettled: () => setProgress(0),
  });
  const opening = useOpening(setDraft);
  const isBusy = start.isPending || save.isPending || send.isPending || opening.isPending;
  const act = (action: { mutate: () => void }): void => {
    if (isBusy) return;
    for (const earlier of [start, save, send]) earlier.reset();
    action.mutate();
  };

  const actions = (
    <>
      <Toggle label="Ignore the cache" checked={noCache} onChange={setNoCache} />
      <FilePicker multiple onPick={(files) => send.mutate({ files })}>
        Open files
      </FilePicker>
      <button
        disabled={isBusy}
        onClick={() => act(save)}
        title="Keep it under Pipelines, and start its schedule if it has one"
      >
        <Save /> Save as a pipeline
      </button>
      <button className="primary" disabled={isBusy} onClick={() => act(start)}>
        <Play /> Run
      </button>
    </>
  );
  return (
    <div
      className="fill"
      onDragOver={(event) => event.dataTransfer.types.includes("Files") && event.preventDefault()}
      onDrop={(event) => {
        if (event.dataTransfer.files.length === 0) return;
        event.preventDefault();
        send.mutate({ files: [...event.dataTransfer.files] });
      }}
      onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && act(start)}
    >
      <Page
        fill
        title="New run"
        beside={<span className="muted">Edit the pipeline, or drop one here with its data</span>}
        actions={actions}
      >
        <div className="split submit">
          <div className="fill writing">
            {opening.isPending ? (
              <Loading />
            ) : (
              <Editor
                ref={area}
                source={draft.source}
                problems={isCurrent ? validation?.diagnostics : []}
                onChange={(source) => setDraft((current) => ({ ...current, source }))}
              />
            )}
            <Problems
              validation={validation}
              isCurrent={isCurrent}
              onPick={(problem) => area.current && select(area.current, problem)}
            />
          </div>
          <div className="fill pane preparing">
            <div className="padded stack settings">
              <Refusal error={start.error ?? save.error ?? send.error ?? opening.error ?? check.error} />
              {outline && (
                <>
                  <Section title="Parameters">
                    <ParamFields
                      defaults={outline.defaults}
                      typed={draft.typed}
                      onChange={(typed) => setDraft((current) => ({ ...current, typed }))}
                    />
                  </Section>
                  <Files
                    outline={outline}
                    files={draft.files}
                    progress={send.isPending ? progress : undefined}
                    onPick={(path, files) => send.mutate({ path, files })}
                    onRemove={(path) =>
                      setDraft((current) => ({
                        ...current,
                        files: Object.fromEntries(Object.entries(current.files).filter(([other]) => other !== path)),
                      }))
                    }
                  />
                  {outline.outputs.length > 0 && (
                    <Toggle
                      label="Keep written files for download, not under the data root"
                      checked={download}
                      onChange={setDownload}
                    />
                  )}
                </>
              )}
            </div>
            {validation?.valid ? (
              <Graph steps={Object.fromEntries(validation.steps.map((step) => [step.name, step]))} />
            ) : (
              validation && <Empty title="No graph yet">It appears once the problems are solved.</Empty>
            )}
          </div>
        </div>
      </Page>
    </div>
  );
}

async function readSource(file: File): Promise<string> {
  if (file.size > MAX_SOURCE_BYTES) throw new Error(`${file.name} is over the limit of 8 MiB for a pipeline file.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  // PowerShell writes UTF-16, with a mark that says so.
  const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    throw new Error(`${file.name} is not text; save it as UTF-8.`);
  }
}

/** Replaces the draft with what the address asks for, once. */
function useOpening(setDraft: (change: () => Draft) => void): { isPending: boolean; error: Error | null } {
  const search = useSearch();
  const [, navigate] = useLocation();
  const { mutate, isPending, error } = useMutation({
    mutationFn: draftAt,
    onSuccess: (draft) => draft && setDraft(() => draft),
  });
  useEffect(() => {
    if (search) mutate(new URLSearchParams(search), { onSuccess: () => navigate("/submit", { replace: true }) });
  }, [search, mutate, navigate]);
  return { isPending, error };
}

async function draftAt(query: URLSearchParams): Promise<Draft | undefined> {
  const [id, name] = [query.get("run"), query.get("pipeline")];
  const copy = ({ source, params }: { source: string; params: Options }): Draft => ({
    source,
    files: {},
    typed: Object.fromEntries(Object.entries(params).map(([key, value]) => [key, plain(value)])),
  });
  if (id) return copy(await unwrap(api.GET("/api/v1/runs/{id}/source", { params: { path: { id } } })));
  if (name) return copy(await unwrap(api.GET("/api/v1/pipelines/{name}", { params: { path: { name } } })));
  if (!query.has("example")) return undefined;
  const { source, digest } = await loadExample();
  return { source, typed: {}, files: { [EXAMPLE_DATA]: [{ name: EXAMPLE_DATA, digest }] } };
}
