import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, Info, LoaderCircle, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError } from "../api/client";

const ICONS = { bad: CircleAlert, warn: TriangleAlert, info: Info };

export function Notice({
  tone,
  title,
  children,
}: {
  tone: keyof typeof ICONS;
  title?: string;
  children: ReactNode;
}): ReactNode {
  const Icon = ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : undefined}>
      <Icon />
      <div>
        {title && <strong>{title}</strong>}
        {children}
      </div>
    </div>
  );
}

export function Refusal({ error }: { error: Error | null | undefined }): ReactNode {
  if (!error) return null;
  const problems = error instanceof ApiError ? error.diagnostics : [];
  const lines = problems.map(({ line, message, help }) => `Line ${line}: ${message}${help ? `; ${help}` : ""}`);
  return <Notice tone="bad">{lines.join("\n") || error.message}</Notice>;
}

export function Loading(): ReactNode {
  return (
    <div className="loading" role="status">
      <LoaderCircle className="spin" /> Loading…
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

interface LoadedProps<T> {
  query: Pick<UseQueryResult<T>, "data" | "error"> & { refetch: () => unknown };
  children: (data: T) => ReactNode;
}

/** A query's data, or why there is none. Data that could not be refreshed stays, under the reason. */
export function Loaded<T>({ query, children }: LoadedProps<T>): ReactNode {
  if (query.error instanceof ApiError && query.error.status === 404)
    return <Empty title="Not found">{query.error.message}</Empty>;
  return (
    <>
      {query.error && (
        <div className="padded stack">
          <Refusal error={query.error} />
          <div>
            <button onClick={() => query.refetch()}>Try again</button>
          </div>
        </div>
      )}
      {query.data === undefined ? !query.error && <Loading /> : children(query.data)}
    </>
  );
}
