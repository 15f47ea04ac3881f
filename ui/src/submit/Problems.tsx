import { CircleAlert, CircleCheck, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import type { Diagnostic, Validation } from "../api/types";
import { counted } from "../lib/format";

interface ProblemsProps {
  validation?: Validation;
  /** The text has not changed since it was checked. */
  isCurrent: boolean;
  onPick: (problem: Diagnostic) => void;
}

export function Problems({ validation, isCurrent, onPick }: ProblemsProps): ReactNode {
  const problems = validation?.diagnostics ?? [];
  const verdict = (): ReactNode => {
    if (!isCurrent) return "Checking…";
    if (!validation) return "It could not be checked";
    if (!validation.valid) return counted(problems.length, "problem");
    return (
      <>
        <CircleCheck className="state-icon" data-state="succeeded" /> Ready to run:{" "}
        {counted(validation.steps.length, "step")}
      </>
    );
  };
  return (
    <section className="problems" aria-label="Problems">
      <strong role="status">{verdict()}</strong>
      {problems.map((problem, index) => (
        <button key={index} className="bare" onClick={() => onPick(problem)}>
          {problem.severity === "error" ? (
            <CircleAlert className="state-icon" data-state="failed" />
          ) : (
            <TriangleAlert className="state-icon" data-state="queued" />
          )}
          <span>
            <span className="muted">Line {problem.line}:</span> {problem.message}{" "}
            <span className="muted">{problem.help}</span>
          </span>
        </button>
      ))}
    </section>
  );
}
