import type { Options, Run, Step, TaskStatus } from "../api/types";

/** A step, or one task of a sweep. */
export interface Subject {
  run: Run;
  name: string;
  step: Step;
  status: TaskStatus;
  item?: number;
  /** What sets the task apart from the others. */
  options?: Options;
}
