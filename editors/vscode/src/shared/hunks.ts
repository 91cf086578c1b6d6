// Compares whole texts line by line. No function here changes a line's ending by itself.

import { diffArrays } from "diff";

const BOM = "\uFEFF";
/** Two texts that take longer than this to compare count as one hunk. */
const MAX_DIFF_MS = 1_000;

/** One run of changed lines. */
export interface Hunk {
  /** Where it begins in the new text, counted from 0. */
  start: number;
  removed: string[];
  added: string[];
}

function linesOf(text: string): string[] {
  return text.match(/[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+/g) ?? [];
}

function bare(line: string): string {
  return line.replace(/[\r\n]+$/, "");
}

function compare(before: string[], after: string[]): Hunk[] {
  const parts = diffArrays(before, after, { timeout: MAX_DIFF_MS });
  if (!parts) return [{ start: 0, removed: before, added: after }];
  const hunks: Hunk[] = [];
  let line = 0;
  let open: Hunk | undefined;
  for (const part of parts) {
    if (part.added || part.removed) {
      if (!open) hunks.push((open = { start: line, removed: [], added: [] }));
      open[part.added ? "added" : "removed"] = part.value;
    } else {
      open = undefined;
    }
    if (!part.removed) line += part.value.length;
  }
  return hunks;
}

export function hunksOf(before: string, after: string): Hunk[] {
  return compare(linesOf(before), linesOf(after));
}

/** Gives the new text with one of its hunks taken back. */
export function withoutHunk(after: string, { start, removed, added }: Hunk): string {
  const lines = linesOf(after);
  return [...lines.slice(0, start), ...removed, ...lines.slice(start + added.length)].join("");
}

/** Finds the hunk at a line of the new text. Lines that were only removed lie between two lines. */
export function hunkAt(hunks: Hunk[], line: number): Hunk | undefined {
  return (
    hunks.find(({ start, added }) => line >= start && line < start + added.length) ??
    hunks.find(({ start, added }) => added.length === 0 && (line === start || line === start - 1))
  );
}

export function withoutBom(text: string): string {
  return text.startsWith(BOM) ? text.slice(1) : text;
}

/**
 * An editor drops a byte order mark, and gives all lines the same ending. This takes what it made
 * of `original`, and puts back the mark and the endings of the lines that were not edited.
 */
export function withFormatOf(original: string, edited: string): string {
  const originals = linesOf(withoutBom(original));
  const lines = linesOf(edited);
  const alike = (line: string) => (line === bare(line) ? line : `${bare(line)}\n`);
  const pieces = [original.startsWith(BOM) ? [BOM] : []];
  let kept = 0;
  let line = 0;
  for (const { start, removed, added } of compare(originals.map(alike), lines.map(alike))) {
    const unchanged = start - line;
    pieces.push(originals.slice(kept, kept + unchanged), lines.slice(start, start + added.length));
    kept += unchanged + removed.length;
    line = start + added.length;
  }
  return [...pieces, originals.slice(kept)].flat().join("");
}
