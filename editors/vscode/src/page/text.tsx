// The ways to show a text that a model or a tool wrote.

import { memo } from "preact/compat";
import { useRef } from "preact/hooks";
import { revealed } from "../shared/phrases.js";
import { splitAtPaths } from "../shared/words.js";
import { htmlOf, piecesOf } from "./markdown.js";

export function Icon({ name, label }: { name: string; label?: string }) {
  const spin = name === "loading" ? " codicon-modifier-spin" : "";
  const classes = `codicon codicon-${name}${spin}`;
  if (!label) return <span class={classes} aria-hidden="true" />;
  return <span class={classes} role="img" aria-label={label} title={label} />;
}

export function Markdown({ text, isStreaming = false }: { text: string; isStreaming?: boolean }) {
  const pieces = useRef<string[]>([]);
  // A whole text is drawn as one, since the target of a link may be defined further down.
  pieces.current = isStreaming ? piecesOf(text, pieces.current) : [text];
  return (
    <div class="markdown">
      {pieces.current.map((piece, index) => (
        <Piece key={index} text={piece} isStreaming={isStreaming} />
      ))}
    </div>
  );
}

const Piece = memo(({ text, isStreaming }: { text: string; isStreaming: boolean }) => (
  <div dangerouslySetInnerHTML={{ __html: htmlOf(text, { isStreaming }) }} />
));

export function Link({ to, label = to }: { to: string; label?: string }) {
  return (
    <a role="link" tabIndex={0} data-link={to} title={to}>
      {label}
    </a>
  );
}

export function Linked({ text }: { text: string }) {
  return <>{splitAtPaths(text).map((piece, index) => (index % 2 ? <Link to={piece} /> : piece))}</>;
}

/** Text whose lines and blanks matter. It can be scrolled by keyboard. */
export function Verbatim({ text }: { text: string }) {
  return (
    <pre class="verbatim" tabIndex={0}>
      <Linked text={text.trimEnd()} />
    </pre>
  );
}

const DIFF_CLASSES: Record<string, string> = { "+": "added", "-": "removed", "@": "muted" };

export function Diff({ diff }: { diff: string }) {
  const all = diff.replace(/\r?\n$/, "").split(/\r?\n/);
  // The card names the file already, unless there are several.
  const isOneFile = all.filter((line) => line.startsWith("+++ ")).length === 1;
  const start = all.findIndex((line) => line.startsWith("@@"));
  const lines = isOneFile && start > 0 ? all.slice(start) : all;
  return (
    <pre class="verbatim diff" tabIndex={0}>
      {lines.map((line) => (
        <div class={DIFF_CLASSES[line.charAt(0)]}>{revealed(line)}</div>
      ))}
    </pre>
  );
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}
