import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { api, unwrap } from "../api/client";
import { useOutput } from "../api/runs";
import type { Output } from "../api/types";
import { DownloadLink } from "../components/Controls";
import { Exports } from "../components/Exports";
import { Loaded, Notice, Refusal } from "../components/Feedback";
import { Section } from "../components/Page";
import { Advance, progressText, sweepText } from "../components/State";
import { Digest, Facts, Pairs, Text } from "../components/Values";
import { counted, moment } from "../lib/format";
import { runLink } from "../lib/links";
import { ModelFacts } from "../models/ModelFacts";
import { Choices } from "./Blend";
import { FailureView } from "./Failure";
import { Choice, isChoice } from "./Leaderboard";
import { Ranks } from "./Ranks";
import { Report } from "./Report";
import { StepMetrics } from "./StepMetrics";
import { StepSql } from "./StepSql";
import type { Subject } from "./subject";

export function Overview({ subject }: { subject: Subject }): ReactNode {
  const { run, step, status, item, options } = subject;
  const sweep = item === undefined ? step.sweep : undefined;
  const advance = sweep?.total ? sweepText(sweep) : status.progress && progressText(status.progress);
  return (
    <div className="scroll padded stack" tabIndex={0}>
      {status.failure && status.state !== "succeeded" && (
        <FailureView failure={status.failure} isEarlier={!status.error && status.state !== "cancelled"} />
      )}
      {status.reason && <Notice tone="info">{status.reason}</Notice>}
      {advance && (
        <div className="section">
          {advance}
          <Advance sweep={sweep} progress={status.progress} />
        </div>
      )}
      <Ranks subject={subject} />
      {status.state === "running" && <Stacks subject={subject} />}
      {status.warnings.map((warning, index) => (
        <Notice key={index} tone="warn">
          {warning}
        </Notice>
      ))}
      <Choices notes={status.notes} />
      <StepSql subject={subject} />
      <StepMetrics subject={subject} />
      {status.state === "succeeded" && !sweep && <Result subject={subject} />}
      <Facts
        facts={[
          ["Code", step.function && <code>{step.function}</code>],
          ["Options", options && <Pairs values={options} />],
          [
            "Needs",
            step.needs.length > 0 && (
              <span className="row">
                {step.needs.map((need) => (
                  <Link key={need} href={runLink(run.id, { step: need })}>
                    {need}
                  </Link>
                ))}
              </span>
            ),
          ],
          ["Started", status.started_at && moment(status.started_at)],
          [
            "Work",
            status.cached
              ? "none: an earlier result was reused"
              : status.attempts > 0 && counted(status.attempts, "attempt"),
          ],
          [
            "Output",
            status.digest && (
              <>
                {status.artifact ?? "JSON"} <Digest digest={status.digest} />
              </>
            ),
          ],
        ]}
      />
    </div>
  );
}

function Result({ subject }: { subject: Subject }): ReactNode {
  return (
    <Loaded query={useOutput(subject.run.id, subject.name, subject.item)}>
      {(output) => (
        <>
          {output.artifact?.kind === "model" && <ModelFacts digest={output.artifact.digest} />}
          {isChoice(output.json) && <Choice choice={output.json} />}
          {output.report && <Report digest={output.report} />}
          {output.json != null && !isChoice(output.json) && (
            <Section title="JSON output">
              <Text label="JSON output">{JSON.stringify(output.json, null, 2)}</Text>
            </Section>
          )}
          <Downloads subject={subject} output={output} />
          {output.out_of_fold && (
            <Section title="Out-of-fold predictions">
              <div className="row">
                <Exports {...output.out_of_fold} name={`${subject.name}-out-of-fold`} />
              </div>
            </Section>
          )}
        </>
      )}
    </Loaded>
  );
}

function Downloads({
  subject: { name, step },
  output: { artifact, report, file },
}: {
  subject: Subject;
  output: Output;
}): ReactNode {
  if (!artifact && !report && !file) return null;
  const path = Object.entries(step.files ?? {}).find(([, digest]) => digest === file)?.[0];
  const fileName = path?.split("/").at(-1) ?? name;
  return (
    <Section title="Downloads">
      <div className="row">
        {artifact && <Exports {...artifact} name={name} hasTrees={step.uses === "gbdt"} />}
        {report && (
          <DownloadLink href={`/api/v1/artifacts/${report}`} name={`${name}-report.json`}>
            Report
          </DownloadLink>
        )}
        {file && (
          <DownloadLink href={`/api/v1/artifacts/${file}`} name={fileName}>
            {fileName}
          </DownloadLink>
        )}
      </div>
    </Section>
  );
}

function Stacks({ subject: { run, name, item } }: { subject: Subject }): ReactNode {
  const params = { path: { id: run.id, step: name }, query: { item } };
  const dump = useMutation({ mutationFn: () => unwrap(api.GET("/api/v1/runs/{id}/steps/{step}/stacks", { params })) });
  const text = dump.data?.map(
    ({ item, rank, executor, stacks }) =>
      `task ${item}${rank == null ? "" : `, rank ${rank}`}, on ${executor}\n${stacks ?? "its executor did not answer"}`,
  );
  return (
    <div className="section">
      <div>
        <button disabled={dump.isPending} onClick={() => dump.mutate()}>
          {dump.isPending ? "Asking the executor…" : "Show where it is now"}
        </button>
      </div>
      <Refusal error={dump.error} />
      {text && <Text label="Stacks">{text.join("\n\n")}</Text>}
    </div>
  );
}
