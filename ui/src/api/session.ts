import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { createContext, use } from "react";
import { api, queryClient, unwrap } from "./client";
import type { Session } from "./types";

export const SessionContext = createContext<Session>({ needs_token: true, adopts_local_runs: false });

export function useSessionQuery(): UseQueryResult<Session> {
  return useQuery({ queryKey: ["session"], queryFn: currentSession, refetchInterval: 15_000 });
}

export function useCanOperate(): boolean {
  const role = use(SessionContext).identity?.role;
  return role === "operator" || role === "admin";
}

export function signIn(token: string): Promise<Session> {
  return unwrap(api.POST("/api/v1/session", { body: { token } }));
}

export async function signOut(): Promise<void> {
  await unwrap(api.DELETE("/api/v1/session"));
  sessionStorage.clear();
  location.assign("/");
}

/** The address that `millrace ui` gives ends in a token, which must not stay in the history. */
async function currentSession(): Promise<Session> {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    history.replaceState(null, "", location.pathname + location.search);
    // One that has expired leads to the sign-in form.
    await signIn(token).catch(() => undefined);
  }
  return unwrap(api.GET("/api/v1/session"));
}

addEventListener("hashchange", () => void queryClient.invalidateQueries({ queryKey: ["session"] }));
