import "@xyflow/react/dist/base.css";
import "./graph.css";

import {
  Background,
  Handle,
  Panel,
  Position,
  ReactFlow,
  ReactFlowProvider,
  useReactFlow,
  type Edge,
  type EdgeProps,
  type Node,
  type NodeProps,
} from "@xyflow/react";
import { Layers, Minus, Plus, Scan, Zap } from "lucide-react";
import { memo, useEffect, useMemo, useRef, type KeyboardEvent, type ReactNode } from "react";
import { Link } from "wouter";
import type { Step } from "../api/types";
import { IconButton } from "../components/Controls";
import { Advance, progressText, StateIcon, sweepText } from "../components/State";
import { holdup } from "../step/gang";
import { duration } from "../lib/format";
import { edgePath, neighbour, NODE_HEIGHT, NODE_WIDTH, place, type Point, type Shape } from "./layout";

/** A step of a run, or of a pipeline that has not run. */
export type GraphStep = Pick<Step, "uses" | "needs"> & Partial<Step>;

interface GraphProps {
  steps: Record<string, GraphStep>;
  selected?: string;
  /** Where a step leads. Without it, steps are not links. */
  hrefOf?: (name: string) => string;
  controls?: ReactNode;
}

type NeedEdge = Edge<{ detour: Point[] }, "need">;
type StepNode = Node<{ step: GraphStep; href?: string; isCurrent: boolean }, "step">;

const DIRECTIONS: Record<string, Point> = {
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
};
const HANDLES = [
  { type: "target" as const, position: Position.Top, x: NODE_WIDTH / 2, y: 0 },
  { type: "source" as const, position: Position.Bottom, x: NODE_WIDTH / 2, y: NODE_HEIGHT },
];
const MARGIN = 20;
/** A graph that would have to shrink further to fit is opened at its top instead. */
const READABLE_ZOOM = 0.65;
/** Up to this many steps, those out of sight are rendered too, so that Tab and the browser's search reach them. */
const FEW_STEPS = 60;

export function Graph(props: GraphProps): ReactNode {
  return (
    <ReactFlowProvider>
      <Canvas {...props} />
    </ReactFlowProvider>
  );
}

function Canvas({ steps, selected, hrefOf, controls }: GraphProps): ReactNode {
  const flow = useReactFlow();
  const holder = useRef<HTMLDivElement>(null);
  // As text, so that a change of state does not lay the graph out again.
  const shapeText = useMemo(
    () => JSON.stringify(Object.entries(steps).map(([name, { needs }]) => [name, needs])),
    [steps],
  );
  const { points, edges } = useMemo(() => arrange(JSON.parse(shapeText) as Shape), [shapeText]);
  const nodes = useMemo(
    () =>
      Object.entries(steps).map(([id, step]): StepNode => ({
        id,
        type: "step",
        position: points.get(id) ?? { x: 0, y: 0 },
        width: NODE_WIDTH,
        height: NODE_HEIGHT,
        handles: HANDLES,
        data: { step, href: hrefOf?.(id), isCurrent: id === selected },
      })),
    [steps, points, selected, hrefOf],
  );

  const isBroad = useMemo(
    () => [...Map.groupBy(points.values(), ({ y }) => y).values()].some((row) => row.length > 2),
    [points],
  );

  const reveal = (name: string | undefined): void => {
    const point = points.get(name ?? "");
    if (!point || !holder.current) return;
    const { x, y, zoom } = flow.getViewport();
    const { clientWidth, clientHeight } = holder.current;
    const [left, top] = [x + point.x * zoom, y + point.y * zoom];
    if (left >= 0 && top >= 0 && left + NODE_WIDTH * zoom <= clientWidth && top + NODE_HEIGHT * zoom <= clientHeight)
      return;
    void flow.setCenter(point.x + NODE_WIDTH / 2, point.y + NODE_HEIGHT / 2, { zoom });
  };
  const fit = (leastZoom: number): void => {
    if (holder.current) void flow.setViewport(framing([...points.values()], holder.current, leastZoom));
  };
  const open = (): void => {
    fit(READABLE_ZOOM);
    reveal(selected);
  };
  const latest = useRef({ open, reveal });
  useEffect(() => {
    latest.current = { open, reveal };
  });
  useEffect(() => latest.current.reveal(selected), [selected]);
  useEffect(() => {
    const resizing = new ResizeObserver(() => latest.current.open());
    if (holder.current) resizing.observe(holder.current);
    return () => resizing.disconnect();
  }, [points]);

  const onKeyDown = (event: KeyboardEvent): void => {
    const from = points.get((event.target as HTMLElement).dataset.step ?? "");
    const direction = DIRECTIONS[event.key];
    const next = from && direction && neighbour(points, from, direction);
    if (!next) return;
    event.preventDefault();
    reveal(next);
    const focus = (): void =>
      holder.current?.querySelector<HTMLElement>(`[data-step="${CSS.escape(next)}"]`)?.focus({ preventScroll: true });
    focus();
    // It may have been out of sight, and so not rendered yet.
    requestAnimationFrame(focus);
  };

  return (
    <div
      className={isBroad ? "graph broad" : "graph"}
      ref={holder}
      role="group"
      aria-label="Graph of steps"
      onKeyDown={onKeyDown}
      onFocus={({ target }) => target.matches(":focus-visible") && reveal(target.dataset.step)}
    >
      <ReactFlow
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        onInit={open}
        onlyRenderVisibleElements={nodes.length > FEW_STEPS}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
        disableKeyboardA11y
        panOnScroll
        zoomOnDoubleClick={false}
        minZoom={0.05}
        maxZoom={1.5}
        proOptions={{ hideAttribution: true }}
      >
        <Background gap={18} />
        <Panel position="bottom-left" className="card graph-controls">
          {controls}
          <IconButton label="Zoom in" onClick={() => void flow.zoomIn()}>
            <Plus />
          </IconButton>
          <IconButton label="Zoom out" onClick={() => void flow.zoomOut()}>
            <Minus />
          </IconButton>
          <IconButton label="Fit the graph" onClick={() => fit(0.05)}>
            <Scan />
          </IconButton>
        </Panel>
      </ReactFlow>
    </div>
  );
}

function arrange(shape: Shape): { points: Map<string, Point>; edges: NeedEdge[] } {
  const { points, detour } = place(shape);
  const edges = shape.flatMap(([target, needs]) =>
    needs.map((source): NeedEdge => ({
      id: `${source} ${target}`,
      type: "need",
      source,
      target,
      data: { detour: detour(source, target) },
    })),
  );
  return { points, edges };
}

function framing(points: Point[], frame: HTMLElement, leastZoom: number): Point & { zoom: number } {
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  const [width, height] = [Math.max(...xs) + NODE_WIDTH - left, Math.max(...ys) + NODE_HEIGHT - top];
  const fitting = Math.min((frame.clientWidth - 2 * MARGIN) / width, (frame.clientHeight - 2 * MARGIN) / height, 1);
  const zoom = Math.max(fitting, leastZoom);
  return {
    zoom,
    x: (frame.clientWidth - width * zoom) / 2 - left * zoom,
    y: Math.max((frame.clientHeight - height * zoom) / 2, MARGIN) - top * zoom,
  };
}

/** The second line of a step: what most needs saying. */
function detail({ uses, sweep, progress, reason, error, ranks = [], attempts = 0 }: GraphStep): string {
  if (sweep?.total) return sweepText(sweep);
  const slow = holdup(ranks);
  if (slow !== undefined) return `waiting for rank ${slow}`;
  return (
    error ?? (progress ? progressText(progress) : reason) ?? (attempts > 1 ? `${uses} · ${attempts} attempts` : uses)
  );
}

const StepBox = memo(function StepBox({ name, step, href, isCurrent }: StepNode["data"] & { name: string }): ReactNode {
  const content = (
    <>
      <span className="node-line">
        {step.state && <StateIcon state={step.state} />}
        <strong>{name}</strong>
        <span className="unseen">{step.state}</span>
        {step.sweep && <Layers className="muted" />}
        <span className="push muted">
          {step.cached ? (
            <>
              <Zap /> cached
            </>
          ) : (
            step.started_at && duration(step.seconds ?? 0)
          )}
        </span>
      </span>
      <span className="node-detail">{detail(step)}</span>
      <Advance sweep={step.sweep} progress={step.progress} />
    </>
  );
  const shared = { className: "node", title: `${name}: ${detail(step)}`, "data-step": name, "data-state": step.state };
  return (
    <>
      <Handle type="target" position={Position.Top} isConnectable={false} />
      {href ? (
        <Link href={href} aria-current={isCurrent || undefined} draggable={false} {...shared}>
          {content}
        </Link>
      ) : (
        <div {...shared}>{content}</div>
      )}
      <Handle type="source" position={Position.Bottom} isConnectable={false} />
    </>
  );
});

function Need({ sourceX, sourceY, targetX, targetY, data }: EdgeProps<NeedEdge>): ReactNode {
  return (
    <path
      className="react-flow__edge-path"
      d={edgePath({ x: sourceX, y: sourceY }, data?.detour ?? [], { x: targetX, y: targetY })}
    />
  );
}

const EDGE_TYPES = { need: Need };
const NODE_TYPES = { step: ({ id, data }: NodeProps<StepNode>): ReactNode => <StepBox name={id} {...data} /> };
