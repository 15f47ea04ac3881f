import { useMutation, type UseMutationResult } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { useLocation } from "wouter";
import { api, ApiError, queryClient, unwrap } from "../api/client";
import type { Pipeline } from "../api/types";
import { Toggle } from "../components/Controls";
import { Dialog } from "../components/Dialog";
import { When } from "../components/Values";
import { pipelineLink } from "../lib/links";
import { checkNoneIsPassedOver } from "./attachments";
import { check, writesFiles } from "./check";
import { changeDraft, currentDraft } from "./draft";

/** What saving would do to other pipelines than the one in the editor. */
interface Question {
  name: string;
  /** Has the name, and is not the revision that was opened. */
  replaced?: Pipeline;
  /** What the draft was saved as before its name changed. */
  former?: Pipeline;
}

interface Answer {
  to: Question;
  removesFormer: boolean;
}

interface Saving {
  save: UseMutationResult<Question | undefined, Error, Answer | undefined>;
  /** Open while there is something to ask. */
  dialog: ReactNode;
}

export function useSaving(): Saving {
  const [, navigate] = useLocation();
  const [question, setQuestion] = useState<Question>();
  const save = useMutation({
    mutationFn: (answer: Answer | undefined) => saveOrAsk(answer, (name) => navigate(pipelineLink(name))),
    onSuccess: setQuestion,
  });
  const dialog = question && <Ask question={question} save={save} onClose={() => setQuestion(undefined)} />;
  return { save, dialog };
}

/** Gives the question, unless there is none or `answer` is to the very same. */
async function saveOrAsk(answer: Answer | undefined, onSaved: (name: string) => void): Promise<Question | undefined> {
  const draft = currentDraft();
  const checked = await check(draft);
  const { name, valid, diagnostics } = checked.validation;
  if (!valid || !name) throw new ApiError(422, "the pipeline is not valid", diagnostics);
  checkNoneIsPassedOver(checked.files, checked.outline);

  const all = await unwrap(api.GET("/api/v1/pipelines"));
  const isOpened = (other: Pipeline): boolean => other.name === draft.saved?.name;
  const replaced = all.find(
    (other) => other.name === name && !(isOpened(other) && other.revision === draft.saved?.revision),
  );
  const former = all.find((other) => other.name !== name && isOpened(other));
  const isAnswered =
    answer?.to.replaced?.revision === replaced?.revision && answer?.to.former?.revision === former?.revision;
  if (!isAnswered) return { name, replaced, former };

  const body = { ...checked.submission, download: draft.download && writesFiles(checked) };
  await unwrap(api.POST("/api/v1/pipelines", { body }));
  queryClient.removeQueries({ queryKey: ["pipeline", name] });
  if (former && answer?.removesFormer) {
    if (former.paused) await unwrap(api.POST("/api/v1/pipelines/{name}/pause", { params: { path: { name } } }));
    await unwrap(api.DELETE("/api/v1/pipelines/{name}", { params: { path: { name: former.name } } }));
  }
  changeDraft({ saved: { name } });
  onSaved(name);
  return undefined;
}

interface AskProps {
  question: Question;
  save: Saving["save"];
  onClose: () => void;
}

function Ask({ question, save, onClose }: AskProps): ReactNode {
  const { name, replaced, former } = question;
  const [removesFormer, setRemovesFormer] = useState(false);
  const action = {
    label: replaced ? "Replace" : former && removesFormer ? "Rename" : "Keep both",
    dangerous: Boolean(replaced) || removesFormer,
    status: save,
    run: () => save.mutate({ to: question, removesFormer }),
  };
  return (
    <Dialog title={replaced ? `Replace ${name}?` : `Save as ${name}?`} onClose={onClose} action={action}>
      {replaced && (
        <p>
          A pipeline called <strong>{name}</strong> was saved <When instant={replaced.updated_at} />, as revision{" "}
          {replaced.revision}. This one takes its place
          {replaced.schedule && (
            <>
              , and that of its schedule <code>{replaced.schedule.cron}</code>
            </>
          )}
          . To keep it, change the <code>name</code>.
        </p>
      )}
      {former && (
        <>
          <p>
            This pipeline is saved as <strong>{former.name}</strong>, which stays unless you remove it
            {former.schedule && !former.paused && (
              <>
                , and goes on running at <code>{former.schedule.cron}</code>
              </>
            )}
            .
          </p>
          <Toggle label={`Remove ${former.name}`} checked={removesFormer} onChange={setRemovesFormer} />
        </>
      )}
    </Dialog>
  );
}
