import { keepPreviousData, useQuery, type UseQueryResult } from "@tanstack/react-query";
import { useEffect, useMemo, useState } from "react";
import { api, unwrap } from "../api/client";
import { upload } from "../api/files";
import type { components } from "../api/schema";
import type { Outline, Submission, Upload } from "../api/types";
import { changedParams, type Typed } from "../components/Params";
import { useSettled } from "../lib/hooks";

export interface Draft {
  source: string;
  typed: Typed;
  /** Uploaded data and plugins, by the path that the pipeline gives. */
  files: Record<string, Upload[]>;
}

export interface Check {
  outline: Outline;
  validation: components["schemas"]["Validation"];
}

const KEY = "millrace.draft";

const STARTER = `name: my-model
params: {data: data.csv, label: label}
steps:
  raw: {uses: read, with: {path: $data, label: $label}}
  split: {uses: split, in: raw, with: {fraction: 0.2}}
  train: {uses: gbdt, in: split, with: {objective: binary}}
  report: {uses: evaluate, in: {model: train, data: split}}
`;

/** The draft outlives a reload and a visit to other views. */
export function useDraft(): [Draft, (change: (draft: Draft) => Draft) => void] {
  const [draft, setDraft] = useState((): Draft => {
    const saved = sessionStorage.getItem(KEY);
    return saved ? (JSON.parse(saved) as Draft) : { source: STARTER, typed: {}, files: {} };
  });
  useEffect(() => {
    try {
      sessionStorage.setItem(KEY, JSON.stringify(draft));
    } catch {
      // It is too large to keep, and an older one must not come back in its place.
      sessionStorage.removeItem(KEY);
    }
  }, [draft]);
  return [draft, setDraft];
}

/** Asks the server what the draft names, and pairs that with what has been typed and uploaded. */
export async function prepare({ source, typed, files }: Draft): Promise<{ outline: Outline; submission: Submission }> {
  const outlineOf = (body: Submission): Promise<Outline> => unwrap(api.POST("/api/v1/outline", { body }));
  const bare = await outlineOf({ pipeline: source });
  const params = changedParams(bare.defaults, typed);
  const outline = Object.keys(params).length > 0 ? await outlineOf({ pipeline: source, params }) : bare;
  const uploaded = (paths: string[]): [string, Upload[]][] =>
    Object.entries(files).filter(([path]) => paths.includes(path));
  const plugins = Object.fromEntries(
    uploaded(outline.plugins).flatMap(([path, [file]]) => (file ? [[path, file.digest]] : [])),
  );
  return {
    outline,
    submission: { pipeline: source, params, plugins, uploads: Object.fromEntries(uploaded(outline.inputs)) },
  };
}

export function useCheck(draft: Draft, download: boolean): { check: UseQueryResult<Check>; isCurrent: boolean } {
  const input = useMemo(() => ({ draft, download }), [draft, download]);
  const settled = useSettled(input, 300);
  const check = useQuery({
    queryKey: ["check", settled],
    queryFn: async ({ signal }): Promise<Check> => {
      const { outline, submission } = await prepare(settled.draft);
      const body = { ...submission, download: settled.download };
      return { outline, validation: await unwrap(api.POST("/api/v1/validate", { body, signal })) };
    },
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  return { check, isCurrent: settled === input && !check.isPlaceholderData && !check.isPending };
}

export async function uploadAll(files: File[], onProgress: (share: number) => void): Promise<Upload[]> {
  const uploads: Upload[] = [];
  for (const file of files) {
    uploads.push({
      name: file.name,
      digest: await upload(file, (share) => onProgress((uploads.length + share) / files.length)),
    });
  }
  return uploads;
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** Lets `uploads` stand for `path`. If a parameter holds that path it takes the file's name, so the run records it. */
export function attach(draft: Draft, outline: Outline, path: string, uploads: Upload[]): Draft {
  const [only, ...others] = uploads;
  const withFiles = (key: string, files: Upload[]): Draft => ({ ...draft, files: { ...draft.files, [key]: files } });
  if (!only || others.length > 0) return withFiles(path, uploads);
  if (only.name === baseName(path)) return withFiles(path, [{ ...only, name: path }]);
  const param = Object.entries({ ...outline.defaults, ...draft.typed }).find(([, value]) => value === path)?.[0];
  const isNameTaken = outline.inputs.includes(only.name);
  if (param === undefined || !outline.inputs.includes(path) || isNameTaken) return withFiles(path, uploads);
  return { ...withFiles(only.name, uploads), typed: { ...draft.typed, [param]: only.name } };
}
