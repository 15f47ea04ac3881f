import type { components } from "./schema";

type Schemas = components["schemas"];

export type Attempt = Schemas["Attempt"];
export type Bin = Schemas["Bin"];
export type BrokenRule = Schemas["BrokenRule"];
export type Comparison = Schemas["Comparison"];
export type Diagnostic = Schemas["Diagnostic"];
export type Distribution = Schemas["Distribution"];
export type Distributions = Schemas["Distributions"];
export type Executor = Schemas["ExecutorStatus"];
export type Failure = Schemas["Failure"];
export type FailureReport = Schemas["FailureReport"];
export type Histogram = Schemas["Histogram"];
export type Levels = Schemas["Levels"];
export type LogLine = Schemas["LogLine"];
export type MadeFeatures = Schemas["MadeFeatures"];
export type Measurement = Schemas["Measurement"];
export type ModelSummary = Schemas["ModelSummary"];
export type ModelVersion = Schemas["ModelVersion"];
export type Outline = Schemas["PipelineOutline"];
export type Output = Schemas["Output"];
export type Pipeline = Schemas["Pipeline"];
export type Plugin = Schemas["Plugin"];
export type Problem = Schemas["Problem"];
export type Progress = Schemas["Progress"];
export type QueryResult = Schemas["QueryResult"];
export type RankStatus = Schemas["RankStatus"];
export type Run = Schemas["Run"];
export type RunSource = Schemas["RunSource"];
export type RunState = Schemas["RunState"];
export type RunSummary = Schemas["RunSummary"];
export type SearchStatus = Schemas["SearchStatus"];
export type Session = Schemas["Session"];
export type SqlPiece = Schemas["SqlPiece"];
export type Step = Schemas["Step"];
export type StepSql = Schemas["StepSql"];
export type StepState = Schemas["StepState"];
export type Submission = Schemas["Submission"];
export type SweepCounts = Schemas["SweepCounts"];
export type TablePreview = Schemas["TablePreview"];
export type Task = Schemas["Task"];
export type TaskStatus = Schemas["TaskStatus"];
export type Upload = Schemas["Upload"];
export type Validation = Schemas["Validation"];

export type Options = Record<string, unknown>;
export type Metrics = Record<string, number | null>;

export function isLive(state: StepState): boolean {
  return state === "waiting" || state === "queued" || state === "running";
}
