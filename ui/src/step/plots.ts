import type { Plot } from "../components/Chart";

type Values = (number | null)[];

/** What the built-in steps put in a report. A plugin's may hold anything, so every part is optional. */
export interface StepReport {
  rounds_kept?: number;
  history?: { rounds: number; train?: Record<string, Values>; valid?: Record<string, Values> };
  blend?: {
    members: { name: string; weight: number; loss: number; rounds: number }[];
    loss: number;
  };
  importances?: { feature: string; gain: number }[];
  coefficients?: { feature: string; weights: number[] }[];
  classes?: { class: string; rows: number; precision: number | null; recall: number | null; f1: number | null }[];
  /** By true class, then by predicted class. */
  confusion?: number[][];
  curves?: Record<string, Record<string, Values> | undefined>;
}

interface Curve {
  title: string;
  x: string;
  y: string;
  /** What the diagonal stands for, if it is drawn. */
  diagonal?: string;
  isScatter?: boolean;
}

/** The columns with the ends of each point's interval, and their labels. */
const BOUNDS = { low: "95% low", high: "95% high" };

const CURVES: Record<string, Curve> = {
  roc: { title: "ROC curve", x: "false_positive_rate", y: "true_positive_rate", diagonal: "chance" },
  precision_recall: { title: "Precision and recall", x: "recall", y: "precision" },
  calibration: { title: "Calibration", x: "predicted", y: "observed", diagonal: "perfect" },
  predictions: {
    title: "Predictions against labels",
    x: "label",
    y: "prediction",
    diagonal: "perfect",
    isScatter: true,
  },
};

export function plotsOf(report: StepReport): Plot[] {
  const isOfValues = report.curves?.predictions !== undefined;
  return [
    ...learningCurves(report),
    ...Object.entries(CURVES).flatMap(([name, curve]) => curvePlot(curve, report.curves?.[name], isOfValues)),
  ];
}

function learningCurves({ history, rounds_kept }: StepReport): Plot[] {
  const parts = [
    ["training", history?.train ?? {}],
    ["validation", history?.valid ?? {}],
  ] as const;
  const metrics = new Set(parts.flatMap(([, part]) => Object.keys(part)));
  const kept = rounds_kept !== undefined && rounds_kept < (history?.rounds ?? 0) ? ` (${rounds_kept} kept)` : "";
  return [...metrics].flatMap((metric) => {
    const series = parts.flatMap(([label, part]) =>
      Array.isArray(part[metric]) ? [{ label, values: part[metric] }] : [],
    );
    const x = series[0]?.values.map((_, index) => index + 1) ?? [];
    return x.length > 0 ? [{ title: `${metric} by round${kept}`, xLabel: "round", x, series }] : [];
  });
}

function curvePlot(
  { title, x, y, diagonal, isScatter }: Curve,
  columns: Record<string, Values> | undefined,
  isOfValues: boolean,
): Plot[] {
  const [across, up] = [columns?.[x], columns?.[y]];
  if (!Array.isArray(across) || !Array.isArray(up)) return [];
  const points = across
    .flatMap((at, index) => (at === null ? [] : [{ at, index, value: up[index] ?? null }]))
    .sort((a, b) => a.at - b.at);
  if (points.length === 0) return [];
  const xs = points.map(({ at }) => at);
  const [xLabel, yLabel] = [x.replaceAll("_", " "), y.replaceAll("_", " ")];
  const series: Plot["series"] = [
    { label: yLabel, values: points.map(({ value }) => value), style: isScatter ? "dots" : undefined },
  ];
  for (const [name, label] of Object.entries(BOUNDS)) {
    const ends = columns?.[name];
    if (Array.isArray(ends))
      series.push({ label, values: points.map(({ index }) => ends[index] ?? null), style: "bound" });
  }
  if (diagonal) series.push({ label: diagonal, values: xs, style: "reference" });
  return [{ title, xLabel, yLabel, x: xs, series, unit: !isOfValues }];
}
