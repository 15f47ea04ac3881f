import { Columns2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import type { RunState, RunSummary } from "../api/types";
import { Choice, SearchBox } from "../components/Controls";
import { Empty } from "../components/Feedback";
import { Page } from "../components/Page";
import type { Column } from "../components/Table";
import { short } from "../lib/format";
import { useSettled } from "../lib/hooks";
import { link, useParam } from "../lib/links";
import { FirstUse } from "./FirstUse";
import { RunList, useRuns } from "./RunList";

const STATES: RunState[] = ["queued", "running", "succeeded", "failed", "rejected", "cancelled"];

export function RunsPage(): ReactNode {
  const [search, setSearch] = useParam("search");
  const [state, setState] = useParam("state");
  const [pipeline, setPipeline] = useParam("pipeline");
  const [picked, setPicked] = useState<string[]>([]);
  const filter = {
    search: useSettled(search.trim()) || undefined,
    state: STATES.find((known) => known === state),
    pipeline: pipeline || undefined,
  };
  const runs = useRuns(filter);

  const isFiltered = Boolean(search) || Object.values(filter).some(Boolean);
  if (!isFiltered && !runs.isPlaceholderData && runs.data?.length === 0)
    return (
      <Page title="Runs">
        <FirstUse />
      </Page>
    );

  const pipelines = [...new Set([pipeline, ...(runs.data ?? []).map((run) => run.pipeline)])].filter(Boolean).sort();
  const pick: Column<RunSummary> = {
    title: "Compare",
    head: <span className="unseen">Compare</span>,
    width: 36,
    cell: ({ id }) => (
      <input
        type="checkbox"
        aria-label={`Compare run ${short(id)}`}
        checked={picked.includes(id)}
        onChange={({ target }) =>
          setPicked(target.checked ? [...picked, id].slice(-2) : picked.filter((other) => other !== id))
        }
      />
    ),
  };
  return (
    <Page title="Runs">
      <div className="row">
        <SearchBox label="Search by pipeline or id" value={search} onChange={setSearch} />
        <Choice label="State" any="Any state" options={STATES} value={state} onChange={setState} />
        <Choice label="Pipeline" any="Any pipeline" options={pipelines} value={pipeline} onChange={setPipeline} />
        {picked.length === 2 ? (
          <Link className="button primary push" href={link("/compare", { a: picked[0], b: picked[1] })}>
            <Columns2 /> Compare
          </Link>
        ) : (
          <span className="muted push">
            {picked.length === 1 ? "Tick one more run to compare" : "Tick two runs to compare them"}
          </span>
        )}
      </div>
      <RunList
        runs={runs}
        first={pick}
        empty={
          <Empty title="No run matches">
            <Link href="/runs">Clear the filters</Link>
          </Empty>
        }
      />
    </Page>
  );
}
