import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { download } from "../api/files";
import { DownloadLink } from "./Controls";
import { Dialog } from "./Dialog";
import { Refusal } from "./Feedback";

const FORMATS = {
  table: { csv: "CSV", parquet: "Parquet", jsonl: "JSON Lines" },
  model: { millrace: "Model file" },
};

interface ExportsProps {
  kind: keyof typeof FORMATS;
  digest: string;
  name: string;
  hasTrees?: boolean;
}

export function Exports({ kind, digest, name, hasTrees }: ExportsProps): ReactNode {
  const target = (extension: string): Target => {
    const file = `${name}.${extension}`;
    return { href: `/api/v1/artifacts/${digest}/export/${encodeURIComponent(file)}`, name: file };
  };
  return (
    <>
      {Object.entries(FORMATS[kind]).map(([extension, label]) => (
        <DownloadLink key={extension} {...target(extension)}>
          {label}
        </DownloadLink>
      ))}
      {kind === "model" && <Converted key={`zip ${digest}`} label="MLflow model" {...target("mlflow.zip")} />}
      {kind === "model" && hasTrees && <Converted key={digest} label="LightGBM trees" {...target("txt")} />}
    </>
  );
}

interface Target {
  href: string;
  name: string;
}

/** The server refuses what another library would misread, and a browser's own download would not say why. */
function Converted({ label, href, name }: Target & { label: string }): ReactNode {
  const fetching = useMutation({ mutationFn: () => download(href, name) });
  return (
    <>
      <DownloadLink href={href} name={name} instead={() => fetching.mutate()}>
        {label}
      </DownloadLink>
      {fetching.error && (
        <Dialog title={label} onClose={fetching.reset}>
          <Refusal error={fetching.error} />
        </Dialog>
      )}
    </>
  );
}
