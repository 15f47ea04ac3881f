import { Play } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { api, unwrap } from "../api/client";
import { EXAMPLE_DATA, loadExample } from "../api/files";
import { useRunAction } from "../api/runs";
import { useCanOperate } from "../api/session";
import { Refusal } from "../components/Feedback";

export function FirstUse(): ReactNode {
  const canOperate = useCanOperate();
  const example = useRunAction(async () => {
    const { source, digest } = await loadExample();
    const uploads = { [EXAMPLE_DATA]: [{ name: EXAMPLE_DATA, digest }] };
    return unwrap(api.POST("/api/v1/runs", { body: { pipeline: source, uploads } }));
  });
  return (
    <div className="card welcome stack">
      <img src="/icon.svg" alt="" />
      <h2>No runs yet</h2>
      {canOperate ? (
        <>
          <p className="muted">
            The example learns which flights out of New York arrive late. It reads a table, splits it, encodes four
            kinds of column, trains trees and evaluates them, in a few seconds.
          </p>
          <div className="row">
            <button className="primary" disabled={example.isPending} onClick={() => example.mutate()}>
              <Play /> Run the example
            </button>
            <Link className="button" href="/submit?example=1">
              Open it in the editor
            </Link>
          </div>
          <Refusal error={example.error} />
          <p className="muted">
            For your own data, <code>millrace init data.csv --label COLUMN</code> drafts a pipeline.
          </p>
        </>
      ) : (
        <p className="muted">Runs appear here as they are submitted. Starting one needs an operator’s token.</p>
      )}
    </div>
  );
}
