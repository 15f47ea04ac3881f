import { useMutation } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { api, queryClient, unwrap } from "../api/client";
import type { Executor } from "../api/types";
import { Dialog } from "../components/Dialog";
import { Refusal } from "../components/Feedback";
import { counted } from "../lib/format";

export function ExecutorActions({ executor }: { executor: Executor }): ReactNode {
  const [isAsking, setAsking] = useState(false);
  const { id, name, cordoned, work } = executor;
  const change = useMutation({
    mutationFn: (action: "cordon" | "uncordon" | "drain") =>
      unwrap(api.POST(`/api/v1/executors/{id}/${action}`, { params: { path: { id } } })),
    onSuccess: async () => {
      await queryClient.invalidateQueries({ queryKey: ["executors"] });
      setAsking(false);
    },
  });
  return (
    <div className="row tight">
      <button disabled={change.isPending} onClick={() => change.mutate(cordoned ? "uncordon" : "cordon")}>
        {cordoned ? "Uncordon" : "Cordon"}
      </button>
      <button disabled={cordoned && work.length === 0} onClick={() => setAsking(true)}>
        Drain…
      </button>
      {isAsking ? (
        <Dialog
          title={`Drain ${name}?`}
          onClose={() => setAsking(false)}
          action={{ label: "Drain", dangerous: true, status: change, run: () => change.mutate("drain") }}
        >
          <p>
            It has {counted(work.length, "task")} in hand. Each is stopped and starts again elsewhere, from its
            checkpoint if it keeps one, and spends no retry. The executor takes no more work until it is uncordoned.
          </p>
        </Dialog>
      ) : (
        <Refusal error={change.error} />
      )}
    </div>
  );
}
