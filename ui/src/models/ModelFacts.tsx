import type { ReactNode } from "react";
import { useModelSummary } from "../api/files";
import { Loaded, Notice } from "../components/Feedback";
import { Facts, Pairs } from "../components/Values";

/** What kind of model this is, and what it takes to use it. */
export function ModelFacts({ digest }: { digest: string }): ReactNode {
  return (
    <Loaded query={useModelSummary(digest)}>
      {({ kind, description, runs_code, versions }) => (
        <>
          <Facts
            facts={[
              ["Model", description],
              ["Made with", Object.keys(versions).length > 0 && <Pairs values={versions} />],
            ]}
          />
          {runs_code && (
            <Notice tone="warn" title="Runs code">
              Loading this model runs Python outside the sandbox. That takes <code>--allow-code</code>, or a server with{" "}
              <code>--allow-exec</code>.
            </Notice>
          )}
          {kind === "imported" && <Notice tone="info">It has no record of the rows that it learnt from.</Notice>}
        </>
      )}
    </Loaded>
  );
}
