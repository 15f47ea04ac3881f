import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { api, unwrap } from "../api/client";
import type { Pipeline } from "../api/types";
import { Empty, Loaded } from "../components/Feedback";
import { Page } from "../components/Page";
import { StateIcon } from "../components/State";
import { Table, type Column } from "../components/Table";
import { When } from "../components/Values";
import { moment, NOTHING } from "../lib/format";
import { pipelineLink, runLink } from "../lib/links";

const COLUMNS: Column<Pipeline>[] = [
  {
    title: "Pipeline",
    cell: ({ name }) => (
      <Link href={pipelineLink(name)}>
        <strong>{name}</strong>
      </Link>
    ),
  },
  {
    title: "Schedule",
    cell: ({ schedule }) =>
      schedule ? (
        <>
          <code>{schedule.cron}</code> <span className="muted">{schedule.timezone}</span>
        </>
      ) : (
        <span className="muted">on request</span>
      ),
  },
  {
    title: "Next run",
    cell: ({ paused, next: [next] }) =>
      paused ? <span className="tag">paused</span> : next ? <When instant={next} /> : NOTHING,
  },
  { title: "Latest runs", cell: ({ name }) => <Latest pipeline={name} /> },
  { title: "Revision", numeric: true, cell: ({ revision }) => revision },
  { title: "Saved", width: 150, cell: ({ updated_at }) => <When instant={updated_at} /> },
];

export function PipelinesPage(): ReactNode {
  const pipelines = useQuery({
    queryKey: ["pipelines"],
    queryFn: () => unwrap(api.GET("/api/v1/pipelines")),
    refetchInterval: 5000,
  });
  return (
    <Page title="Pipelines">
      <Loaded query={pipelines}>
        {(rows) =>
          rows.length > 0 ? (
            <Table label="Pipelines" columns={COLUMNS} rows={rows} rowKey={({ name }) => name} />
          ) : (
            <Empty title="No saved pipelines">
              A saved pipeline runs on its schedule, or on request. Save one in the editor, or with{" "}
              <code>millrace apply FILE</code>.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Latest({ pipeline }: { pipeline: string }): ReactNode {
  const { data } = useQuery({
    queryKey: ["latest", pipeline],
    queryFn: () => unwrap(api.GET("/api/v1/runs", { params: { query: { pipeline, limit: 8 } } })),
    refetchInterval: 10_000,
  });
  if (data?.items.length === 0) return <span className="muted">none yet</span>;
  return (
    <span className="row">
      {data?.items.toReversed().map(({ id, state, created_at }) => {
        const label = `${state}, ${moment(created_at)}`;
        return (
          <Link key={id} href={runLink(id)} aria-label={label} title={label}>
            <StateIcon state={state} />
          </Link>
        );
      })}
    </span>
  );
}
