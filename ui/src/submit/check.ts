import { keepPreviousData, useQuery, type UseQueryResult } from "@tanstack/react-query";
import { api, unwrap } from "../api/client";
import { outlineOf } from "../api/params";
import type { Outline, Submission, Validation } from "../api/types";
import { changedParams } from "../components/Params";
import { useSettled } from "../lib/hooks";
import { placed, toSubmitted, type Attachment } from "./attachments";
import { stillTyped, type Draft } from "./draft";

export interface Prepared {
  outline: Outline;
  /** As placed under the outline. */
  files: Attachment[];
  submission: Submission;
}

export interface Check extends Prepared {
  validation: Validation;
}

/** Asks the server what the draft names, and pairs that with what has been typed and uploaded. */
export async function prepare(draft: Draft): Promise<Prepared> {
  const { source: pipeline, attachments, noCache, download } = draft;
  const bare = await outlineOf({ pipeline });
  const params = changedParams(bare.defaults, stillTyped(draft, bare.defaults));
  const outline = Object.keys(params).length > 0 ? await outlineOf({ pipeline, params }) : bare;
  const files = placed(attachments, outline);
  return {
    outline,
    files,
    submission: { pipeline, params, ...toSubmitted(files, outline), no_cache: noCache, download },
  };
}

export async function check(draft: Draft, signal?: AbortSignal): Promise<Check> {
  const prepared = await prepare(draft);
  return { ...prepared, validation: await unwrap(api.POST("/api/v1/validate", { body: prepared.submission, signal })) };
}

export function useCheck(draft: Draft): { query: UseQueryResult<Check>; isCurrent: boolean } {
  const settled = useSettled(draft, 300);
  const query = useQuery({
    queryKey: ["check", settled],
    queryFn: ({ signal }) => check(settled, signal),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  return { query, isCurrent: settled === draft && !query.isPlaceholderData && !query.isPending };
}

/** An outline lacks the paths that depend on the run, such as one with `$scheduled_for`. */
export function writesFiles({ outline, validation }: Check): boolean {
  return outline.outputs.length > 0 || validation.steps.some(({ uses }) => uses === "write");
}
