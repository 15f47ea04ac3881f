import { useSearchParams } from "wouter";

type Query = Record<string, string | number | undefined>;

export function link(path: string, query: Query = {}): string {
  const pairs = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const search = new URLSearchParams(pairs.map(([name, value]) => [name, String(value)])).toString();
  return search ? `${path}?${search}` : path;
}

export function runLink(id: string, query: Query = {}): string {
  return link(`/runs/${id}`, query);
}

export function pipelineLink(name: string): string {
  return `/pipelines/${encodeURIComponent(name)}`;
}

export function modelLink(name: string, version?: number): string {
  return link(`/models/${encodeURIComponent(name)}`, { version });
}

/** State that lives in the address, so that a link shows the same thing. Setting it adds nothing to the history. */
export function useParam(name: string): [string, (value: string) => void] {
  const [params, setParams] = useSearchParams();
  const set = (value: string): void => {
    const next = new URLSearchParams(location.search);
    if (value) next.set(name, value);
    else next.delete(name);
    setParams(next, { replace: true });
  };
  return [params.get(name) ?? "", set];
}

/** The rank of a gang to which a view is narrowed. */
export function useRank(): [number | undefined, (value: string) => void] {
  const [rank, setRank] = useParam("rank");
  return [/^\d{1,4}$/.test(rank) ? Number(rank) : undefined, setRank];
}
