import { X } from "lucide-react";
import type { ReactNode } from "react";
import type { Outline } from "../api/types";
import { Choice, FilePicker, IconButton } from "../components/Controls";
import { Notice } from "../components/Feedback";
import { Section } from "../components/Page";
import { Meter } from "../components/State";
import { counted, percent } from "../lib/format";
import { baseName, joined, pathsFor, pathsOf, unused, type Attachment } from "./attachments";

interface FilesProps {
  outline: Outline;
  /** As placed under the outline. */
  files: Attachment[];
  /** Those that were there when the outline was made. A later one may belong to a later pipeline. */
  checked: Attachment[];
  /** The folder of the local run that the draft was copied from. */
  base?: string;
  /** The share that has been sent, while an upload lasts. */
  progress?: number;
  onPick: (files: File[], path: string) => void;
  onChange: (files: Attachment[]) => void;
}

export function Files({ outline, files, checked, base, progress, onPick, onChange }: FilesProps): ReactNode {
  const paths = pathsOf(outline);
  if (paths.length === 0 && files.length === 0 && progress === undefined) return null;
  const without = (file: Attachment): Attachment[] => files.filter((other) => other !== file);
  const spare = unused(files, outline).filter(({ digest }) => checked.some((file) => file.digest === digest));
  return (
    <Section
      title="Files"
      actions={
        progress !== undefined && (
          <span className="muted" role="status">
            Uploading, {percent(progress)}
          </span>
        )
      }
    >
      {progress !== undefined && <Meter parts={[["running", progress]]} />}
      {base && outline.inputs.some((path) => files.every((file) => file.path !== path)) && (
        <Notice tone="info">
          The original read its files in <code>{base}</code>. Upload them unless that is the server’s data root.
        </Notice>
      )}
      {paths.map((path) => {
        const own = files.filter((file) => file.path === path);
        return (
          <div key={path} className="row">
            <code className="clip">{path}</code>
            {own.length > 0 ? (
              <span className="tag accent">{describe(path, own, outline)}</span>
            ) : (
              <span className="muted">from the server’s data root</span>
            )}
            <span className="row push">
              {own.length > 0 && (
                <IconButton
                  label={`Remove the upload for ${path}`}
                  onClick={() => onChange(files.filter((file) => file.path !== path))}
                >
                  <X />
                </IconButton>
              )}
              <FilePicker multiple label={`Upload ${path}`} onPick={(picked) => onPick(picked, path)}>
                Upload
              </FilePicker>
            </span>
          </div>
        );
      })}
      {spare.map((file, index) => (
        <Unused
          key={index}
          name={baseName(file.name)}
          paths={pathsFor(file, outline)}
          onChoose={(path) => onChange(joined(without(file), [{ ...file, path, from: "choice" }], outline))}
          onRemove={() => onChange(without(file))}
        />
      ))}
    </Section>
  );
}

function describe(path: string, [file, ...others]: Attachment[], outline: Outline): string {
  if (!file || others.length > 0) return `uploaded ${counted(others.length + 1, "file")}`;
  // The server pins a plugin that it finds under its data root too.
  if (file.from === "original" && outline.plugins.includes(path)) return "as in the original";
  return baseName(file.name) === baseName(path) ? "uploaded" : `uploaded ${baseName(file.name)}`;
}

interface UnusedProps {
  name: string;
  paths: string[];
  onChoose: (path: string) => void;
  onRemove: () => void;
}

function Unused({ name, paths, onChoose, onRemove }: UnusedProps): ReactNode {
  return (
    <div className="row">
      <code className="clip">{name}</code>
      <span className="tag">uploaded, but not used</span>
      <span className="row push">
        <IconButton label={`Remove ${name}`} onClick={onRemove}>
          <X />
        </IconButton>
        {paths.length > 0 && (
          <Choice label={`Use ${name} for`} any="Use it for…" options={paths} value="" onChange={onChoose} />
        )}
      </span>
    </div>
  );
}
