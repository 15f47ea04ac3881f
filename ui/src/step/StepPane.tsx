import "./step.css";

import { X } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { useTasks } from "../api/runs";
import type { Run, Step } from "../api/types";
import { IconButton } from "../components/Controls";
import { Empty, Loaded } from "../components/Feedback";
import { Tabs } from "../components/Page";
import { State } from "../components/State";
import { Profile } from "../flame/Profile";
import { duration } from "../lib/format";
import { runLink, useParam } from "../lib/links";
import { Logs } from "../logs/Logs";
import { TablePreview } from "../table/TablePreview";
import { Attempts } from "./Attempts";
import { Leaderboard } from "./Leaderboard";
import { Overview } from "./Overview";
import { Search } from "./Search";
import type { Subject } from "./subject";

interface StepProps {
  run: Run;
  name: string;
  step: Step;
}

export function StepPane(props: StepProps): ReactNode {
  const [item] = useParam("item");
  if (props.step.sweep && /^\d+$/.test(item)) return <TaskPane {...props} item={Number(item)} />;
  return <Pane subject={{ ...props, status: props.step }} />;
}

function TaskPane({ item, ...props }: StepProps & { item: number }): ReactNode {
  return (
    <Loaded query={useTasks(props.run, props.name, props.step)}>
      {(tasks) => {
        const task = tasks[item];
        return task ? (
          <Pane key={item} subject={{ ...props, item, status: task, options: task.options }} />
        ) : (
          <Empty title={`This sweep has no task ${item}`} />
        );
      }}
    </Loaded>
  );
}

function Pane({ subject }: { subject: Subject }): ReactNode {
  const { run, name, step, item, status } = subject;
  const [wanted] = useParam("tab");
  const [, navigate] = useLocation();
  const isSweep = Boolean(step.sweep?.total) && item === undefined;
  const table = status.artifact === "table" && status.digest;
  const tabs = [
    isSweep &&
      step.search && { id: "search", label: "Search", view: <Search subject={subject} search={step.search} /> },
    isSweep && { id: "tasks", label: "Leaderboard", view: <Leaderboard subject={subject} /> },
    { id: "overview", label: "Overview", view: <Overview subject={subject} /> },
    table && { id: "table", label: "Table", view: <TablePreview digest={table} name={name} show="rows" /> },
    table && { id: "columns", label: "Columns", view: <TablePreview digest={table} name={name} show="columns" /> },
    { id: "logs", label: "Logs", view: <Logs run={run} step={name} item={item} /> },
    { id: "attempts", label: "Attempts", view: <Attempts subject={subject} /> },
    item === undefined && { id: "profile", label: "Profile", view: <Profile run={run} step={name} /> },
  ].flatMap((tab) => tab || []);
  const current = tabs.find((tab) => tab.id === wanted) ?? tabs[0];
  return (
    <>
      <div className="row details-head">
        <h2>
          {item === undefined ? (
            name
          ) : (
            <>
              <Link href={runLink(run.id, { step: name })}>{name}</Link> #{item}
            </>
          )}
        </h2>
        <span className="tag">{step.uses}</span>
        <State state={status.state} cached={status.cached} />
        {status.started_at && !status.cached && <span className="muted">{duration(status.seconds)}</span>}
        <span className="push">
          <IconButton label="Close the step" onClick={() => navigate(runLink(run.id))}>
            <X />
          </IconButton>
        </span>
      </div>
      <Tabs
        label="Views of the step"
        current={current?.id ?? ""}
        tabs={tabs.map(({ id, label }) => ({ id, label, href: runLink(run.id, { step: name, item, tab: id }) }))}
      />
      {current?.view}
    </>
  );
}
