import "./editor.css";

import { memo, type ReactNode, type Ref } from "react";
import type { Diagnostic } from "../api/types";

/** A longer file is shown as plain text, which a browser lays out much faster. */
const MAX_COLOURED_LINES = 2000;
const TOKEN = /("(?:[^"\\]|\\.)*"|'[^']*')|((?:^|\s)#.*)|(\$\{?\w+\}?)|((?<![\w-])[\w-]+(?=:(?:\s|$)))/g;
const TOKEN_KINDS = ["quoted", "comment", "param", "key"];

interface EditorProps {
  source: string;
  /** Without it the text cannot be changed. */
  onChange?: (source: string) => void;
  problems?: Diagnostic[];
  ref?: Ref<HTMLTextAreaElement>;
}

/** A see-through text area over a coloured copy of its text, so that editing is the browser's own. */
export function Editor({ source, onChange, problems = [], ref }: EditorProps): ReactNode {
  const lines = source.split("\n");
  const isColoured = lines.length <= MAX_COLOURED_LINES && source.length < 100 * MAX_COLOURED_LINES;
  const byLine = new Map(problems.toReversed().map((problem) => [problem.line, problem]));
  return (
    <div className="editor">
      <div className={isColoured ? "sheet coloured" : "sheet"}>
        {isColoured && (
          <div aria-hidden>
            {lines.map((text, index) => (
              <Line key={index} text={text} problem={byLine.get(index + 1)} />
            ))}
          </div>
        )}
        <textarea
          ref={ref}
          aria-label="Pipeline file"
          value={source}
          readOnly={!onChange}
          onChange={(event) => onChange?.(event.target.value)}
          wrap="off"
          spellCheck={false}
          autoCapitalize="off"
          autoComplete="off"
        />
      </div>
    </div>
  );
}

const Line = memo(function Line({ text, problem }: { text: string; problem?: Diagnostic }): ReactNode {
  if (!problem) return <div className="line">{coloured(text)}</div>;
  const letters = [...text];
  const [start, end] = [problem.column - 1, problem.column - 1 + Math.max(problem.length, 1)];
  return (
    <div className={`line ${problem.severity}`}>
      {coloured(letters.slice(0, start).join(""))}
      <u>{letters.slice(start, end).join("")}</u>
      {coloured(letters.slice(end).join(""))}
      <span className="remark">{problem.message}</span>
    </div>
  );
});

function coloured(text: string): ReactNode[] {
  const period = TOKEN_KINDS.length + 1;
  return text.split(TOKEN).map((part, index) =>
    part && index % period ? (
      <span key={index} className={TOKEN_KINDS[(index % period) - 1]}>
        {part}
      </span>
    ) : (
      part
    ),
  );
}

/** Selects the place that a problem names. */
export function select(area: HTMLTextAreaElement, { line, column, length }: Diagnostic): void {
  const lines = area.value.split("\n");
  const lineStart = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  const offset = (letters: number): number =>
    lineStart + [...(lines[line - 1] ?? "")].slice(0, letters).join("").length;
  area.focus({ preventScroll: true });
  area.setSelectionRange(offset(column - 1), offset(column - 1 + length));
  area.previousElementSibling?.children[line - 1]?.scrollIntoView({ block: "center" });
}
