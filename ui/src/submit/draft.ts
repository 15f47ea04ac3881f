import { useSyncExternalStore } from "react";
import type { Options, Outline } from "../api/types";
import type { Typed } from "../components/Params";
import { plain } from "../lib/format";
import { placed, type Attachment } from "./attachments";

/** All that the editor shows and submits. */
export interface Draft {
  source: string;
  typed: Typed;
  /** The defaults that `typed` was put in place of. Editing a default lifts what was typed over it. */
  defaults: Options;
  attachments: Attachment[];
  noCache: boolean;
  download: boolean;
  /** The saved pipeline that it stems from, with the revision if it was opened to be edited. */
  saved?: { name: string; revision?: number };
  /** The folder in which the local run that it was copied from found its files. */
  base?: string;
}

const KEY = "millrace.editor";

const STARTER = `name: my-model
params: {data: data.csv, label: label}
steps:
  raw: {uses: read, with: {path: $data, label: $label}}
  split: {uses: split, in: raw, with: {fraction: 0.2}}
  train: {uses: gbdt, in: split, with: {objective: binary}}
  report: {uses: evaluate, in: {model: train, data: split}}
`;

export function draftOf(source: string): Draft {
  return { source, typed: {}, defaults: {}, attachments: [], noCache: false, download: true };
}

// The draft lives outside any view, so that an upload still reaches it when the user has gone elsewhere meanwhile.
let draft = (JSON.parse(sessionStorage.getItem(KEY) ?? "null") as Draft | null) ?? draftOf(STARTER);
const listeners = new Set<() => void>();

export function currentDraft(): Draft {
  return draft;
}

export function changeDraft(change: Partial<Draft>): void {
  replaceDraft({ ...draft, ...change });
}

export function replaceDraft(next: Draft): void {
  draft = next;
  try {
    sessionStorage.setItem(KEY, JSON.stringify(draft));
  } catch {
    // It is too large to keep, and an older one must not come back in its place.
    sessionStorage.removeItem(KEY);
  }
  for (const listener of listeners) listener();
}

export function useDraft(): Draft {
  return useSyncExternalStore(subscribe, currentDraft);
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** What was typed, less what stood in for a default that has since been edited. */
export function stillTyped({ typed, defaults: then }: Draft, now: Options): Typed {
  const holds = (name: string): boolean => !Object.hasOwn(now, name) || plain(now[name]) === plain(then[name]);
  return Object.fromEntries(Object.entries(typed).filter(([name]) => holds(name)));
}

/** The draft with its parameters and files as they are under `outline`. A typo that hides some loses none. */
export function under(outline: Outline, draft: Draft): Draft {
  return {
    ...draft,
    typed: stillTyped(draft, outline.defaults),
    defaults: { ...draft.defaults, ...outline.defaults },
    attachments: placed(draft.attachments, outline),
  };
}
