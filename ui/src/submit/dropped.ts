import type { Outline } from "../api/types";
import { baseName } from "./draft";

/** The pipeline file among dropped files. JSON is data if the present pipeline reads a file of that name. */
export function pipelineAmong(files: File[], inputs: string[]): File | undefined {
  const isData = (name: string): boolean => inputs.some((path) => baseName(path) === name);
  return (
    files.find(({ name }) => /\.ya?ml$/i.test(name)) ?? files.find(({ name }) => /\.json$/i.test(name) && !isData(name))
  );
}

/** The path that a dropped file is meant for: the one with its name, or else the only one of its kind, if free. */
export function pathFor(file: File, dropped: File[], { inputs, plugins }: Outline): string {
  const paths = file.name.endsWith(".wasm") ? plugins : inputs;
  const isFree = (path: string): boolean => paths.length === 1 && dropped.every(({ name }) => name !== baseName(path));
  const path = paths.find((other) => baseName(other) === file.name) ?? paths.find(isFree);
  if (path === undefined) throw new Error(`The pipeline names no file called ${file.name}.`);
  return path;
}
