import type { ReactNode } from "react";
import type { Options } from "../api/types";
import { plain, type Spelt } from "../lib/format";

/** What has been typed, by parameter. */
export type Typed = Record<string, string>;

/** The parameters that differ from `defaults`. They go as typed, so `1.10` keeps its zero. */
export function changedParams(defaults: Options, typed: Typed): Options {
  const changed = Object.entries(typed).filter(
    ([name, text]) => Object.hasOwn(defaults, name) && text !== plain(defaults[name]),
  );
  return Object.fromEntries(changed.map(([name, text]) => [name, toValue(text, defaults[name])]));
}

function toValue(text: string, fallback: unknown): unknown {
  if (typeof fallback === "string") return text;
  // Without a default to say that a list or map is wanted, the server would take one as text.
  if (fallback === null && /^\s*[[{]/.test(text)) {
    try {
      return JSON.parse(text);
    } catch {
      return text;
    }
  }
  return { $typed: text } satisfies Spelt;
}

export function ParamFields({
  defaults,
  typed,
  onChange,
}: {
  defaults: Options;
  typed: Typed;
  onChange: (typed: Typed) => void;
}): ReactNode {
  const entries = Object.entries(defaults);
  if (entries.length === 0) return <p className="muted">This pipeline has no parameters.</p>;
  return (
    <div className="fields">
      {entries.map(([name, fallback]) => {
        const value = Object.hasOwn(typed, name) ? typed[name] : plain(fallback);
        const field = {
          value,
          className: value === plain(fallback) ? "mono" : "mono changed",
          onChange: (event: { target: { value: string } }) => onChange({ ...typed, [name]: event.target.value }),
        };
        return (
          <label key={name}>
            <span>{name}</span>
            {typeof fallback === "boolean" ? (
              <select {...field}>
                <option>true</option>
                <option>false</option>
              </select>
            ) : (
              <input {...field} spellCheck={false} />
            )}
          </label>
        );
      })}
    </div>
  );
}
