// Finds the words in a text that mean something: mentions, commands and paths.

/** The paths after `@`. One with spaces is in double quotes. */
export function mentionsIn(text: string): string[] {
  const matches = text.matchAll(/(?<!\S)@(?:"([^"\n]+)"|(\S+))/g);
  return [...new Set([...matches].map(([, quoted, plain]) => quoted ?? plain ?? ""))];
}

export function mentionOf(path: string): string {
  return /\s/.test(path) ? `@"${path}"` : `@${path}`;
}

/** The `/command` or `@path` that ends at the cursor. */
export function wordToComplete(text: string, cursor: number): string | undefined {
  return /^\/[\w:.-]*$|(?<!\S)@\S*$/.exec(text.slice(0, cursor))?.[0];
}

export interface Place {
  path: string;
  /** Counted from 1. */
  line?: number;
  column?: number;
}

/** Reads `PATH`, `PATH:LINE`, `PATH:LINE:COLUMN` and `PATH#L12`. */
export function placeOf(link: string): Place {
  const [suffix = "", line, column] = /(?::|#L)(\d+)(?::(\d+)|-L?\d+)?$/.exec(link) ?? [];
  const path = link.slice(0, link.length - suffix.length);
  return {
    path,
    line: line ? Number(line) : undefined,
    column: column ? Number(column) : undefined,
  };
}

const MAX_PATH = 300;
const FILE = /^[\p{L}\p{N}_@.~/+-]*[\p{L}\p{N}_-]\.[a-z][a-z\d]{0,7}$/iu;
/** Without a folder or a line, only these tell a file from a name such as `console.log`. */
const KNOWN_ENDING =
  /\.(c|cc|cpp|cs|css|go|h|html|java|jsx?|json|kt|lock|lua|md|php|py|rb|rs|sh|sql|toml|tsx?|txt|xml|ya?ml)$/;

/** Whether a word names a file. A bare name counts only in code, where `Node.js` is not prose. */
export function isPath(word: string, { isCode }: { isCode: boolean }): boolean {
  if (word.length > MAX_PATH) return false;
  const { path, line } = placeOf(word);
  if (!FILE.test(path)) return false;
  return path.includes("/") || ((isCode || line !== undefined) && KNOWN_ENDING.test(path));
}

/** Cuts a text into pieces, of which those at the odd places are paths. */
export function splitAtPaths(text: string): string[] {
  const pieces = [];
  let end = 0;
  for (const match of text.matchAll(/[^\s()[\]{}<>"'`,;]+/g)) {
    if (match[0].length > MAX_PATH) continue;
    const word = match[0].replace(/[.:!?]+$/, "");
    if (!isPath(word, { isCode: false })) continue;
    pieces.push(text.slice(end, match.index), word);
    end = match.index + word.length;
  }
  return [...pieces, text.slice(end)];
}
