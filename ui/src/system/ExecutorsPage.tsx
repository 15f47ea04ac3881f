import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { api, unwrap } from "../api/client";
import { useCanOperate } from "../api/session";
import type { Executor } from "../api/types";
import { Empty, Loaded } from "../components/Feedback";
import { Page } from "../components/Page";
import { Table, type Column } from "../components/Table";
import { Pairs, When } from "../components/Values";
import { bytes, NOTHING, short } from "../lib/format";
import { runLink } from "../lib/links";
import { ExecutorActions } from "./ExecutorActions";

const MARKS: { field: keyof Executor; name: string; meaning: string; refusesWork?: boolean }[] = [
  { field: "draining", name: "stopping", meaning: "It is shutting down", refusesWork: true },
  { field: "cordoned", name: "cordoned", meaning: "It is given no more work", refusesWork: true },
  { field: "dedicated", name: "dedicated", meaning: "It was launched for one task, and takes no other" },
  { field: "private", name: "private", meaning: "It takes only its own command’s runs" },
  { field: "allow_exec", name: "exec", meaning: "It runs commands outside the sandbox" },
];

const COLUMNS: Column<Executor>[] = [
  {
    title: "Executor",
    cell: (executor) => (
      <span className="row tight">
        <strong>{executor.name}</strong>
        {MARKS.filter(({ field }) => executor[field]).map(({ field, name, meaning, refusesWork }) => (
          <span key={field} className={refusesWork ? "tag accent" : "tag"} title={meaning}>
            {name}
          </span>
        ))}
      </span>
    ),
  },
  {
    title: "Capacity",
    cell: ({ capacity: { cpu, memory, other } }) => (
      <Pairs values={{ ...(cpu && { cpu }), ...(memory && { memory: bytes(memory) }), ...other }} />
    ),
  },
  { title: "Labels", cell: ({ labels }) => <Pairs values={labels ?? {}} /> },
  { title: "Taints", cell: ({ taints }) => <Taints taints={taints} /> },
  { title: "Work in hand", cell: ({ work }) => <Work work={work} /> },
  { title: "Joined", width: 120, cell: ({ joined_at }) => <When instant={joined_at} /> },
  { title: "Last heard", width: 120, cell: ({ heartbeat_at }) => <When instant={heartbeat_at} /> },
];

const ACTIONS: Column<Executor> = {
  title: "Actions",
  width: 200,
  cell: (executor) => <ExecutorActions executor={executor} />,
};

export function ExecutorsPage(): ReactNode {
  const columns = useCanOperate() ? [...COLUMNS, ACTIONS] : COLUMNS;
  const executors = useQuery({
    queryKey: ["executors"],
    queryFn: () => unwrap(api.GET("/api/v1/executors")),
    refetchInterval: 1500,
  });
  return (
    <Page title="Executors">
      <Loaded query={executors}>
        {(rows) =>
          rows.length > 0 ? (
            <Table label="Executors" columns={columns} rows={rows} rowKey={({ id }) => id} />
          ) : (
            <Empty title="No executor is connected">
              Runs wait until one is. Start one with <code>millrace executor</code>.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Taints({ taints = [] }: Pick<Executor, "taints">): ReactNode {
  if (taints.length === 0) return <span className="muted">{NOTHING}</span>;
  return (
    <span className="row tight">
      {taints.map((taint) => (
        <span key={taint} className="tag">
          {taint}
        </span>
      ))}
    </span>
  );
}

function Work({ work }: Pick<Executor, "work">): ReactNode {
  if (work.length === 0) return <span className="muted">idle</span>;
  return [...Map.groupBy(work, ({ run, step }) => runLink(run, { step }))].map(([href, tasks]) => (
    <div key={href}>
      <Link href={href}>
        {tasks[0]?.step} <code className="muted">{short(tasks[0]?.run ?? "")}</code>
      </Link>
      {tasks.length > 1 ? ` × ${tasks.length}` : tasks[0]?.rank != null && ` rank ${tasks[0].rank}`}
    </div>
  ));
}
