import { focusManager, onlineManager } from "@tanstack/react-query";
import { api, isOutage, unwrap } from "../api/client";
import type { LogLine } from "../api/types";

const PAGE = 1000;
/** Lines further than this from the newest read are dropped, so that a log of any length takes bounded memory. */
const KEPT = 20_000;
const POLL_MS = 400;
/** A search that finds nothing new reads the whole rest of the log each time. */
const SEARCH_POLL_MS = 3000;

export interface Filter {
  step?: string;
  item?: number;
  rank?: number;
  search?: string;
}

/** A stretch of the lines that match. */
export interface Stretch {
  lines: LogLine[];
  hasEarlier: boolean;
  hasLater: boolean;
  isLoaded: boolean;
  /** Rises when the stretch is replaced rather than extended. */
  jump: number;
  error?: Error;
}

type Range = { after?: number; before?: number; tail?: boolean };

/** Reads a run's log a page at a time, in either direction. */
export class Feed {
  private stretch: Stretch = { lines: [], hasEarlier: false, hasLater: false, isLoaded: false, jump: 0 };
  private readonly listeners = new Set<() => void>();
  private reading?: AbortController;

  constructor(
    private readonly run: string,
    private readonly filter: Filter,
  ) {}

  readonly snapshot = (): Stretch => this.stretch;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };

  toEnd(): Promise<boolean> {
    return this.read({ tail: true }, (lines, hasMore) => this.replaced(lines, hasMore, false));
  }

  /** Shows the lines after the one with this id. */
  toLine(after: number): Promise<boolean> {
    return this.read({ after }, (lines, hasMore) => this.replaced(lines, after > 0, hasMore));
  }

  earlier(): void {
    const { lines, hasEarlier, hasLater } = this.stretch;
    if (this.reading || !hasEarlier) return;
    void this.read({ before: lines[0]?.id, tail: true }, (found, hasMore) => {
      const all = [...found, ...lines];
      return { lines: all.slice(0, KEPT), hasEarlier: hasMore, hasLater: hasLater || all.length > KEPT };
    });
  }

  async later(): Promise<boolean> {
    const { lines, hasEarlier } = this.stretch;
    if (this.reading) return false;
    return this.read({ after: lines.at(-1)?.id }, (found, hasMore) => {
      const all = found.length > 0 ? [...lines, ...found] : lines;
      return {
        lines: all.length > KEPT ? all.slice(-KEPT) : all,
        hasEarlier: hasEarlier || all.length > KEPT,
        hasLater: hasMore,
      };
    });
  }

  /** Keeps up with a live run, or takes one last look at an ended one. Returns the way to stop. */
  watch(isLive: boolean, isFollowing: () => boolean): () => void {
    let isStopped = false;
    void (async () => {
      while (!isStopped) {
        const isCaughtUp = onlineManager.isOnline() && focusManager.isFocused() && (await this.catchUp(isFollowing()));
        if (isCaughtUp && !isLive) return;
        await new Promise((resolve) => setTimeout(resolve, this.filter.search ? SEARCH_POLL_MS : POLL_MS));
      }
    })();
    return () => {
      isStopped = true;
    };
  }

  private async catchUp(isFollowing: boolean): Promise<boolean> {
    if (this.reading) return false;
    if (!this.stretch.isLoaded) return this.toEnd();
    if (!this.stretch.hasLater && !(await this.later())) return false;
    // Lines can come faster than they can be read, and a follower wants the newest.
    return this.stretch.hasLater && isFollowing ? this.toEnd() : true;
  }

  private replaced(lines: LogLine[], hasEarlier: boolean, hasLater: boolean): Partial<Stretch> {
    return { lines, hasEarlier, hasLater, isLoaded: true, jump: this.stretch.jump + 1 };
  }

  /** Takes the place of any read in progress. False if it should be tried again. */
  private async read(range: Range, merge: (lines: LogLine[], hasMore: boolean) => Partial<Stretch>): Promise<boolean> {
    this.reading?.abort();
    const reading = (this.reading = new AbortController());
    const params = { path: { id: this.run }, query: { ...this.filter, ...range, limit: PAGE } };
    let change: Partial<Stretch>;
    try {
      const { lines } = await unwrap(api.GET("/api/v1/runs/{id}/logs", { params, signal: reading.signal }));
      change = { ...merge(lines, isFull(lines)), error: undefined };
    } catch (error) {
      if (reading.signal.aborted || isOutage(error)) return false;
      change = { error: error as Error };
    } finally {
      if (this.reading === reading) this.reading = undefined;
    }
    this.stretch = { ...this.stretch, ...change };
    this.listeners.forEach((listener) => listener());
    return true;
  }
}

/** Whether more lines may follow a page. The server also ends one early when its lines are long. */
function isFull(lines: LogLine[]): boolean {
  return lines.length === PAGE || lines.reduce((sum, line) => sum + line.text.length, 0) > 1 << 21;
}
