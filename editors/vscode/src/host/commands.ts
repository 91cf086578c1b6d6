import path from "node:path";
import type { protocol } from "@cxagent/sdk";
import * as vscode from "vscode";
import { mentionOf } from "../shared/words.js";
import type { ChatParts, ChatView } from "./chat-view.js";
import { fix } from "./fix.js";
import { isInside, realPath, uriOf, uriOfTab } from "./folders.js";
import { merge } from "./merge.js";
import {
  chooseEffort,
  chooseMode,
  chooseModel,
  chooseTrust,
  openConfig,
  setUp,
} from "./pickers.js";
import { chooseProgram } from "./program.js";
import { fileOfUri, type FileRef, type HunkRef, type Review } from "./review.js";
import { newInWorktree, openInTerminal, remove, rename, search } from "./session-commands.js";
import type { Sessions } from "./sessions.js";
import { showError } from "./tasks.js";

interface Parts extends ChatParts {
  chat: ChatView;
  sessions: Sessions;
  review: Review;
}

type Commands = Record<string, (...args: never[]) => unknown>;

/** Registers each command as `cxagent.NAME`. `package.json` gives them their titles and places. */
export function registerCommands(parts: Parts): vscode.Disposable[] {
  const all = {
    ...setupCommands(parts),
    ...chatCommands(parts),
    ...sessionCommands(parts),
    ...reviewCommands(parts),
  };
  return Object.entries(all).map(([name, run]) =>
    vscode.commands.registerCommand(`cxagent.${name}`, async (...args: never[]) => {
      try {
        await run(...args);
      } catch (error) {
        showError(error);
      }
    }),
  );
}

function setupCommands({ daemon }: Parts): Commands {
  return {
    connect: async () => (await daemon.connect()).connect(),
    chooseProgram,
    setUp: () => setUp(daemon),
    openConfig: () => openConfig(daemon),
    openFolder: () => vscode.commands.executeCommand("vscode.openFolder"),
    manageWorkspaceTrust: () => vscode.commands.executeCommand("workbench.trust.manage"),
  };
}

function chatCommands(parts: Parts): Commands {
  const { daemon, current, prompts, asks, chat } = parts;
  return {
    focus: () => chat.focus(),
    cancel: () => prompts.cancel(),
    continue: () => prompts.continue(),
    chooseModel: () => chooseModel(daemon, current),
    chooseEffort: () => chooseEffort(daemon, current),
    chooseMode: () => chooseMode(daemon, current),
    chooseTrust: () => chooseTrust(current),
    acceptEdit: (uri?: vscode.Uri) => asks.answerShown("allow", uri),
    rejectEdit: (uri?: vscode.Uri) => asks.answerShown("deny", uri),
    async addFile(uri = vscode.window.activeTextEditor?.document.uri) {
      if (uri?.scheme !== "file") throw new Error("open a file first");
      const file = realPath(uri.fsPath);
      const { cwd } = current;
      const name = cwd && isInside(cwd, file) ? path.relative(cwd, file) : file;
      await chat.focus();
      chat.post({ type: "insert", text: `${mentionOf(name)} ` });
    },
    async fix(document: vscode.TextDocument, problems: vscode.Diagnostic[]) {
      await chat.focus();
      await fix(parts, document, problems);
    },
  };
}

function sessionCommands({ daemon, current, sessions, prompts, chat }: Parts): Commands {
  const show = async (session?: protocol.Session) => {
    await Promise.all([current.show(session?.id), chat.focus()]);
  };
  /** A command gets its session from a row of the tree. From anywhere else it takes the shown one. */
  const chosen = (row?: protocol.Session) => {
    const session = row?.id ? row : current.session;
    if (!session) throw new Error("no session is shown");
    return session;
  };
  return {
    showSession: show,
    newSession: () => show(),
    newWorktreeSession: async () => (await newInWorktree(current)) && chat.focus(),
    async searchSessions() {
      const session = await search(sessions);
      if (session) await show(session);
    },
    renameSession: (row?: protocol.Session) => rename(daemon, chosen(row)),
    deleteSession: (row?: protocol.Session) => remove(daemon, chosen(row)),
    openInTerminal: async (row?: protocol.Session) =>
      openInTerminal(row?.id ? row : await current.require()),
    async merge(row?: protocol.Session) {
      const session = chosen(row);
      await current.show(session.id);
      await merge(prompts, session);
    },
    undo: () => prompts.runCommand("/undo", { sessionId: chosen().id }),
    redo: () => prompts.runCommand("/redo", { sessionId: chosen().id }),
  };
}

function reviewCommands({ changes, review }: Parts): Commands {
  /** The argument is a row of the tree, or the address of a diff editor, by default the active one. */
  const chosen = (given?: FileRef | vscode.Uri) => {
    const source = given ?? uriOfTab(vscode.window.tabGroups.activeTabGroup.activeTab);
    const ref = source instanceof vscode.Uri ? fileOfUri(source) : source;
    if (!ref) throw new Error("open a change first");
    return ref;
  };
  return {
    reviewSession: () => changes.show(undefined),
    reviewTurn: () => changes.showLastTurn(),
    openChange: (ref: FileRef) => review.open(ref),
    openChangedFile: (given?: FileRef | vscode.Uri) =>
      vscode.commands.executeCommand("vscode.open", uriOf(chosen(given).path)),
    takeBackFile: (given?: FileRef | vscode.Uri) => review.takeBackFile(chosen(given)),
    takeBackHunk: (given?: HunkRef | vscode.Uri) =>
      given && "hunk" in given ? review.takeBackHunk(given) : review.takeBackHunkAtCursor(),
  };
}
