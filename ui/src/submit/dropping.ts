import { useMutation, useMutationState } from "@tanstack/react-query";
import { useState } from "react";
import { upload } from "../api/files";
import type { Outline } from "../api/types";
import { baseName, joined, pipelineAmong, type Attachment } from "./attachments";
import { check, prepare } from "./check";
import { changeDraft, currentDraft, replaceDraft, under, type Draft } from "./draft";

const MAX_SOURCE_BYTES = 8 << 20;
const KEY = "dropping";

interface Dropping {
  /** With a `path`, the files stand for it. */
  send: (files: File[], path?: string) => void;
  /** The share that has been sent, while any drop lasts. */
  progress?: number;
  error: Error | null;
  reset: () => void;
}

/** Takes files into the draft, one drop after another. */
export function useDropping(): Dropping {
  const [progress, setProgress] = useState(0);
  // A mutation's own state tells only of the last drop.
  const [error, setError] = useState<Error | null>(null);
  const { mutate } = useMutation({
    mutationKey: [KEY],
    scope: { id: KEY },
    mutationFn: ({ files, path }: { files: File[]; path?: string }) => take(files, path, setProgress),
    onError: setError,
    onSettled: () => setProgress(0),
  });
  const isPending = useMutationState({ filters: { mutationKey: [KEY], status: "pending" } }).length > 0;
  const reset = (): void => setError(null);
  const send = (files: File[], path?: string): void => {
    reset();
    mutate({ files, path });
  };
  return { send, progress: isPending ? progress : undefined, error, reset };
}

async function take(files: File[], path: string | undefined, onProgress: (share: number) => void): Promise<void> {
  const pipeline = path === undefined ? pipelineAmong(files, (await settle()).inputs) : undefined;
  if (pipeline) open(await readSource(pipeline));

  const data = files.filter((file) => file !== pipeline);
  const fresh: Attachment[] = [];
  for (const file of data) {
    const digest = await upload(file, (share) => onProgress((fresh.length + share) / data.length));
    fresh.push({ name: file.name, digest, path, from: path === undefined ? "drop" : "choice" });
  }
  const outline = await settle();
  const attachments = joined(currentDraft().attachments, fresh, outline);
  changeDraft({ attachments });
  await nameParams(attachments.slice(attachments.length - fresh.length), outline);
}

/** A parameter that holds the path of one of these files takes the file's name, so that the run records it. */
async function nameParams(added: Attachment[], outline: Outline): Promise<void> {
  const draft = currentDraft();
  const named = added.reduce((earlier, file) => namedAfter(file, earlier, outline), draft);
  if (named === draft) return;
  // A typo may hide the path that a dropped file was really meant for.
  const isSure = added.every(({ from }) => from === "choice") || (await check(named)).validation.valid;
  if (isSure && draft === currentDraft()) replaceDraft(named);
}

/** Brings the draft up to date with its own outline, which it gives. */
async function settle(): Promise<Outline> {
  for (;;) {
    const draft = currentDraft();
    const { outline } = await prepare(draft);
    if (draft !== currentDraft()) continue;
    replaceDraft(under(outline, draft));
    return outline;
  }
}

/** Another file starts from its own defaults, but for the parameters that name an upload. */
function open(source: string): void {
  const { typed, attachments } = currentDraft();
  const namingUploads = Object.entries(typed).filter(([, text]) => attachments.some(({ path }) => path === text));
  changeDraft({ source, typed: Object.fromEntries(namingUploads), saved: undefined, base: undefined });
}

function namedAfter(file: Attachment, draft: Draft, outline: Outline): Draft {
  const { name, path } = file;
  if (path === undefined || !outline.inputs.includes(path) || baseName(path) === name) return draft;
  const param = Object.entries({ ...outline.defaults, ...draft.typed }).find(([, value]) => value === path)?.[0];
  const isAlone = draft.attachments.every((other) => other === file || other.path !== path);
  if (param === undefined || !isAlone || outline.inputs.includes(name)) return draft;
  return { ...draft, typed: { ...draft.typed, [param]: name } };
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
