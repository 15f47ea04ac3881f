export interface Frame {
  name: string;
  /** In microseconds, with all that it called. */
  time: number;
  parent?: Frame;
  children: Map<string, Frame>;
}

export interface Box {
  frame: Frame;
  depth: number;
  /** Shares of the graph's width. */
  left: number;
  width: number;
}

/** Narrower frames appear on zooming in. */
const NARROWEST = 0.002;

/** Reads folded stacks: frames joined by `;`, a space, and microseconds. */
export function parseFolded(text: string): Frame {
  const root: Frame = { name: "all", time: 0, children: new Map() };
  for (const line of text.split("\n")) {
    const cut = line.lastIndexOf(" ");
    const time = Number(line.slice(cut + 1));
    if (cut < 1 || !(time > 0)) continue;
    let parent = root;
    root.time += time;
    for (const name of line.slice(0, cut).split(";")) {
      const frame: Frame = parent.children.get(name) ?? { name, time: 0, parent, children: new Map() };
      parent.children.set(name, frame);
      frame.time += time;
      parent = frame;
    }
  }
  return root;
}

/** The names that lead from the root to a frame. */
export function pathOf(frame: Frame): string[] {
  return frame.parent ? [...pathOf(frame.parent), frame.name] : [];
}

export function follow(root: Frame, path: string[]): Frame {
  return path.reduce((frame, name) => frame.children.get(name) ?? frame, root);
}

/** `focus` and its callers at full width, and beneath it what it called, longest first. */
export function layOut(focus: Frame): Box[] {
  const callers: Frame[] = [];
  for (let frame = focus.parent; frame; frame = frame.parent) callers.unshift(frame);
  const boxes = callers.map((frame, depth): Box => ({ frame, depth, left: 0, width: 1 }));
  const add = (frame: Frame, depth: number, left: number): void => {
    const width = frame.time / focus.time;
    if (width < NARROWEST) return;
    boxes.push({ frame, depth, left, width });
    let at = left;
    for (const child of [...frame.children.values()].sort((a, b) => b.time - a.time)) {
      add(child, depth + 1, at);
      at += child.time / focus.time;
    }
  };
  add(focus, callers.length, 0);
  return boxes;
}

/** The time in frames that match, counting none twice. */
export function timeIn(frame: Frame, matches: (frame: Frame) => boolean): number {
  return matches(frame)
    ? frame.time
    : [...frame.children.values()].reduce((sum, child) => sum + timeIn(child, matches), 0);
}
