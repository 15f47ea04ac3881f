// The routes that give parameters. A number may end up in a path, so `1.10` must not become `1.1` on the way.

import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import type { Spelt } from "../lib/format";
import { api, unwrap } from "./client";
import type { Options, Outline, Pipeline, RunSource, Submission } from "./types";

export async function outlineOf(body: Submission): Promise<Outline> {
  const outline = await unwrap(api.POST("/api/v1/outline", { body }));
  const spelt = Object.entries(outline.spellings).map(([name, text]): [string, Spelt] => [name, { $typed: text }]);
  return { ...outline, defaults: { ...outline.defaults, ...Object.fromEntries(spelt) } };
}

export async function savedPipeline(name: string): Promise<Pipeline> {
  return parse<Pipeline>(
    await unwrap(api.GET("/api/v1/pipelines/{name}", { params: { path: { name } }, parseAs: "text" })),
  );
}

export async function sourceOf(id: string): Promise<RunSource> {
  return parse<RunSource>(
    await unwrap(api.GET("/api/v1/runs/{id}/source", { params: { path: { id } }, parseAs: "text" })),
  );
}

/** Every parameter of a pipeline, with the values that were `given` for some. */
export function useParams(source: string, given: Options): UseQueryResult<Options> {
  return useQuery({
    queryKey: ["outline", source],
    queryFn: () => outlineOf({ pipeline: source }),
    select: ({ defaults }) => ({ ...defaults, ...given }),
  });
}

function parse<T extends { params: Options }>(json: string): T {
  const keepSpelling = (_: string, value: unknown, context?: { source?: string }): unknown =>
    typeof value === "number" && context?.source && context.source !== String(value)
      ? ({ $typed: context.source } satisfies Spelt)
      : value;
  return JSON.parse(json, keepSpelling) as T;
}
