// What the extension and the chat's page say to each other.

import type { protocol } from "@cxagent/sdk";
import type { Patch } from "./items.js";

/** How far the first run has come. Only `ready` shows the chat. */
export type Stage =
  | { kind: "starting" | "restricted" | "no-folder" | "no-model" | "ready" }
  | { kind: "no-program" | "no-daemon"; cause: string };

export interface Chip {
  id: string;
  kind: "file" | "selection";
  label: string;
  path: string;
}

export interface Image {
  name: string;
  mediaType: string;
  /** In base64. */
  data: string;
}

export interface Draft {
  text: string;
  images: Image[];
}

export interface Completion {
  /** What takes the place of the word. */
  text: string;
  detail?: string;
}

export interface ChatState {
  stage: Stage;
  isConnected: boolean;
  /** It is absent until the first prompt of a new session. */
  session?: protocol.Session;
  folder?: string;
  /** Whether nobody has decided yet if the folder is trusted. */
  asksForTrust: boolean;
  /** The edit mode that a new session would get. */
  newEdits?: protocol.EditMode;
  config?: protocol.ConfigReport;
  /** What the turn waits for, if that is not the model or a tool. */
  delay?: string;
  /** A slash command that has not ended. */
  command?: string;
  chips: Chip[];
  /** The asks whose proposed text the user has changed. */
  amended: string[];
}

export type ToPage =
  | { type: "state"; state: ChatState }
  | { type: "transcript"; patch: Patch; isWhole: boolean; hasEarlier: boolean }
  | { type: "restore"; draft: Draft }
  | { type: "insert"; text: string }
  | { type: "completions"; word: string; completions: Completion[] }
  | { type: "focus" };

export type Answer = Omit<protocol.Answer, "sessionId" | "content">;

/** The commands that the page may run, without their prefix `cxagent.`. */
export const PAGE_COMMANDS = [
  "cancel",
  "chooseEffort",
  "chooseMode",
  "chooseModel",
  "chooseProgram",
  "chooseTrust",
  "connect",
  "continue",
  "manageWorkspaceTrust",
  "openConfig",
  "openFolder",
  "setUp",
] as const;
export type PageCommand = (typeof PAGE_COMMANDS)[number];

export type Trust = "contained" | "trusted" | "untrusted";

export type FromPage =
  | { type: "ready" }
  | { type: "focused"; isFocused: boolean }
  | { type: "command"; name: PageCommand }
  | { type: "send"; draft: Draft; chips: string[]; delivery: "queue" | "steer" }
  | { type: "unqueue"; turnId: string }
  | { type: "complete"; word: string }
  | { type: "removeChip"; id: string }
  | { type: "trust"; trust: Trust }
  | { type: "answer"; answer: Answer }
  | { type: "openAsk"; askId: string }
  | { type: "openLink"; link: string }
  | { type: "openOutput"; callId: string }
  | { type: "showEarlier" }
  | { type: "showSession"; sessionId: string }
  | { type: "review"; turnId: string };
