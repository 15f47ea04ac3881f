import type { ReactNode } from "react";
import { figure } from "../lib/format";

/** A 95% interval, on a line of its own below its metric. */
export function Interval({ ends }: { ends: number[] | undefined }): ReactNode {
  if (!ends) return null;
  return (
    <small className="interval" title="95% interval">
      {ends.map((end) => figure(end)).join(" to ")}
    </small>
  );
}
