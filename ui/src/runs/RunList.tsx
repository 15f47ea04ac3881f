import { keepPreviousData, useInfiniteQuery, type UseInfiniteQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { api, unwrap } from "../api/client";
import type { RunState, RunSummary } from "../api/types";
import { Loaded } from "../components/Feedback";
import { State } from "../components/State";
import { Table, type Column } from "../components/Table";
import { When } from "../components/Values";
import { duration, moment, short } from "../lib/format";
import { runLink } from "../lib/links";

type Runs = UseInfiniteQueryResult<RunSummary[]>;

export function useRuns(filter: { search?: string; state?: RunState; pipeline?: string }): Runs {
  return useInfiniteQuery({
    queryKey: ["runs", filter],
    queryFn: ({ pageParam, signal }) =>
      unwrap(api.GET("/api/v1/runs", { params: { query: { ...filter, cursor: pageParam || undefined } }, signal })),
    initialPageParam: "",
    getNextPageParam: (page) => page.next,
    select: ({ pages }) => pages.flatMap((page) => page.items),
    placeholderData: keepPreviousData,
    refetchInterval: ({ state }) => 1500 * (state.data?.pages.length ?? 1),
  });
}

const COLUMNS: Column<RunSummary>[] = [
  {
    title: "Run",
    width: 300,
    cell: (run) => (
      <Link href={runLink(run.id)} className="clip">
        <strong>{run.pipeline}</strong> <code className="muted">{short(run.id)}</code>
      </Link>
    ),
  },
  { title: "State", width: 120, cell: (run) => <State state={run.state} /> },
  {
    title: "Note",
    cell: (run) => (
      <span className="clip muted" title={note(run)}>
        {note(run)}
      </span>
    ),
  },
  { title: "By", width: 110, cell: (run) => run.submitted_by },
  { title: "Submitted", width: 140, cell: (run) => <When instant={run.created_at} /> },
  { title: "Duration", width: 100, numeric: true, cell: (run) => duration(run.seconds) },
];

function note({ error, retry_of, scheduled_for }: RunSummary): string {
  return error ?? (retry_of ? `rerun of ${short(retry_of)}` : scheduled_for ? `for ${moment(scheduled_for)}` : "");
}

export function RunList({
  runs,
  first,
  empty,
}: {
  runs: Runs;
  first?: Column<RunSummary>;
  empty: ReactNode;
}): ReactNode {
  return (
    <Loaded query={runs}>
      {(rows) =>
        rows.length === 0 ? (
          empty
        ) : (
          <>
            <Table label="Runs" columns={first ? [first, ...COLUMNS] : COLUMNS} rows={rows} rowKey={(run) => run.id} />
            {runs.hasNextPage && (
              <button disabled={runs.isFetchingNextPage} onClick={() => void runs.fetchNextPage()}>
                Show older runs
              </button>
            )}
          </>
        )
      }
    </Loaded>
  );
}
