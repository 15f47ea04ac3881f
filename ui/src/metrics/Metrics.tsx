import type { ReactNode } from "react";
import type { Comparison, MadeFeatures, Measurement, TaskStatus } from "../api/types";
import { Notice } from "../components/Feedback";
import { Section } from "../components/Page";
import { Table, type Column } from "../components/Table";
import { Pairs } from "../components/Values";
import { change, count, counted, figure, keysOf } from "../lib/format";
import { basisOf } from "./basis";
import { Folds } from "./Folds";
import { Interval } from "./Interval";
import { Slices } from "./Slices";

type Taken = Pick<TaskStatus, "metrics" | "measured"> & { on_training_rows?: boolean };

/** Metrics, with what they were measured on and any reason not to rely on them. */
export function Metrics({ of }: { of: Taken }): ReactNode {
  const entries = Object.entries(of.metrics);
  if (entries.length === 0) return null;
  const doubt = doubtAbout(of);
  const intervals = of.measured?.intervals ?? {};
  return (
    <div className="section">
      {doubt && <Notice tone="warn">{doubt}, so they pass no gate.</Notice>}
      <dl className="tiles">
        {entries.map(([name, value]) => (
          <div key={name}>
            <dt title={name}>{name}</dt>
            <dd title={String(value)}>{figure(value)}</dd>
            {intervals[name] && (
              <dd>
                <Interval ends={intervals[name]} />
              </dd>
            )}
          </div>
        ))}
      </dl>
      {of.measured && <Pairs values={basisOf(of.measured)} />}
      {Boolean(of.measured?.left_out) && (
        <p className="muted">The rows left out are those that the model learnt from or was chosen on.</p>
      )}
      {of.measured && <Remarks measured={of.measured} />}
      {of.measured?.slices && <Slices slices={of.measured.slices} />}
      {of.measured && <Folds means={of.metrics} measured={of.measured} />}
      {of.measured?.functions?.map((made) => (
        <Made key={made.step} made={made} />
      ))}
    </div>
  );
}

/** How the intervals and the threshold came about. */
function Remarks({ measured: { intervals, clusters, threshold_chosen } }: { measured: Measurement }): ReactNode {
  if (!intervals && !threshold_chosen) return null;
  return (
    <p className="muted">
      {intervals && "Below each metric is its 95% interval. "}
      {clusters != null && `Rows with one id or group count together, as ${counted(clusters, "cluster")}. `}
      {threshold_chosen && `The threshold was chosen ${threshold_chosen}.`}
    </p>
  );
}

const COLUMNS_NAMED = 8;

/** Features that the model cannot make by itself. */
function Made({ made }: { made: MadeFeatures }): ReactNode {
  const named = made.columns.slice(0, COLUMNS_NAMED);
  const others = made.count - named.length;
  return (
    <Notice tone={made.uses_label ? "warn" : "info"}>
      <code>{made.function}</code> made {named.join(", ")}
      {others > 0 && ` and ${count(others)} more`}, so new rows must go through it first.
      {made.uses_label ? " It may use held-out labels." : made.saw_label && " It was given the label."}
    </Notice>
  );
}

function doubtAbout({ measured, on_training_rows }: Taken): string | undefined {
  if (measured?.before_refit) return "These metrics are from before the model was refitted on all rows";
  if (measured?.unchecked) return "The model has no record of its rows, and may have seen those behind these metrics";
  if (measured?.chose) return "These metrics come from rows that chose the model";
  if (on_training_rows || measured?.part === "train") return "These metrics were taken on training rows";
  return undefined;
}

/** What the paired test says of each difference. */
function testColumns(differences: NonNullable<Comparison["differences"]>): Column<string>[] {
  const signed = (end: number): string => change(0, end) || "0";
  return [
    { title: "95% interval", numeric: true, cell: (name) => differences[name]?.interval?.map(signed).join(" to ") },
    {
      title: "Verdict",
      cell: (name) => {
        const verdict = differences[name]?.verdict;
        return verdict && <span data-verdict={verdict}>{verdict.replace("_", " ")}</span>;
      },
    },
  ];
}

/** A run's model beside a gate's baseline. */
export function Against({ comparison, gate }: { comparison: Comparison; gate?: string }): ReactNode {
  const { baseline, rows, left_out, own, theirs, differences, unchecked, obstacle } = comparison;
  const title = `Against the baseline, ${baseline}${gate ? `, at ${gate}` : ""}`;
  const columns: Column<string>[] = [
    { title: "Metric", cell: (name) => name },
    { title: "This run", numeric: true, cell: (name) => <strong>{figure(own[name])}</strong> },
    { id: "baseline", title: baseline, numeric: true, cell: (name) => figure(theirs[name]) },
    { title: "Difference", numeric: true, cell: (name) => change(theirs[name] ?? null, own[name] ?? null) || "none" },
    ...(differences ? testColumns(differences) : []),
  ];
  return (
    <Section title={title}>
      {obstacle ? (
        <Notice tone="warn">The two could not be compared: {obstacle}</Notice>
      ) : (
        <>
          <Table label={title} columns={columns} rows={keysOf([own, theirs])} rowKey={(name) => name} />
          <p className="muted">
            {unchecked
              ? `Both on the same ${counted(rows, "row")}. The baseline has no record of its rows, and may have seen them`
              : `Both on the ${counted(rows, "row")} that neither has seen`}
            {left_out > 0 && `; ${count(left_out)} left out`}.
          </p>
        </>
      )}
    </Section>
  );
}
