import type { RankStatus } from "../api/types";

/** The rank that others wait for. One that itself waits is only passing a delay on. */
export function holdup(ranks: RankStatus[]): number | undefined {
  const waiting = ranks.filter(({ ended, waiting_for }) => !ended && waiting_for != null);
  const awaited = waiting.flatMap(({ waiting_for }) => waiting_for ?? []);
  return awaited.find((rank) => !waiting.some((other) => other.rank === rank)) ?? awaited[0];
}
