import { Fragment, type ReactNode } from "react";
import type { Options } from "../api/types";
import { moment, NOTHING, plain, relative, short } from "../lib/format";
import { useNow } from "../lib/hooks";

/** A browser is slow to lay out more text than this at once. */
const MAX_TEXT = 200_000;

/** Names and values. One without a value is left out. */
export function Facts({ facts }: { facts: [string, ReactNode][] }): ReactNode {
  const known = facts.filter(([, value]) => value !== null && value !== undefined && value !== false);
  return (
    <dl className="facts">
      {known.map(([name, value]) => (
        <Fragment key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </Fragment>
      ))}
    </dl>
  );
}

export function Pairs({ values }: { values: Options }): ReactNode {
  const entries = Object.entries(values);
  if (entries.length === 0) return <span className="muted">{NOTHING}</span>;
  return (
    <span className="row tight">
      {entries.map(([name, value]) => (
        <span key={name} className="tag">
          <span className="muted">{name}</span> {plain(value)}
        </span>
      ))}
    </span>
  );
}

export function When({ instant }: { instant: string }): ReactNode {
  return (
    <time dateTime={instant} title={moment(instant)}>
      {relative(instant, useNow(10_000))}
    </time>
  );
}

export function Digest({ digest }: { digest: string }): ReactNode {
  return <code title={digest}>{short(digest)}</code>;
}

export function Text({ label, children }: { label: string; children: string }): ReactNode {
  const shown = children.length > MAX_TEXT ? `${children.slice(0, MAX_TEXT)}\n… (the rest is not shown)` : children;
  return (
    <pre className="text" tabIndex={0} role="group" aria-label={label}>
      {shown}
    </pre>
  );
}
