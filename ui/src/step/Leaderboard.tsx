import { Trophy } from "lucide-react";
import { useMemo, type ReactNode } from "react";
import { Link } from "wouter";
import { useOutput, useTasks } from "../api/runs";
import type { Metrics, Options, Step, Task } from "../api/types";
import { Choice as Select } from "../components/Controls";
import { Loaded } from "../components/Feedback";
import { Section } from "../components/Page";
import { State, STEP_STATES, sweepText } from "../components/State";
import { LongTable, type Column, type Sort } from "../components/Table";
import { Pairs } from "../components/Values";
import { count, counted, duration, figure, keysOf, plain } from "../lib/format";
import { runLink, useParam } from "../lib/links";
import { basisColumns, sharedBasis } from "../metrics/basis";
import type { Subject } from "./subject";

/** The JSON output of `pick_best`. */
interface Picked {
  metric: string;
  trials: number;
  /** The winner's, if there were several steps. */
  step?: string;
  /** Those of the split that the metrics are means over. */
  seeds?: number[];
  leaderboard: { rank: number; step?: string; options: Options; metrics: Metrics; spread?: number }[];
}

type Trial = Pick<Task, "options" | "metrics">;

/** Where no `pick_best` says how to rank: metrics of which less is better. */
const LOSS = /loss|error|mse|mae|quantile|huber|poisson|tweedie|gamma|^l[12]$/;

export function isChoice(json: unknown): json is Picked {
  const { metric, trials, leaderboard } = (json ?? {}) as Partial<Picked>;
  return (
    typeof metric === "string" &&
    typeof trials === "number" &&
    Array.isArray(leaderboard) &&
    leaderboard.every((row) => row?.options && row.metrics)
  );
}

/** What `pick_best` chose among. */
export function Choice({ choice: { metric, trials, step, seeds = [], leaderboard } }: { choice: Picked }): ReactNode {
  const isAveraged = seeds.length > 1;
  const columns: Column<Picked["leaderboard"][number]>[] = [
    { title: "Rank", width: 64, cell: (row) => row.rank },
    ...trialColumns(leaderboard, metric, false),
  ];
  if (step) columns.splice(1, 0, { title: "Step", width: 120, cell: (row) => plain(row.step) });
  if (isAveraged) columns.push({ title: "Spread", width: 92, numeric: true, cell: (row) => figure(row.spread) });
  const listed = leaderboard.length * Math.max(seeds.length, 1);
  const share = listed < trials ? `The best ${count(listed)} of ` : "";
  const measure = isAveraged ? `the mean ${metric} of ${seeds.length} seeds` : metric;
  const title = `${share}${counted(trials, "trial")}, by ${measure}`;
  return (
    <Section title={title}>
      <LongTable label="Trials" columns={columns} rows={leaderboard} isMarked={(row) => row.rank === 1} />
    </Section>
  );
}

/** Every task of a sweep, best first. */
export function Leaderboard({ subject }: { subject: Subject }): ReactNode {
  const { run, name, step } = subject;
  const picker = Object.entries(run.steps).find(
    ([, other]) => other.uses === "pick_best" && other.state === "succeeded" && other.needs.includes(name),
  );
  const json = useOutput(run.id, picker?.[0]).data?.json;
  return (
    <Loaded query={useTasks(run, name, step)}>
      {(tasks) => <Ranking subject={subject} tasks={tasks} choice={isChoice(json) ? json : undefined} />}
    </Loaded>
  );
}

function Ranking({
  subject: { run, name, step },
  tasks,
  choice,
}: {
  subject: Subject;
  tasks: Task[];
  choice?: Picked;
}): ReactNode {
  const [state, setState] = useParam("state");
  const [sortText, setSortText] = useParam("sort");
  const usual = useMemo(() => usualSort(tasks, choice, step.search), [tasks, choice, step.search]);
  const { by, descending } = sortText
    ? { by: sortText.replace(/^-/, ""), descending: sortText.startsWith("-") }
    : usual;
  const rows = useMemo(
    () =>
      sorted(
        tasks.filter((task) => !state || task.state === state),
        { by, descending },
      ),
    [tasks, state, by, descending],
  );
  const goal = choice?.metric ?? step.search?.metric;
  const measured = useMemo(() => [...trialColumns<Task>(tasks, goal, true), ...basisColumns(tasks)], [tasks, goal]);
  const basis = useMemo(() => sharedBasis(tasks), [tasks]);
  const best = (choice?.step ?? name) === name ? choice?.leaderboard[0] : undefined;
  // The winner's options leave out the seeds that were averaged.
  const isChosen = (task: Task): boolean =>
    best !== undefined &&
    Object.entries(best.options).every(([key, value]) => plain(task.options[key]) === plain(value));
  const columns: Column<Task>[] = [
    {
      title: "Task",
      id: "item",
      width: 92,
      sortable: true,
      cell: (task) => (
        <>
          <Link href={runLink(run.id, { step: name, item: task.item })}>#{task.item}</Link>{" "}
          {isChosen(task) && <Trophy role="img" aria-label="chosen" aria-hidden={false} />}
        </>
      ),
    },
    {
      title: "State",
      width: 120,
      cell: (task) => (
        <span title={task.error ?? task.reason ?? undefined}>
          <State state={task.state} cached={task.cached} />
        </span>
      ),
    },
    ...measured,
    {
      title: "Duration",
      id: "seconds",
      width: 100,
      numeric: true,
      sortable: true,
      cell: (task) => task.started_at && !task.cached && duration(task.seconds),
    },
  ];
  return (
    <div className="fill">
      <div className="toolbar">
        <Select label="State" any="Any state" options={STEP_STATES} value={state} onChange={setState} />
        <span className="muted">{state ? counted(rows.length, "task") : step.sweep && sweepText(step.sweep)}</span>
        {Object.keys(basis).length > 0 && <Pairs values={basis} />}
      </div>
      <LongTable
        label="Tasks"
        columns={columns}
        rows={rows}
        rowKey={(task) => task.item}
        isMarked={isChosen}
        sort={{ by, descending }}
        onSort={(sort) => setSortText(`${sort.descending ? "-" : ""}${sort.by}`)}
      />
    </div>
  );
}

function trialColumns<T extends Trial>(trials: T[], first: string | undefined, sortable: boolean): Column<T>[] {
  const column = (kind: string, title: string, cell: (trial: T) => string): Column<T> => ({
    id: `${kind}.${title}`,
    title,
    cell,
    sortable,
    numeric: true,
    width: Math.max(92, title.length * 7 + 42),
  });
  const metrics = keysOf(trials.map((trial) => trial.metrics)).sort(
    (a, b) => Number(b === first) - Number(a === first),
  );
  return [
    ...keysOf(trials.map((trial) => trial.options)).map((name) =>
      column("option", name, (trial) => plain(trial.options[name])),
    ),
    ...metrics.map((name) => column("metric", name, (trial) => figure(trial.metrics[name]))),
  ];
}

function usualSort(tasks: Task[], choice: Picked | undefined, search: Step["search"]): Sort {
  if (search && (choice?.metric ?? search.metric) === search.metric)
    return { by: `metric.${search.metric}`, descending: search.maximize };
  const names = keysOf(tasks.map((task) => task.metrics));
  const metric = choice?.metric ?? names.find((name) => name === "auc") ?? names[0];
  if (!metric) return { by: "item", descending: false };
  const [top, bottom] = [0, -1].map((at) => choice?.leaderboard.at(at)?.metrics[metric] ?? 0) as [number, number];
  return { by: `metric.${metric}`, descending: top === bottom ? !LOSS.test(metric) : top > bottom };
}

/** Tasks without the value come last, in either direction. */
function sorted(tasks: Task[], { by, descending }: Sort): Task[] {
  const name = by.slice(by.indexOf(".") + 1);
  const value = (task: Task): unknown => {
    if (by.startsWith("metric.")) return task.metrics[name];
    return by.startsWith("option.") ? task.options[name] : by === "seconds" ? task.seconds : task.item;
  };
  return tasks.toSorted((first, second) => {
    const [a, b] = [value(first), value(second)];
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    const order = typeof a === "number" && typeof b === "number" ? a - b : plain(a).localeCompare(plain(b));
    return descending ? -order : order;
  });
}
