import type { Comparison, Run, Step } from "../api/types";

/** The engine adds `GATE.baseline` and `GATE.baseline-report`. No other step's name has a dot. */
export function isBaseline(name: string): boolean {
  return /\.baseline(-report)?$/.test(name);
}

/** The steps that took metrics, without a baseline's and those that only pass on the metrics of their input. */
export function measuringSteps(run: Run): [string, Step][] {
  return Object.entries(run.steps).filter(
    ([name, { uses, metrics }]) =>
      !["gate", "refit", "register", "load_model"].includes(uses) &&
      !isBaseline(name) &&
      Object.keys(metrics).length > 0,
  );
}

/** The steps whose model came from the registry, and was not trained further in this run. */
export function loadedSteps(run: Run): Set<string> {
  const loaded = new Set<string>();
  // Each step comes after those that it needs.
  for (const [name, { uses, needs, digest }] of Object.entries(run.steps)) {
    const models = needs.filter((need) => run.steps[need]?.artifact === "model");
    // `needs` has those of `after` too. A model that is passed on keeps its digest, unless it gains a threshold.
    const same = models.filter((need) => run.steps[need]?.digest === digest);
    const sources = same.length > 0 ? same : models;
    const passesOn =
      !["gbdt", "refit"].includes(uses) && sources.length > 0 && sources.every((need) => loaded.has(need));
    if (uses === "load_model" || passesOn) loaded.add(name);
  }
  return loaded;
}

/** The step whose figures stand for the run: the last to judge a model of its own, if it has one. */
export function headline(run: Run): [string, Step] | undefined {
  const loaded = loadedSteps(run);
  const all = measuringSteps(run);
  const own = all.filter(([name]) => !loaded.has(name));
  return own.findLast(([, { uses }]) => uses === "evaluate") ?? own.at(-1) ?? all.at(-1);
}

/** By gate. They are there whether it passed or not. */
export function comparisons(run: Run): [string, Comparison][] {
  return Object.entries(run.steps).flatMap(([name, { comparison }]): [string, Comparison][] =>
    comparison && isBaseline(name) ? [[name.slice(0, name.lastIndexOf(".")), comparison]] : [],
  );
}
