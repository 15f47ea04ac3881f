import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { api, ApiError, unwrap } from "./client";
import type { Distributions, ModelSummary, TablePreview } from "./types";

/** Stores a file and gives its digest. `fetch` cannot report an upload's progress. */
export function upload(file: Blob, onProgress?: (share: number) => void): Promise<string> {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", "/api/v1/artifacts");
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress?.(event.loaded / (event.total || 1));
    request.onerror = () => reject(new ApiError(0, "the upload broke off"));
    request.onload = () => {
      if (request.status === 201) resolve((request.response as { digest: string }).digest);
      else reject(ApiError.from(request.status, request.response));
    };
    request.send(file);
  });
}

/** Saves a file under `name`, or throws the server's refusal. It passes through memory. */
export async function download(href: string, name: string, request?: RequestInit): Promise<void> {
  const reply = await fetch(href, request);
  if (!reply.ok) throw ApiError.from(reply.status, await reply.json().catch(() => undefined));
  const address = URL.createObjectURL(await reply.blob());
  Object.assign(document.createElement("a"), { href: address, download: name }).click();
  URL.revokeObjectURL(address);
}

export const EXAMPLE_DATA = "flights.csv.gz";

/** The example that the server carries, with its data uploaded. */
export async function loadExample(): Promise<{ source: string; digest: string }> {
  const get = async (name: string): Promise<Response> => {
    const reply = await fetch(`/example/${name}`);
    if (!reply.ok) throw new ApiError(reply.status, "the example could not be loaded");
    return reply;
  };
  const [pipeline, data] = await Promise.all([get("pipeline.yaml"), get(EXAMPLE_DATA)]);
  return { source: await pipeline.text(), digest: await upload(await data.blob()) };
}

export function usePreview(digest: string): UseQueryResult<TablePreview> {
  return useQuery({
    queryKey: ["preview", digest],
    queryFn: () => unwrap(api.GET("/api/v1/artifacts/{digest}/preview", { params: { path: { digest } } })),
    staleTime: Infinity,
  });
}

export function useModelSummary(digest: string): UseQueryResult<ModelSummary> {
  return useQuery({
    queryKey: ["summary", digest],
    queryFn: () => unwrap(api.GET("/api/v1/artifacts/{digest}/model", { params: { path: { digest } } })),
    staleTime: Infinity,
  });
}

/** Of the columns at these positions. */
export function useDistributions(digest: string, positions: number[]): UseQueryResult<Distributions> {
  const params = { path: { digest }, query: { columns: positions.join(",") } };
  return useQuery({
    queryKey: ["distributions", digest, params.query.columns],
    queryFn: ({ signal }) => unwrap(api.GET("/api/v1/artifacts/{digest}/distributions", { params, signal })),
    enabled: positions.length > 0,
    staleTime: Infinity,
  });
}

/** A stored JSON document. */
export function useDocument(digest: string): UseQueryResult<unknown> {
  return useQuery({
    queryKey: ["document", digest],
    queryFn: () => unwrap<unknown>(api.GET("/api/v1/artifacts/{digest}", { params: { path: { digest } } })),
    staleTime: Infinity,
  });
}
