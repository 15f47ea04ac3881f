import { Graph, layout } from "@dagrejs/dagre";

export const NODE_WIDTH = 216;
export const NODE_HEIGHT = 50;
const GAP = 24;

/** dagre's time grows with the edges, counted once for each row that they cross. */
const DAGRE_BUDGET = 400;

export interface Point {
  x: number;
  y: number;
}

export type Shape = [name: string, needs: string[]][];

export interface Layout {
  /** The top left corner of each step. */
  points: Map<string, Point>;
  /** Where an edge crosses the rows between its ends, clear of their steps. */
  detour: (from: string, to: string) => Point[];
}

/** Work flows downward. */
export function place(shape: Shape): Layout {
  const depths = depthsOf(shape);
  const depth = (name: string): number => depths.get(name) ?? 0;
  const crossed = shape.flatMap(([name, needs]) => needs.map((need) => depth(name) - depth(need)));
  const cost = crossed.reduce((sum, rows) => sum + rows, shape.length);
  return cost <= DAGRE_BUDGET ? withDagre(shape) : { points: inRows(shape, depth), detour: () => [] };
}

function depthsOf(shape: Shape): Map<string, number> {
  const waiting = new Map(shape.map(([name, needs]) => [name, needs.length]));
  const followers = Map.groupBy(
    shape.flatMap(([name, needs]) => needs.map((need) => ({ name, need }))),
    ({ need }) => need,
  );
  const depths = new Map(shape.filter(([, needs]) => needs.length === 0).map(([name]) => [name, 0]));
  // The loop also visits what is added while it runs, so the need that frees a step is its deepest.
  for (const [need, depth] of depths) {
    for (const { name } of followers.get(need) ?? []) {
      const left = (waiting.get(name) ?? 1) - 1;
      waiting.set(name, left);
      if (left === 0) depths.set(name, depth + 1);
    }
  }
  return depths;
}

function withDagre(shape: Shape): Layout {
  // dagre keeps nodes in plain objects, where a step called `constructor` would not be safe.
  const id = (name: string): string => `step ${name}`;
  const graph = new Graph().setGraph({ nodesep: GAP, ranksep: GAP });
  for (const [name] of shape) graph.setNode(id(name), { width: NODE_WIDTH, height: NODE_HEIGHT });
  for (const [name, needs] of shape) needs.forEach((need) => graph.setEdge(id(need), id(name), {}));
  layout(graph);
  const corner = ({ x, y }: Point): Point => ({ x: x - NODE_WIDTH / 2, y: y - NODE_HEIGHT / 2 });
  return {
    points: new Map(shape.map(([name]) => [name, corner(graph.node(id(name)) as Point)])),
    // Between its ends, dagre gives an edge one point in each gap and one in each row.
    detour: (from, to) =>
      (graph.edge(id(from), id(to)) as { points: Point[] }).points.slice(1, -1).filter((_, index) => index % 2),
  };
}

/** An SVG path from the bottom of one step to the top of another, straight down through each row of its detour. */
export function edgePath(from: Point, detour: Point[], to: Point): string {
  const curve = (a: Point, b: Point): string => `C${a.x},${(a.y + b.y) / 2} ${b.x},${(a.y + b.y) / 2} ${b.x},${b.y}`;
  let [path, at] = [`M${from.x},${from.y}`, from];
  for (const { x, y } of detour) {
    path += `${curve(at, { x, y: y - NODE_HEIGHT / 2 })}v${NODE_HEIGHT}`;
    at = { x, y: y + NODE_HEIGHT / 2 };
  }
  return path + curve(at, to);
}

/** One pass, for large graphs: a row for each depth, with each step sorted beneath those it needs. */
function inRows(shape: Shape, depth: (name: string) => number): Map<string, Point> {
  const points = new Map<string, Point>();
  const rows = [...Map.groupBy(shape, ([name]) => depth(name))].sort(([a], [b]) => a - b);
  for (const [row, steps] of rows) {
    const pull = (needs: string[]): number =>
      needs.reduce((sum, need) => sum + (points.get(need)?.x ?? 0), 0) / (needs.length || 1);
    const sorted = steps.map(([name, needs]) => ({ name, x: pull(needs) })).sort((a, b) => a.x - b.x);
    sorted.forEach(({ name }, index) => {
      points.set(name, { x: (index - sorted.length / 2) * (NODE_WIDTH + GAP), y: row * (NODE_HEIGHT + 2 * GAP) });
    });
  }
  return points;
}

/** The closest step in a direction, preferring one straight ahead. */
export function neighbour(points: Map<string, Point>, from: Point, direction: Point): string | undefined {
  let best: { name?: string; distance: number } = { distance: Infinity };
  for (const [name, { x, y }] of points) {
    const ahead = (x - from.x) * direction.x + (y - from.y) * direction.y;
    const aside = Math.abs((x - from.x) * direction.y + (y - from.y) * direction.x);
    const distance = ahead + aside * (direction.x ? 8 : 0.25);
    if (ahead > 0 && distance < best.distance) best = { name, distance };
  }
  return best.name;
}
