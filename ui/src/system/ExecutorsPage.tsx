import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { api, unwrap } from "../api/client";
import type { Executor } from "../api/types";
import { Empty, Loaded } from "../components/Feedback";
import { Page } from "../components/Page";
import { Table, type Column } from "../components/Table";
import { Pairs, When } from "../components/Values";
import { bytes, short } from "../lib/format";
import { runLink } from "../lib/links";

const COLUMNS: Column<Executor>[] = [
  {
    title: "Executor",
    cell: (executor) => (
      <span className="row tight">
        <strong>{executor.name}</strong>
        {executor.draining && <span className="tag accent">draining</span>}
        {executor.private && (
          <span className="tag" title="It takes only its own command’s runs">
            private
          </span>
        )}
        {executor.allow_exec && (
          <span className="tag" title="It runs commands outside the sandbox">
            exec
          </span>
        )}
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
  { title: "Work in hand", cell: ({ work }) => <Work work={work} /> },
  { title: "Joined", width: 140, cell: ({ joined_at }) => <When instant={joined_at} /> },
  { title: "Last heard", width: 140, cell: ({ heartbeat_at }) => <When instant={heartbeat_at} /> },
];

export function ExecutorsPage(): ReactNode {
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
            <Table label="Executors" columns={COLUMNS} rows={rows} rowKey={({ id }) => id} />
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

function Work({ work }: Pick<Executor, "work">): ReactNode {
  if (work.length === 0) return <span className="muted">idle</span>;
  return [...Map.groupBy(work, ({ run, step }) => runLink(run, { step }))].map(([href, tasks]) => (
    <div key={href}>
      <Link href={href}>
        {tasks[0]?.step} <code className="muted">{short(tasks[0]?.run ?? "")}</code>
      </Link>
      {tasks.length > 1 && ` × ${tasks.length}`}
    </div>
  ));
}
