import { Download, Search, Upload } from "lucide-react";
import type { MouseEvent, ReactNode } from "react";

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

interface DownloadLinkProps {
  href: string;
  name: string;
  /** Takes the place of the browser's own download. */
  instead?: () => void;
  children: string;
}

export function DownloadLink({ href, name, instead, children }: DownloadLinkProps): ReactNode {
  const onClick = (event: MouseEvent): void => {
    if (!instead) return;
    event.preventDefault();
    instead();
  };
  return (
    <a className="button" href={href} download={name} onClick={onClick}>
      <Download /> {children}
    </a>
  );
}
