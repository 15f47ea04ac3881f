import { useMutation } from "@tanstack/react-query";
import { useEffect } from "react";
import { useLocation, useSearch } from "wouter";
import { api, unwrap } from "../api/client";
import { EXAMPLE_DATA, loadExample } from "../api/files";
import { outlineOf, savedPipeline, sourceOf } from "../api/params";
import type { Options, Submission } from "../api/types";
import { plain } from "../lib/format";
import { fromSubmitted } from "./attachments";
import { draftOf, replaceDraft, type Draft } from "./draft";

/** Replaces the draft with what the address asks for, once. */
export function useOpening(): { isPending: boolean; error: Error | null } {
  const search = useSearch();
  const [, navigate] = useLocation();
  const { mutate, isPending, error } = useMutation({
    mutationFn: draftAt,
    onSuccess: (draft) => draft && replaceDraft(draft),
  });
  useEffect(() => {
    if (search) mutate(new URLSearchParams(search), { onSuccess: () => navigate("/submit", { replace: true }) });
  }, [search, mutate, navigate]);
  return { isPending, error };
}

async function draftAt(query: URLSearchParams): Promise<Draft | undefined> {
  const id = query.get("run");
  if (id) {
    const run = await sourceOf(id);
    const files = await unwrap(api.GET("/api/v1/runs/{id}/uploads", { params: { path: { id } } }));
    return { ...(await copyOf({ ...run, ...files })), base: run.base ?? undefined };
  }
  const name = query.get("pipeline");
  if (name) {
    const pipeline = await savedPipeline(name);
    const { no_cache: noCache, download, revision } = pipeline;
    return { ...(await copyOf(pipeline)), noCache, download, saved: { name, revision } };
  }
  if (!query.has("example")) return undefined;
  const { source, digest } = await loadExample();
  return { ...draftOf(source), attachments: [{ name: EXAMPLE_DATA, digest, path: EXAMPLE_DATA, from: "original" }] };
}

type Original = { source: string; params: Options } & Pick<Submission, "uploads" | "plugins">;

async function copyOf(original: Original): Promise<Draft> {
  const { source, params } = original;
  return {
    ...draftOf(source),
    typed: Object.fromEntries(Object.entries(params).map(([name, value]) => [name, plain(value)])),
    defaults: (await outlineOf({ pipeline: source })).defaults,
    attachments: fromSubmitted(original),
  };
}
