import { Download, Search, Upload } from "lucide-react";
import type { ReactNode } from "react";

export function IconButton({
  label,
  onClick,
  children,
}: {
  label: string;
  onClick: () => void;
  children: ReactNode;
}): ReactNode {
  return (
    <button type="button" className="icon" aria-label={label} title={label} onClick={onClick}>
      {children}
    </button>
  );
}

export function SearchBox({
  label,
  value,
  onChange,
}: {
  label: string;
  value: string;
  onChange: (value: string) => void;
}): ReactNode {
  return (
    <span className="search">
      <Search />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={value}
        onChange={(event) => onChange(event.target.value)}
      />
    </span>
  );
}

interface ChoiceProps {
  label: string;
  /** What the empty value is called, if there is one. */
  any?: string;
  options: readonly string[];
  value: string;
  onChange: (value: string) => void;
}

export function Choice({ label, any, options, value, onChange }: ChoiceProps): ReactNode {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.target.value)}>
      {any && <option value="">{any}</option>}
      {options.map((option) => (
        <option key={option} value={option}>
          {option}
        </option>
      ))}
    </select>
  );
}

export function Toggle({
  label,
  checked,
  onChange,
}: {
  label: string;
  checked: boolean;
  onChange: (checked: boolean) => void;
}): ReactNode {
  return (
    <label className="toggle">
      <input type="checkbox" checked={checked} onChange={(event) => onChange(event.target.checked)} />
      {label}
    </label>
  );
}

interface FilePickerProps {
  /** Says which picker this is, where several look alike. */
  label?: string;
  multiple?: boolean;
  onPick: (files: File[]) => void;
  children: string;
}

export function FilePicker({ label, multiple, onPick, children }: FilePickerProps): ReactNode {
  return (
    <label className="button">
      <Upload /> {children}
      <input
        type="file"
        className="unseen"
        aria-label={label}
        multiple={multiple}
        onChange={({ target }) => {
          if (target.files?.length) onPick([...target.files]);
          // So that the same file can be picked again once it has been edited.
          target.value = "";
        }}
      />
    </label>
  );
}

export function DownloadLink({ href, name, children }: { href: string; name: string; children: string }): ReactNode {
  return (
    <a className="button" href={href} download={name}>
      <Download /> {children}
    </a>
  );
}

const FORMATS = {
  table: { csv: "CSV", parquet: "Parquet", jsonl: "JSON Lines" },
  model: { millrace: "Model file", txt: "LightGBM trees" },
};

export function Exports({
  kind,
  digest,
  name,
  hasTrees,
}: {
  kind: keyof typeof FORMATS;
  digest: string;
  name: string;
  hasTrees?: boolean;
}): ReactNode {
  const formats = Object.entries(FORMATS[kind]).filter(([extension]) => extension !== "txt" || hasTrees);
  return formats.map(([extension, label]) => {
    const file = `${name}.${extension}`;
    return (
      <DownloadLink key={extension} href={`/api/v1/artifacts/${digest}/export/${encodeURIComponent(file)}`} name={file}>
        {label}
      </DownloadLink>
    );
  });
}
