import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import type { Run, Step } from "../api/types";
import { SearchBox } from "../components/Controls";
import { Notice } from "../components/Feedback";
import { Section } from "../components/Page";
import { progressText, State, sweepText } from "../components/State";
import { LongTable, type Column } from "../components/Table";
import { Facts, Pairs } from "../components/Values";
import { counted, duration, figure, moment, short } from "../lib/format";
import { link, runLink } from "../lib/links";
import { Against, Metrics } from "../metrics/Metrics";
import { comparisons, headline, isBaseline, loadedSteps } from "../metrics/whose";

/** With more steps than this, the list can be searched. */
const SHORT_LIST = 11;

export function Summary({ run }: { run: Run }): ReactNode {
  const [search, setSearch] = useState("");
  const steps = Object.entries(run.steps);
  const stepLink = (name: string): ReactNode => <Link href={runLink(run.id, { step: name })}>{name}</Link>;
  const culprit = steps.find(([, step]) => step.error && step.state === run.state);
  const measured = headline(run);
  const columns: Column<[string, Step]>[] = [
    { title: "Step", width: 170, cell: ([name]) => stepLink(name) },
    { title: "State", width: 125, cell: ([, step]) => <State state={step.state} cached={step.cached} /> },
    { title: "Uses", width: 140, cell: ([, step]) => step.uses },
    {
      title: "Note",
      cell: ([name, step]) => (
        <span className="muted" title={note(name, step)}>
          {note(name, step)}
        </span>
      ),
    },
    {
      title: "Duration",
      width: 105,
      numeric: true,
      cell: ([, step]) => step.started_at && !step.cached && duration(step.seconds),
    },
  ];
  const rows = steps.filter(([name, step]) => `${name} ${step.state}`.toLowerCase().includes(search.toLowerCase()));
  return (
    <div className="scroll padded stack" tabIndex={0}>
      {run.error && (
        <Notice tone="bad" title={run.state === "rejected" ? "A gate rejected this run" : "This run failed"}>
          {run.error}
          {culprit && <p>See {stepLink(culprit[0])}</p>}
        </Notice>
      )}
      {measured && (
        <Section
          title={`Metrics of ${measured[0]}`}
          actions={loadedSteps(run).has(measured[0]) && <span className="tag">of a model from the registry</span>}
        >
          <Metrics of={measured[1]} />
        </Section>
      )}
      {comparisons(run).map(([gate, comparison]) => (
        <Against key={gate} gate={gate} comparison={comparison} />
      ))}
      <Section
        title={counted(steps.length, "step")}
        actions={
          steps.length > SHORT_LIST && <SearchBox label="Find a step or state" value={search} onChange={setSearch} />
        }
      >
        <LongTable label="Steps" columns={columns} rows={rows} rowKey={([name]) => name} />
      </Section>
      <Facts
        facts={[
          ["Parameters", <Pairs values={run.params} />],
          ["Submitted", moment(run.created_at)],
          ["Scheduled for", run.scheduled_for && moment(run.scheduled_for)],
          [
            "Rerun of",
            run.retry_of && (
              <span className="row">
                <Link href={runLink(run.retry_of)}>{short(run.retry_of)}</Link>
                <Link className="tag accent" href={link("/compare", { a: run.retry_of, b: run.id })}>
                  Compare the two
                </Link>
              </span>
            ),
          ],
          ["Critical path", run.critical_path.join(" → ") || undefined],
        ]}
      />
    </div>
  );
}

function note(name: string, { error, sweep, search, progress, reason, warnings, comparison }: Step): string {
  if (sweep && search?.best) return `${sweepText(sweep)}; best ${search.metric} ${figure(search.best.score)}`;
  if (sweep?.total) return sweepText(sweep);
  const whose = isBaseline(name) ? `the baseline${comparison ? `, ${comparison.baseline}` : ""}` : "";
  return error ?? (progress ? progressText(progress) : reason) ?? warnings[0] ?? whose;
}
