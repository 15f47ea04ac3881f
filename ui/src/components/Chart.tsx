import "uplot/dist/uPlot.min.css";

import { useEffect, useRef, type ReactNode } from "react";
import uPlot from "uplot";
import { figure } from "../lib/format";
import { useTheme } from "../lib/theme";

export interface Plot {
  title: string;
  xLabel: string;
  yLabel?: string;
  x: number[];
  series: { label: string; values: (number | null)[]; style?: "dots" | "reference" | "bound" }[];
  /** Both axes run from 0 to 1. */
  unit?: boolean;
}

const HEIGHT = 220;

// A canvas cannot read the style sheet's colours.
const COLOURS = {
  light: { lines: ["#0b7f9f", "#d9730d", "#7c4dcc"], text: "#59636e", grid: "#e8ebee" },
  dark: { lines: ["#4cc2e0", "#f5a65b", "#b79af5"], text: "#9aa5b1", grid: "#252c35" },
};

/** `plot` must keep its identity between renders, or the chart is drawn anew. */
export function Chart({ plot }: { plot: Plot }): ReactNode {
  const holder = useRef<HTMLDivElement>(null);
  const theme = useTheme();
  useEffect(() => {
    const element = holder.current;
    if (!element) return;
    const { lines, text, grid } = COLOURS[theme];
    const font = "11px 'Inter Variable', sans-serif";
    const axis: uPlot.Axis = {
      stroke: text,
      font,
      labelFont: font,
      labelSize: 16,
      grid: { stroke: grid, width: 1 },
      ticks: { show: false },
    };
    const scale: uPlot.Scale = plot.unit ? { range: [0, 1.005] } : {};
    const value = (_: uPlot, amount: number | null): string => figure(amount ?? undefined);
    const series = plot.series.map(({ label, style }, index): uPlot.Series => {
      if (style === "reference") return { label, value, stroke: text, dash: [4, 4], points: { show: false } };
      if (style === "bound") return { label, value, stroke: lines[0], dash: [2, 3], points: { show: false } };
      const stroke = lines[index % lines.length];
      if (style === "dots")
        return { label, value, stroke, paths: () => null, points: { show: true, size: 4, fill: stroke } };
      return { label, value, stroke, width: 2, points: { show: plot.x.length < 25 } };
    });
    const options: uPlot.Options = {
      width: element.clientWidth,
      height: HEIGHT,
      scales: { x: { time: false, ...scale }, y: scale },
      axes: [
        { ...axis, label: plot.xLabel, size: 26 },
        { ...axis, label: plot.yLabel, size: 48 },
      ],
      series: [{ label: plot.xLabel, value }, ...series],
      cursor: { drag: { x: !plot.unit } },
    };
    const chart = new uPlot(options, [plot.x, ...plot.series.map(({ values }) => values)], element);
    const resizing = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizing.observe(element);
    return () => {
      resizing.disconnect();
      chart.destroy();
    };
  }, [plot, theme]);
  return (
    <figure className="card chart">
      <figcaption>{plot.title}</figcaption>
      <div ref={holder} role="img" aria-label={plot.title} />
    </figure>
  );
}
