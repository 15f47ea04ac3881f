import type { Outline, Submission, Upload } from "../api/types";

/** An uploaded file. It stays with the draft until it is removed or replaced, whatever becomes of the pipeline. */
export interface Attachment extends Upload {
  /** The path that it stands for, or last stood for. None until the pipeline has named one. */
  path?: string;
  /** A dropped file's path is a guess, which gives way when the pipeline comes to name the file. */
  from: "drop" | "choice" | "original";
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** The paths that an upload can stand for. */
export function pathsOf({ inputs, plugins }: Outline): string[] {
  return [...inputs, ...plugins.filter(isPlugin)];
}

function isPlugin(path: string): boolean {
  return path.endsWith(".wasm");
}

/** Stands among the paths for all the files of the pipeline's Python functions. */
const CODE = "<Python code>";

/** The paths for data, for code or for plugins, as `file` is one or another. */
export function pathsFor(file: Upload, outline: Outline): string[] {
  const paths = pathsOf(outline).filter((path) => isPlugin(path) === isPlugin(file.name));
  if (!file.name.endsWith(".py") || !paths.includes(CODE)) return paths.filter((path) => path !== CODE);
  return paths.filter((path) => path === CODE || path.endsWith(".py"));
}

/** The pipeline file among dropped files. JSON is data if the present pipeline reads a file of that name. */
export function pipelineAmong(files: File[], inputs: string[]): File | undefined {
  const isData = (name: string): boolean => inputs.some((path) => baseName(path) === name);
  return (
    files.find(({ name }) => /\.ya?ml$/i.test(name)) ?? files.find(({ name }) => /\.json$/i.test(name) && !isData(name))
  );
}

/**
 * Gives each file its path in this outline: the one chosen for it, or else the one with its name, or else the only one
 * of its kind. A file never joins one that has a better claim, and is then left unused.
 */
export function placed(files: Attachment[], outline: Outline): Attachment[] {
  const claims = files.map((file) => ({ file, ...claimOf(file, outline) }));
  const rivals = Map.groupBy(claims, ({ path }) => path);
  return claims.map(({ file, path, strength }) => {
    const isBeaten = rivals.get(path)?.some((rival) => rival.strength > strength);
    return { ...file, path: isBeaten ? NOWHERE : path };
  });
}

/** The path of a file for which the pipeline had no place, so that it is not taken for a later pipeline's. */
const NOWHERE = "";

function claimOf(file: Attachment, outline: Outline): { path?: string; strength: number } {
  const paths = pathsFor(file, outline);
  const isStillNamed = file.path !== undefined && pathsOf(outline).includes(file.path);
  if (isStillNamed && file.from !== "drop") return { path: file.path, strength: 4 };

  const namesakes = paths.filter((path) => baseName(path) === baseName(file.name));
  if (namesakes.some((path) => path === file.path)) return { path: file.path, strength: 3 };
  if (namesakes.length === 1) return { path: namesakes[0], strength: 2 };
  if (file.path !== undefined || paths.length === 0) return { path: file.path, strength: 1 };
  return { path: paths.length === 1 ? paths[0] : NOWHERE, strength: 0 };
}

/** Adds `fresh` to the placed `files`. It replaces those that stood for its paths, and earlier drops of itself. */
export function joined(files: Attachment[], fresh: Attachment[], outline: Outline): Attachment[] {
  const paths = pathsOf(outline);
  const isUsed = ({ path }: Attachment): boolean => path !== undefined && paths.includes(path);
  const added = placed(fresh, outline).map((file) => {
    const [earlier, ...others] = files.filter(({ name }) => name === file.name);
    return !isUsed(file) && earlier && others.length === 0 ? { ...earlier, digest: file.digest } : file;
  });
  const isReplaced = (old: Attachment): boolean =>
    added.some(({ name, path }) => (isUsed(old) ? path === old.path : name === old.name));
  return [...files.filter((old) => !isReplaced(old)), ...added];
}

/** The placed files that stand for no path of the outline. */
export function unused(files: Attachment[], outline: Outline): Attachment[] {
  const paths = pathsOf(outline);
  return files.filter(({ path }) => path === undefined || !paths.includes(path));
}

/** Refuses to let the server's own file be read while an upload that may have been meant for it lies unused. */
export function checkNoneIsPassedOver(files: Attachment[], outline: Outline): void {
  for (const file of unused(files, outline)) {
    const open = pathsFor(file, outline).find((path) => files.every((other) => other.path !== path));
    if (open !== undefined)
      throw new Error(
        `${baseName(file.name)} is uploaded but not used, and ${open} would come from the server. ` +
          "Under Files, choose a path for the upload or remove it.",
      );
  }
}

export function toSubmitted(files: Attachment[], outline: Outline): Pick<Submission, "uploads" | "plugins"> {
  const groups = [...Map.groupBy(files, ({ path }) => path ?? NOWHERE)];
  const uploadsOf = (path: string, group: Upload[]): Upload[] =>
    group.map(({ name, digest, same_as }) => ({
      name: group.length === 1 && name === baseName(path) ? path : name,
      digest,
      same_as,
    }));
  const data = groups.filter(([path]) => outline.inputs.includes(path));
  const plugins = groups.filter(([path]) => outline.plugins.includes(path));
  return {
    uploads: Object.fromEntries(data.map(([path, group]) => [path, uploadsOf(path, group)])),
    plugins: Object.fromEntries(plugins.flatMap(([path, [file]]) => (file ? [[path, file.digest]] : []))),
  };
}

/** The files of a run or saved pipeline that is opened in the editor. Pushed plugins go by their names. */
export function fromSubmitted({ uploads = {}, plugins = {} }: Pick<Submission, "uploads" | "plugins">): Attachment[] {
  const data = Object.entries(uploads).flatMap(([path, group]) => group.map((upload) => ({ ...upload, path })));
  const pinned = Object.entries(plugins).map(([path, digest]) => ({ name: path, digest, path }));
  return [...data, ...pinned.filter(({ path }) => isPlugin(path))].map((file) => ({ ...file, from: "original" }));
}
