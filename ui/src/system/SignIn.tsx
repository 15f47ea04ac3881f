import { useMutation } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { queryClient } from "../api/client";
import { signIn } from "../api/session";
import type { Session } from "../api/types";
import { Refusal } from "../components/Feedback";
import { useTitle } from "../lib/hooks";

export function SignIn(): ReactNode {
  const [token, setToken] = useState("");
  const enter = useMutation({
    mutationFn: async () => {
      await signIn(token);
      await queryClient.invalidateQueries({ queryKey: ["session"] });
      if (!queryClient.getQueryData<Session>(["session"])?.identity)
        throw new Error("The browser did not keep the cookie; allow cookies for this site.");
    },
    gcTime: 0,
  });
  useTitle("Sign in");
  return (
    <main>
      <form
        className="card sign-in stack"
        onSubmit={(event) => {
          event.preventDefault();
          enter.mutate();
        }}
      >
        <h1 className="brand">
          <img src="/icon.svg" alt="" /> Sign in to millrace
        </h1>
        <label className="stack">
          Token
          <input
            type="password"
            className="mono"
            required
            autoFocus
            autoComplete="current-password"
            placeholder="mr_…"
            value={token}
            onChange={({ target }) => setToken(target.value)}
          />
        </label>
        <Refusal error={enter.error} />
        <button className="primary" disabled={enter.isPending}>
          Sign in
        </button>
        <p className="muted">
          A server prints its admin token when it first starts, and <code>millrace token create</code> makes others.{" "}
          <code>millrace ui</code> prints an address that signs you in.
        </p>
      </form>
    </main>
  );
}
