import "./flame.css";

import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useMemo, useState, type KeyboardEvent, type ReactNode } from "react";
import { api, unwrap } from "../api/client";
import { isLive, type Run } from "../api/types";
import { DownloadLink, SearchBox } from "../components/Controls";
import { Empty, Loaded } from "../components/Feedback";
import { duration, percent, short } from "../lib/format";
import { link, useParam, useRank } from "../lib/links";
import { RankChoice } from "../step/Ranks";
import { follow, layOut, parseFolded, pathOf, timeIn, type Box, type Frame } from "./frames";

const ROW = 21;

export function Profile({ run, step }: { run: Run; step?: string }): ReactNode {
  const [rank] = useRank();
  const params = { path: { id: run.id }, query: { step, rank } };
  const profile = useQuery({
    queryKey: ["profile", run.id, step, rank, run.finished_at],
    queryFn: async ({ signal }) =>
      (await unwrap(api.GET("/api/v1/runs/{id}/profile", { params, parseAs: "text", signal }))) ?? "",
    select: parseFolded,
    structuralSharing: false,
    placeholderData: keepPreviousData,
    refetchInterval: isLive(run.state) && 5000,
  });
  const svg = link(`/api/v1/runs/${run.id}/profile`, { step, rank, format: "svg" });
  const ranks = step !== undefined && <RankChoice run={run} step={step} />;
  const controls = (
    <>
      {ranks}
      <DownloadLink href={svg} name={`${step ?? short(run.id)}.svg`}>
        SVG
      </DownloadLink>
    </>
  );
  return (
    <Loaded query={profile}>
      {(root) =>
        root.time > 0 ? (
          <FlameGraph root={root} controls={controls} />
        ) : (
          <Empty title="No profile">A step has one once an executor has run it. {ranks}</Empty>
        )
      }
    </Loaded>
  );
}

function FlameGraph({ root, controls }: { root: Frame; controls: ReactNode }): ReactNode {
  const [search, setSearch] = useParam("search");
  const [path, setPath] = useState<string[]>([]);
  const [pointed, setPointed] = useState<Frame>();
  const focus = follow(root, path);
  const boxes = useMemo(() => layOut(focus), [focus]);
  const matches = (frame: Frame): boolean =>
    search !== "" && frame !== root && frame.name.toLowerCase().includes(search.toLowerCase());
  const describe = (frame: Frame): string =>
    `${frame.name}: ${duration(frame.time / 1e6)}, ${percent(frame.time / root.time)}`;
  const depth = boxes.reduce((deepest, box) => Math.max(deepest, box.depth), 0);

  const onKeyDown = (event: KeyboardEvent<HTMLElement>): void => {
    if (event.key === "Escape") return setPath([]);
    const buttons = [...event.currentTarget.children] as HTMLElement[];
    const from = boxes[buttons.indexOf(event.target as HTMLElement)];
    const to = from && beside(boxes, from, event.key);
    if (!to) return;
    event.preventDefault();
    buttons[boxes.indexOf(to)]?.focus();
  };
  return (
    <div className="fill pane">
      <div className="toolbar">
        <SearchBox label="Search frames" value={search} onChange={setSearch} />
        <span className="muted">
          {search
            ? `${percent(timeIn(focus, matches) / focus.time)} of the time shown matches`
            : "Wall-clock time, summed over threads. Click a frame to zoom."}
        </span>
        <div className="row push">
          {focus !== root && <button onClick={() => setPath([])}>Reset zoom</button>}
          {controls}
        </div>
      </div>
      <div className="scroll padded">
        <div
          className="flame"
          role="group"
          aria-label="Flame graph"
          style={{ height: (depth + 1) * ROW }}
          onKeyDown={onKeyDown}
          onMouseLeave={() => setPointed(undefined)}
        >
          {boxes.map(({ frame, depth, left, width }) => (
            <button
              key={pathOf(frame).join(";")}
              className={matches(frame) ? "found" : undefined}
              aria-label={describe(frame)}
              aria-current={frame === focus || undefined}
              tabIndex={frame === focus ? 0 : -1}
              style={{
                top: depth * ROW,
                left: `${left * 100}%`,
                width: `${width * 100}%`,
                backgroundColor: colour(frame),
              }}
              onClick={() => setPath(pathOf(frame))}
              onFocus={() => setPointed(frame)}
              onMouseEnter={() => setPointed(frame)}
            >
              {width > 0.02 && (width > 0.4 ? frame.name : frame.name.split("::").slice(-2).join("::"))}
            </button>
          ))}
        </div>
      </div>
      <div className="flame-status mono">{describe(pointed ?? focus)}</div>
    </div>
  );
}

function beside(boxes: Box[], from: Box, key: string): Box | undefined {
  const row = boxes.filter((box) => box.depth === from.depth);
  if (key === "ArrowUp") return boxes.find((box) => box.frame === from.frame.parent);
  if (key === "ArrowDown") return boxes.find((box) => box.frame.parent === from.frame);
  if (key === "ArrowLeft" || key === "ArrowRight") return row[row.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
  return undefined;
}

/** Waits are grey and steps blue. Functions of one crate share a warm hue. */
function colour({ name, parent }: Frame): string {
  if (!parent || name.startsWith("[")) return "hsl(210 10% var(--flame-lightness))";
  if (!parent.parent) return "hsl(195 55% var(--flame-lightness))";
  const crate = name.replace(/^<+/, "").split("::")[0] ?? "";
  const hash = [...crate].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 0);
  return `hsl(${8 + (hash % 38)} 72% var(--flame-lightness))`;
}
