import type { ReactNode } from "react";
import { Link } from "wouter";
import { usePreview } from "../api/files";
import { useRun } from "../api/runs";
import type { Options, Run, Step } from "../api/types";
import { Empty, Loaded } from "../components/Feedback";
import { Page, Section } from "../components/Page";
import { State } from "../components/State";
import { Table, type Column } from "../components/Table";
import { Digest, When } from "../components/Values";
import { change, counted, duration, figure, keysOf, NOTHING, plain, short } from "../lib/format";
import { link, runLink, useParam } from "../lib/links";
import { basisOf } from "../metrics/basis";
import { measuringSteps } from "../metrics/whose";

interface Line {
  name: string;
  sides: ReactNode[];
  /** Empty where the two agree. */
  difference: string;
}

export function ComparePage(): ReactNode {
  const [[a], [b]] = [useParam("a"), useParam("b")];
  const [first, second] = [useRun(a), useRun(b)];
  return (
    <Page
      title="Compare"
      parent={{ label: "Runs", href: "/runs" }}
      actions={
        a &&
        b && (
          <Link className="button" href={link("/compare", { a: b, b: a })}>
            Swap sides
          </Link>
        )
      }
    >
      {a && b ? (
        <Loaded query={first}>
          {(left) => <Loaded query={second}>{(right) => <Comparison runs={[left, right]} />}</Loaded>}
        </Loaded>
      ) : (
        <Empty title="Nothing to compare">
          Tick two runs in <Link href="/runs">the list</Link>.
        </Empty>
      )}
    </Page>
  );
}

function Comparison({ runs }: { runs: [Run, Run] }): ReactNode {
  const lines = <T,>(
    pick: (run: Run) => Record<string, T>,
    show: (value: T) => ReactNode,
    differ: (a: T, b: T) => string,
  ): Line[] => {
    const sides = runs.map(pick);
    return keysOf(sides).map((name) => {
      const [a, b] = sides.map((side) => (Object.hasOwn(side, name) ? side[name] : undefined));
      const difference = a === undefined || b === undefined ? "only in one" : differ(a, b);
      return { name, difference, sides: [a, b].map((value) => (value === undefined ? NOTHING : show(value))) };
    });
  };
  const sections: [string, Line[]][] = [
    [
      "Parameters",
      lines(
        (run): Options => run.params,
        (value) => <code>{plain(value)}</code>,
        (a, b) => (plain(a) === plain(b) ? "" : "changed"),
      ),
    ],
    [
      "Data",
      lines(
        dataOf,
        (digest) => <TableSize digest={digest} />,
        (a, b) => (a === b ? "" : "other data"),
      ),
    ],
    [
      "Metrics",
      [
        ...lines((run) => byStep(run, ({ metrics }) => metrics), figure, change),
        ...lines(
          (run) => byStep(run, ({ measured }) => basisOf(measured)),
          plain,
          (a, b) => (a === b ? "" : "changed"),
        ),
      ],
    ],
    [
      "Steps",
      lines(
        (run) => run.steps,
        stepSummary,
        (a, b) => (a.state !== b.state ? "other state" : a.digest === b.digest ? "" : "other output"),
      ),
    ],
  ];
  const columns: Column<Line>[] = [
    { title: "Name", width: 280, cell: (line) => line.name },
    ...runs.map((run, side): Column<Line> => ({
      id: `side ${side}`,
      title: `${run.pipeline} ${short(run.id)}`,
      width: 380,
      cell: (line) => line.sides[side],
    })),
    {
      title: "Difference",
      width: 160,
      numeric: true,
      cell: (line) => line.difference || <span className="muted">same</span>,
    },
  ];
  return (
    <>
      <div className="columns">
        {runs.map((run, side) => (
          <div key={side} className="card padded row">
            <Link href={runLink(run.id)}>
              <strong>{run.pipeline}</strong> <code>{short(run.id)}</code>
            </Link>
            <State state={run.state} />
            <span className="muted push">
              <When instant={run.created_at} /> · {duration(run.seconds)}
            </span>
          </div>
        ))}
      </div>
      {sections.map(([title, rows]) => (
        <Section key={title} title={title}>
          {rows.length > 0 ? (
            <Table label={title} columns={columns} rows={rows} isMarked={(line) => line.difference !== ""} />
          ) : (
            <p className="muted">Neither run has any.</p>
          )}
        </Section>
      ))}
    </>
  );
}

/** The tables that enter a run, by step. */
function dataOf(run: Run): Record<string, string> {
  const enters = (step: Step): boolean =>
    step.artifact === "table" && (step.uses === "read" || step.needs.length === 0);
  return Object.fromEntries(
    Object.entries(run.steps).flatMap(([name, step]) => (enters(step) && step.digest ? [[name, step.digest]] : [])),
  );
}

/** What `pick` gives of each step that took metrics. */
function byStep<T>(run: Run, pick: (step: Step) => Record<string, T>): Record<string, T> {
  return Object.fromEntries(
    measuringSteps(run).flatMap(([name, step]) =>
      Object.entries(pick(step)).map(([key, value]) => [`${name} · ${key}`, value]),
    ),
  );
}

function stepSummary(step: Step): ReactNode {
  return (
    <span className="row">
      <State state={step.state} cached={step.cached} />
      {!step.cached && step.started_at && <span className="muted">{duration(step.seconds)}</span>}
    </span>
  );
}

function TableSize({ digest }: { digest: string }): ReactNode {
  const { data } = usePreview(digest);
  return (
    <>
      <Digest digest={digest} />{" "}
      {data && (
        <span className="muted">
          {counted(data.rows, "row")}, {counted(data.columns.length, "column")}
        </span>
      )}
    </>
  );
}
