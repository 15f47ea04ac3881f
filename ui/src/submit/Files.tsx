import { X } from "lucide-react";
import type { ReactNode } from "react";
import type { Outline } from "../api/types";
import { FilePicker, IconButton } from "../components/Controls";
import { Section } from "../components/Page";
import { Meter } from "../components/State";
import { counted, percent } from "../lib/format";
import { baseName, type Draft } from "./draft";

interface FilesProps {
  outline: Outline;
  files: Draft["files"];
  /** The share that has been sent, while an upload lasts. */
  progress?: number;
  onPick: (path: string, files: File[]) => void;
  onRemove: (path: string) => void;
}

export function Files({ outline, files, progress, onPick, onRemove }: FilesProps): ReactNode {
  const paths = [...outline.inputs, ...outline.plugins.filter((uses) => uses.endsWith(".wasm"))];
  if (paths.length === 0) return null;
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
      {paths.map((path) => {
        const uploads = Object.hasOwn(files, path) ? files[path] : undefined;
        const what = uploads?.length === 1 ? baseName(uploads[0]?.name ?? "") : counted(uploads?.length ?? 0, "file");
        return (
          <div key={path} className="row">
            <code className="clip">{path}</code>
            {uploads ? (
              <span className="tag accent">uploaded{what !== baseName(path) && ` ${what}`}</span>
            ) : (
              <span className="muted">from the server’s data root</span>
            )}
            <span className="row push">
              {uploads && (
                <IconButton label={`Remove the upload for ${path}`} onClick={() => onRemove(path)}>
                  <X />
                </IconButton>
              )}
              <FilePicker multiple label={`Upload ${path}`} onPick={(picked) => onPick(path, picked)}>
                Upload
              </FilePicker>
            </span>
          </div>
        );
      })}
    </Section>
  );
}
