import type { ReactNode } from "react";
import type { Failure, FailureReport } from "../api/types";
import { Notice } from "../components/Feedback";
import { Section } from "../components/Page";
import { Text } from "../components/Values";
import { BrokenRules } from "./BrokenRules";

const TITLES: Record<Failure["kind"], string> = {
  bad_input: "Bad input",
  error: "Failed",
  crash: "Crashed",
  timeout: "Timed out",
  stall: "Stalled",
  out_of_memory: "Out of memory",
  corrupt: "Damaged data",
  executor_lost: "Executor lost",
  rank_lost: "Rank lost",
  rejected: "Rejected",
  cancelled: "Cancelled",
};

/** What to call a failure's detail. */
function evidenceOf({ kind, detail }: Failure): string {
  if (kind === "timeout" || kind === "stall") return "Where it was stuck";
  return detail?.includes("Traceback (most recent call last):") ? "Traceback" : "Detail";
}

export function FailureView({
  failure,
  isEarlier,
}: {
  failure: Failure & Partial<FailureReport>;
  isEarlier?: boolean;
}): ReactNode {
  const { kind, message, detail, executor, first_cause, log_tail, broken_rules = [] } = failure;
  // A table that breaks a rule fails its run. Only a gate rejects one.
  const outcome = broken_rules.length > 0 ? TITLES.error : TITLES[kind];
  const title = `${isEarlier ? "The attempt before: " : ""}${outcome}${executor ? ` on ${executor}` : ""}`;
  const evidence = evidenceOf(failure);
  return (
    <>
      <Notice tone={isEarlier ? "warn" : "bad"} title={title}>
        {message}
        {first_cause && first_cause.message !== message && <p>It first failed with: {first_cause.message}</p>}
      </Notice>
      {broken_rules.length > 0 && <BrokenRules rules={broken_rules} />}
      {detail && broken_rules.length === 0 && (
        <Section title={evidence}>
          <Text label={evidence}>{detail}</Text>
        </Section>
      )}
      {log_tail && log_tail.length > 0 && (
        <Section title="Last lines of its log">
          <Text label="Last lines of its log">{log_tail.join("\n")}</Text>
        </Section>
      )}
    </>
  );
}
