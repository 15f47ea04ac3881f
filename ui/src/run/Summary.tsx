import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { measuringSteps, type Run, type Step } from "../api/types";
import { SearchBox } from "../components/Controls";
import { Notice } from "../components/Feedback";
import { Section } from "../components/Page";
import { progressText, State, sweepText } from "../components/State";
import { LongTable, type Column } from "../components/Table";
import { Facts, MetricTiles, Pairs } from "../components/Values";
import { counted, duration, moment, short } from "../lib/format";
import { link, runLink } from "../lib/links";

/** With more steps than this, the list can be searched. */
const SHORT_LIST = 11;

export function Summary({ run }: { run: Run }): ReactNode {
  const [search, setSearch] = useState("");
  const steps = Object.entries(run.steps);
  const stepLink = (name: string): ReactNode => <Link href={runLink(run.id, { step: name })}>{name}</Link>;
  const culprit = steps.find(([, step]) => step.error && step.state === run.state);
  const measured = measuringSteps(run).at(-1);
  const columns: Column<[string, Step]>[] = [
    { title: "Step", width: 170, cell: ([name]) => stepLink(name) },
    { title: "State", width: 125, cell: ([, step]) => <State state={step.state} cached={step.cached} /> },
    { title: "Uses", width: 140, cell: ([, step]) => step.uses },
    {
      title: "Note",
      cell: ([, step]) => (
        <span className="muted" title={note(step)}>
          {note(step)}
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
          actions={measured[1].on_training_rows && <span className="tag">on training rows</span>}
        >
          <MetricTiles metrics={measured[1].metrics} />
        </Section>
      )}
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

function note({ error, sweep, progress, reason, warnings }: Step): string {
  if (sweep?.total) return sweepText(sweep);
  return error ?? (progress ? progressText(progress) : reason) ?? warnings[0] ?? "";
}
