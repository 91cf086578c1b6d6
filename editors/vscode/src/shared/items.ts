import type { protocol } from "@cxagent/sdk";

/** One entry of the transcript. An item that changes is replaced by a new one with the same `id`. */
export type Item = PromptItem | TextItem | ToolItem | NoteItem | ReportItem | EndItem;

export interface PromptItem {
  kind: "prompt";
  id: string;
  text: string;
  /** `user` for a prompt that a person typed. */
  origin: string;
  by?: string;
  attachments: string[];
}

export interface TextItem {
  kind: "reply" | "reasoning";
  id: string;
  text: string;
  isStreaming: boolean;
}

export interface ToolItem {
  kind: "tool";
  id: string;
  callId: string;
  name: string;
  summary: string;
  state: "running" | "done" | "failed" | "refused";
  output: string;
  diff?: string;
  paths: string[];
  exitCode?: number;
  /** The session of the sub-agent that the call runs. */
  childId?: string;
}

export interface NoteItem {
  kind: "note";
  id: string;
  level: protocol.Level;
  text: string;
  /** Markdown that is folded away under the text. */
  detail?: string;
}

/** The output of a slash command. It is not in the log. */
export interface ReportItem {
  kind: "report";
  id: string;
  line: string;
  text: string;
}

export interface EndItem {
  kind: "end";
  id: string;
  turnId: string;
  /** Why the turn was not completed. */
  problem?: string;
  canContinue: boolean;
  changedFiles: number;
}

/** What has changed in a transcript. New items go to the end. */
export interface Patch {
  items: Item[];
  removed: string[];
  /** A text that has only grown is not sent again. */
  appended: [id: string, text: string][];
}

export function applyPatch(items: Map<string, Item>, patch: Patch): void {
  for (const id of patch.removed) items.delete(id);
  for (const item of patch.items) items.set(item.id, item);
  for (const [id, text] of patch.appended) {
    const item = items.get(id);
    if (item && "text" in item) items.set(id, { ...item, text: item.text + text });
  }
}
