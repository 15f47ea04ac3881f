import "./logs.css";

import { useVirtualizer } from "@tanstack/react-virtual";
import { ArrowDownToLine, ArrowUpToLine } from "lucide-react";
import {
  memo,
  useEffect,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
  useSyncExternalStore,
  type ReactNode,
} from "react";
import { isLive, type LogLine, type Run } from "../api/types";
import { IconButton, SearchBox, Toggle } from "../components/Controls";
import { Empty, Loading, Refusal } from "../components/Feedback";
import { clock, count, counted } from "../lib/format";
import { useSettled } from "../lib/hooks";
import { useParam, useRank } from "../lib/links";
import { RankChoice } from "../step/Ranks";
import { Feed } from "./feed";

const LINE_HEIGHT = 20;
/** The next page is read when the view comes this close to an end of what has been read. */
const READ_AHEAD = 300 * LINE_HEIGHT;
/** Lines shown above a search result when it is opened in place. */
const CONTEXT = 8;
// eslint-disable-next-line no-control-regex -- a terminal's colour codes are noise here
const COLOUR_CODE = /\u001b\[[\d;]*[A-Za-z]/g;

export function Logs({ run, step, item }: { run: Run; step?: string; item?: number }): ReactNode {
  const [typed, setTyped] = useParam("search");
  const [lineText, setLine] = useParam("line");
  const [rank] = useRank();
  const marked = /^\d+$/.test(lineText) ? Number(lineText) : undefined;
  const settled = useSettled(typed);
  const search = typed && settled;
  const [isFollowing, setFollowing] = useState(true);
  const following = useRef(true);
  const live = isLive(run.state);

  const feed = useMemo(
    () => new Feed(run.id, { step, item, rank, search: search || undefined }),
    [run.id, step, item, rank, search],
  );
  const { lines, hasEarlier, hasLater, isLoaded, jump, error } = useSyncExternalStore(feed.subscribe, feed.snapshot);
  const follow = (on: boolean): void => {
    following.current = on;
    setFollowing(on);
  };
  useEffect(() => {
    const isAtLine = marked !== undefined && !search;
    follow(!isAtLine);
    if (isAtLine) void feed.toLine(Math.max(marked - 1 - CONTEXT, 0));
  }, [feed, marked, search]);
  useEffect(() => feed.watch(live, () => following.current), [feed, live, run.finished_at]);

  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: lines.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => LINE_HEIGHT,
    overscan: 12,
    useFlushSync: false,
  });
  const before = useRef({ lines, jump, top: 0 });
  useLayoutEffect(() => {
    const [element, last] = [scroller.current, before.current];
    if (!element) return;
    if (following.current) element.scrollTop = element.scrollHeight;
    else if (last.jump !== jump) element.scrollTop = 0;
    else if (last.lines[0] !== lines[0]) element.scrollTop += shift(last.lines, lines) * LINE_HEIGHT;
    before.current = { lines, jump, top: element.scrollTop };
  }, [lines, jump, isFollowing]);

  const onScroll = ({
    currentTarget: { scrollTop, scrollHeight, clientHeight },
  }: {
    currentTarget: HTMLElement;
  }): void => {
    const below = scrollHeight - scrollTop - clientHeight;
    if (scrollTop < before.current.top && below > LINE_HEIGHT) follow(false);
    else if (scrollTop > before.current.top && below < 2 && !hasLater) follow(true);
    before.current.top = scrollTop;
    if (scrollTop < READ_AHEAD && hasEarlier && !following.current) feed.earlier();
    else if (below < READ_AHEAD && hasLater) void feed.later();
  };
  const toEnd = (): void => {
    follow(true);
    if (hasLater) void feed.toEnd();
  };
  const toStart = (): void => {
    follow(false);
    void feed.toLine(0);
  };
  const open = (id: number): void => {
    setLine(String(id));
    setTyped("");
  };

  const hasTasks = step !== undefined && item === undefined && Boolean(run.steps[step]?.sweep);
  const origin = (line: LogLine): string => {
    const task = run.steps[line.step]?.sweep ? `#${line.item}` : "";
    return step === undefined ? `${line.step} ${task}` : hasTasks ? task : "";
  };
  return (
    <div className="fill">
      <div className="toolbar">
        <SearchBox label="Search the log" value={typed} onChange={setTyped} />
        {step !== undefined && <RankChoice run={run} step={step} item={item} />}
        <span className="muted">
          {isLoaded &&
            lines.length > 0 &&
            (hasEarlier || hasLater
              ? `Lines ${count(lines[0]?.id ?? 0)} to ${count(lines.at(-1)?.id ?? 0)}; scroll for more`
              : counted(lines.length, search ? "matching line" : "line"))}
        </span>
        <div className="row push">
          {live && <Toggle label="Follow" checked={isFollowing} onChange={(on) => (on ? toEnd() : follow(false))} />}
          <IconButton label="Go to the start" onClick={toStart}>
            <ArrowUpToLine />
          </IconButton>
          <IconButton label="Go to the end" onClick={toEnd}>
            <ArrowDownToLine />
          </IconButton>
        </div>
      </div>
      <Refusal error={error} />
      <div className="log" ref={scroller} onScroll={onScroll} tabIndex={0} role="log" aria-live="off" aria-label="Log">
        {!isLoaded && !error && <Loading />}
        {isLoaded && lines.length === 0 && (
          <Empty title={search ? "No line matches" : live ? "Nothing has been logged yet" : "Nothing was logged"} />
        )}
        <div className="log-lines" style={{ height: list.getTotalSize() }}>
          {list.getVirtualItems().map(({ index, start }) => {
            const line = lines[index];
            return (
              line && (
                <div
                  key={line.id}
                  className={`log-line ${line.level}${line.id === marked ? " marked" : ""}`}
                  style={{ top: start }}
                >
                  <button
                    className="bare"
                    title="Link to this line, among its neighbours"
                    tabIndex={search ? 0 : -1}
                    onClick={() => open(line.id)}
                  >
                    {line.id}
                  </button>
                  <Words line={line} origin={origin(line)} search={search} />
                </div>
              )
            );
          })}
        </div>
      </div>
    </div>
  );
}

/** How many lines were added above, or if negative dropped there. */
function shift(before: LogLine[], after: LogLine[]): number {
  const position = (lines: LogLine[], others: LogLine[]): number =>
    Math.max(
      lines.findIndex((line) => line.id === others[0]?.id),
      0,
    );
  return position(after, before) - position(before, after);
}

const Words = memo(function Words({
  line,
  origin,
  search,
}: {
  line: LogLine;
  origin: string;
  search: string;
}): ReactNode {
  const text = line.text.replace(COLOUR_CODE, "");
  const parts = search ? text.split(new RegExp(`(${search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i")) : [text];
  return (
    <>
      <time dateTime={line.at}>{clock(line.at)}</time>
      {origin && <span className="origin">{origin}</span>}
      {line.rank != null && <span className="rank">rank {line.rank}</span>}
      {line.attempt > 1 && <span className="muted">attempt {line.attempt}</span>}
      {(line.level === "warn" || line.level === "error") && <strong>{line.level}</strong>}
      <span>{parts.map((part, index) => (index % 2 ? <mark key={index}>{part}</mark> : part))}</span>
    </>
  );
});
