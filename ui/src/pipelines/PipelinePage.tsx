import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { savedPipeline } from "../api/params";
import { useCanOperate } from "../api/session";
import type { Pipeline } from "../api/types";
import { Loaded, Notice } from "../components/Feedback";
import { Page, Section } from "../components/Page";
import { Facts, Pairs, When } from "../components/Values";
import { moment } from "../lib/format";
import { RunList, useRuns } from "../runs/RunList";
import { Editor } from "../submit/Editor";
import { PipelineActions } from "./PipelineActions";

export function PipelinePage({ name }: { name: string }): ReactNode {
  const query = useQuery({
    queryKey: ["pipeline", name],
    queryFn: () => savedPipeline(name),
    refetchInterval: ({ state }) => !state.error && 5000,
  });
  const runs = useRuns({ pipeline: name });
  const canOperate = useCanOperate();
  return (
    <Page
      title={name}
      parent={{ label: "Pipelines", href: "/pipelines" }}
      beside={query.data?.paused && <span className="tag">paused</span>}
      actions={canOperate && query.data && <PipelineActions pipeline={query.data} />}
    >
      <Loaded query={query}>
        {(pipeline) => (
          <>
            {pipeline.last_skip && (
              <Notice tone="warn" title="The last tick started no run">
                {pipeline.last_skip}
              </Notice>
            )}
            <div className="columns">
              <Section title="Settings">
                <div className="card padded">
                  <Settings pipeline={pipeline} />
                </div>
              </Section>
              <Section title="Source">
                <div className="card source">
                  <Editor source={pipeline.source} />
                </div>
              </Section>
            </div>
            <Section title="Runs">
              <RunList runs={runs} empty={<p className="muted">It has not run yet.</p>} />
            </Section>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Settings({ pipeline }: { pipeline: Pipeline }): ReactNode {
  const { schedule, next, revision, updated_at, params, no_cache, download } = pipeline;
  return (
    <Facts
      facts={[
        [
          "Revision",
          <>
            {revision}, saved <When instant={updated_at} />
          </>,
        ],
        ["Parameters", Object.keys(params).length > 0 && <Pairs values={params} />],
        ["Cache", no_cache && "ignored: every step runs each time"],
        ["Written files", download && "kept for download, not under the data root"],
        [
          "Schedule",
          schedule ? (
            <>
              <code>{schedule.cron}</code> {schedule.timezone}
            </>
          ) : (
            "none: it runs on request"
          ),
        ],
        ["Overlap", schedule?.overlap],
        ["Catch-up", schedule?.catchup],
        [
          "Next runs",
          next.length > 0 &&
            next.map((tick) => (
              <div key={tick}>
                {moment(tick)}{" "}
                <span className="muted">
                  <When instant={tick} />
                </span>
              </div>
            )),
        ],
      ]}
    />
  );
}
