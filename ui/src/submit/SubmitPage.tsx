import "./submit.css";

import { Play, Save } from "lucide-react";
import { useRef, type ReactNode } from "react";
import { api, unwrap } from "../api/client";
import { useRunAction } from "../api/runs";
import { useCanOperate } from "../api/session";
import type { Run } from "../api/types";
import { FilePicker, Toggle } from "../components/Controls";
import { Empty, Loading, Refusal } from "../components/Feedback";
import { Page, Section } from "../components/Page";
import { ParamFields } from "../components/Params";
import { Graph } from "../graph/Graph";
import { checkNoneIsPassedOver } from "./attachments";
import { prepare, useCheck, writesFiles } from "./check";
import { changeDraft, currentDraft, under, useDraft, type Draft } from "./draft";
import { useDropping } from "./dropping";
import { Editor, select } from "./Editor";
import { Files } from "./Files";
import { useOpening } from "./opening";
import { Problems } from "./Problems";
import { useSaving } from "./Saving";

export function SubmitPage(): ReactNode {
  return useCanOperate() ? (
    <Submit />
  ) : (
    <Page title="New run">
      <Empty title="Starting a run needs an operator’s token" />
    </Page>
  );
}

async function startRun(): Promise<Run> {
  const { outline, files, submission } = await prepare(currentDraft());
  checkNoneIsPassedOver(files, outline);
  return unwrap(api.POST("/api/v1/runs", { body: submission }));
}

function Submit(): ReactNode {
  const draft = useDraft();
  const area = useRef<HTMLTextAreaElement>(null);
  const { query: check, isCurrent } = useCheck(draft);
  const { outline, validation } = check.data ?? {};
  const shown = outline ? under(outline, draft) : draft;
  // An edit goes on from what is on show, unless the outline is of an older text.
  const edit = (change: Partial<Draft>): void => changeDraft(isCurrent ? { ...shown, ...change } : change);

  const start = useRunAction(startRun);
  const { save, dialog } = useSaving();
  const dropping = useDropping();
  const opening = useOpening();
  const isBusy = start.isPending || save.isPending || dropping.progress !== undefined || opening.isPending;
  const act = (action: { mutate: (nothing: undefined) => void }): void => {
    if (isBusy || dialog) return;
    for (const earlier of [start, save, dropping]) earlier.reset();
    action.mutate(undefined);
  };

  const actions = (
    <>
      <Toggle label="Ignore the cache" checked={draft.noCache} onChange={(noCache) => edit({ noCache })} />
      <FilePicker multiple onPick={dropping.send}>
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
  const hint =
    draft.saved?.revision === undefined
      ? "Edit the pipeline, or drop one here with its data"
      : `Editing ${draft.saved.name}, revision ${draft.saved.revision}`;
  return (
    <div
      className="fill"
      onDragOver={(event) => event.dataTransfer.types.includes("Files") && event.preventDefault()}
      onDrop={(event) => {
        if (event.dataTransfer.files.length === 0) return;
        event.preventDefault();
        if (!dialog) dropping.send([...event.dataTransfer.files]);
      }}
      onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && act(start)}
    >
      <Page fill title="New run" beside={<span className="muted">{hint}</span>} actions={actions}>
        <div className="split submit">
          <div className="fill writing">
            {opening.isPending ? (
              <Loading />
            ) : (
              <Editor
                ref={area}
                source={draft.source}
                problems={isCurrent ? validation?.diagnostics : []}
                onChange={(source) => edit({ source })}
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
              <Refusal error={start.error ?? save.error ?? dropping.error ?? opening.error ?? check.error} />
              {outline && (
                <>
                  <Section title="Parameters">
                    <ParamFields
                      defaults={outline.defaults}
                      typed={shown.typed}
                      onChange={(typed) => edit({ typed, defaults: shown.defaults })}
                    />
                  </Section>
                  <Files
                    outline={outline}
                    files={shown.attachments}
                    checked={check.data?.files ?? []}
                    base={draft.base}
                    progress={dropping.progress}
                    onPick={dropping.send}
                    onChange={(attachments) => edit({ attachments })}
                  />
                </>
              )}
              {check.data && writesFiles(check.data) && (
                <Toggle
                  label="Keep written files for download, not under the data root"
                  checked={draft.download}
                  onChange={(download) => edit({ download })}
                />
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
      {dialog}
    </div>
  );
}
