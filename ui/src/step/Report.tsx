import { useMemo, useState, type ReactNode } from "react";
import { useDocument } from "../api/files";
import { Boundary } from "../components/Boundary";
import { Chart } from "../components/Chart";
import { Loaded } from "../components/Feedback";
import { Section } from "../components/Page";
import { LongTable, type Column } from "../components/Table";
import { count, figure, percent } from "../lib/format";
import { Blend } from "./Blend";
import { plotsOf, type StepReport } from "./plots";

const TOP_FEATURES = 12;
/** A larger matrix cannot be read; the table of classes still can. */
const MAX_MATRIX_CLASSES = 30;

type ClassRow = NonNullable<StepReport["classes"]>[number];

const CLASS_COLUMNS: Column<ClassRow>[] = [
  { title: "Class", cell: (row) => row.class },
  ...(["rows", "precision", "recall", "f1"] as const).map((name): Column<ClassRow> => ({
    title: name,
    width: 110,
    numeric: true,
    cell: (row) => figure(row[name]),
  })),
];

export function Report({ digest }: { digest: string }): ReactNode {
  return (
    <Loaded query={useDocument(digest)}>
      {(report) => (
        <Boundary place={digest}>
          <Figures report={(report ?? {}) as StepReport} />
        </Boundary>
      )}
    </Loaded>
  );
}

function Figures({ report }: { report: StepReport }): ReactNode {
  const plots = useMemo(() => plotsOf(report), [report]);
  const { blend, classes, confusion, importances, coefficients } = report;
  const totalGain = importances?.reduce((sum, { gain }) => sum + gain, 0) || 1;
  const largest = (weights: number[]): number => weights.reduce((a, b) => (Math.abs(b) > Math.abs(a) ? b : a), 0);
  return (
    <>
      {blend && <Blend blend={blend} />}
      <div className="columns figures">
        {plots.map((plot) => (
          <Chart key={plot.title} plot={plot} />
        ))}
        {classes && confusion && classes.length <= MAX_MATRIX_CLASSES && (
          <Confusion names={classes.map((row) => row.class)} matrix={confusion} />
        )}
        {importances && (
          <Ranked
            title="Feature importances (share of gain)"
            show={percent}
            values={importances.map(({ feature, gain }) => [feature, gain / totalGain])}
          />
        )}
        {coefficients && (
          <Ranked
            title="Largest weights"
            show={figure}
            values={coefficients.map(({ feature, weights }) => [feature, largest(weights)])}
          />
        )}
      </div>
      {classes && (
        <Section title="By class">
          <LongTable label="By class" columns={CLASS_COLUMNS} rows={classes} />
        </Section>
      )}
    </>
  );
}

function Confusion({ names, matrix }: { names: string[]; matrix: number[][] }): ReactNode {
  return (
    <figure className="card chart">
      <figcaption>Confusion matrix</figcaption>
      <div className="confusion" tabIndex={0}>
        <table aria-label="Confusion matrix">
          <thead>
            <tr>
              <td />
              <th colSpan={names.length} scope="colgroup">
                predicted
              </th>
            </tr>
            <tr>
              <th scope="col">actual</th>
              {names.map((name) => (
                <th key={name} scope="col">
                  {name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {matrix.map((row, actual) => {
              const total = row.reduce((sum, rows) => sum + rows, 0) || 1;
              return (
                <tr key={actual}>
                  <th scope="row">{names[actual]}</th>
                  {row.map((rows, predicted) => (
                    <td
                      key={predicted}
                      style={{
                        background: `color-mix(in srgb, var(--accent) ${3 + (rows / total) * 35}%, var(--surface))`,
                      }}
                    >
                      <strong>{figure(rows)}</strong>
                      {percent(rows / total)}
                    </td>
                  ))}
                </tr>
              );
            })}
          </tbody>
        </table>
      </div>
    </figure>
  );
}

function Ranked({
  title,
  values,
  show,
}: {
  title: string;
  values: [string, number][];
  show: (value: number) => string;
}): ReactNode {
  const [isWhole, setWhole] = useState(false);
  const most = values.reduce((largest, [, value]) => Math.max(largest, Math.abs(value)), 0) || 1;
  return (
    <figure className="card chart">
      <figcaption>{title}</figcaption>
      <ol className="ranked">
        {values.slice(0, isWhole ? undefined : TOP_FEATURES).map(([name, value], index) => (
          <li key={index}>
            <span className="clip" title={name}>
              {name}
            </span>
            <span
              className={value < 0 ? "share negative" : "share"}
              style={{ width: `${(Math.abs(value) / most) * 100}%` }}
            />
            <span className="muted">{show(value)}</span>
          </li>
        ))}
      </ol>
      {values.length > TOP_FEATURES && (
        <button className="bare more" onClick={() => setWhole(!isWhole)}>
          {isWhole ? "Show fewer" : `Show all ${count(values.length)}`}
        </button>
      )}
    </figure>
  );
}
