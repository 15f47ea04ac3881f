import type { ReactNode } from "react";
import { Section } from "../components/Page";
import { Against, Metrics } from "../metrics/Metrics";
import { comparisons, isBaseline } from "../metrics/whose";
import type { Subject } from "./subject";

/** A step's metrics, under a title if they are not those of this run's model. */
export function StepMetrics({ subject: { run, name, step, status } }: { subject: Subject }): ReactNode {
  // A gate that rejects has no output, but its baseline's report has the two models' figures.
  const comparison = status.comparison ?? comparisons(run).find(([gate]) => gate === name)?.[1];
  const against = comparison && <Against comparison={comparison} />;
  const metrics = <Metrics of={status} />;
  if (Object.keys(status.metrics).length === 0) return against;
  if (isBaseline(name))
    return (
      <>
        {against}
        <Section title="The baseline alone, not this run’s model">{metrics}</Section>
      </>
    );
  return (
    <>
      {step.uses === "load_model" ? <Section title="Metrics from when it was registered">{metrics}</Section> : metrics}
      {against}
    </>
  );
}
