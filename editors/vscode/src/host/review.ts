import path from "node:path";
import type { protocol } from "@cxagent/sdk";
import * as vscode from "vscode";
import { type Hunk, hunkAt, hunksOf, withoutBom, withoutHunk } from "../shared/hunks.js";
import { filesOf } from "../shared/phrases.js";
import type { Daemon } from "./daemon.js";
import { unsavedFiles } from "./folders.js";
import { confirm, Part, tell } from "./tasks.js";

const BEFORE = "cxagent-before";
const AFTER = "cxagent-after";

/** The change of one file by one turn, or without a `turnId` by the whole session. */
export interface FileRef {
  sessionId: string;
  turnId?: string;
  path: string;
}

/** A hunk, with the text that it was found in. */
export interface HunkRef extends FileRef {
  hunk: Hunk;
  after: string;
}

function uriOfSide(scheme: string, { sessionId, turnId = "", path }: FileRef): vscode.Uri {
  return vscode.Uri.from({
    scheme,
    path,
    query: new URLSearchParams({ sessionId, turnId }).toString(),
  });
}

export function fileOfUri(uri: vscode.Uri | undefined): FileRef | undefined {
  if (uri?.scheme !== BEFORE && uri?.scheme !== AFTER) return undefined;
  const query = new URLSearchParams(uri.query);
  return {
    sessionId: query.get("sessionId") ?? "",
    turnId: query.get("turnId") || undefined,
    path: uri.path,
  };
}

/**
 * Shows recorded changes in the diff editor, and takes them back. Both sides are read-only, because
 * the editor's own way to revert would be the user's edit: undo would skip the file, and the model
 * would not be told.
 */
export class Review extends Part implements vscode.TextDocumentContentProvider {
  readonly #changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.#changed.event;

  constructor(private readonly daemon: Daemon) {
    super();
    this.own(
      vscode.workspace.registerTextDocumentContentProvider(BEFORE, this),
      vscode.workspace.registerTextDocumentContentProvider(AFTER, this),
    );
  }

  async provideTextDocumentContent(uri: vscode.Uri): Promise<string> {
    const ref = fileOfUri(uri);
    const file = ref && (await this.#read(ref));
    if (!file) return "Nothing is left of this change.\n";
    return withoutBom((uri.scheme === BEFORE ? file.before : file.after) ?? "");
  }

  /** Reads the open diffs again. */
  refresh(): void {
    for (const { uri } of vscode.workspace.textDocuments)
      if (fileOfUri(uri)) this.#changed.fire(uri);
  }

  async open(ref: FileRef | HunkRef): Promise<void> {
    const file = await this.#read(ref);
    if (file && file.before == null && file.after == null) {
      void tell(
        `${path.basename(ref.path)} has no text to compare: ${file.caveat ?? "it is not a text file"}`,
      );
      return;
    }
    const title = `${path.basename(ref.path)} (${ref.turnId ? "turn" : "session"})`;
    const selection =
      "hunk" in ref ? new vscode.Range(ref.hunk.start, 0, ref.hunk.start, 0) : undefined;
    const sides = [uriOfSide(BEFORE, ref), uriOfSide(AFTER, ref)];
    await vscode.commands.executeCommand("vscode.diff", ...sides, title, { selection });
  }

  /** A file that was added or removed has no hunks, since it goes back only as a whole. */
  async hunks({ sessionId, turnId, path }: FileRef): Promise<HunkRef[]> {
    const ref = { sessionId, turnId, path };
    const { before, after, caveat } = (await this.#read(ref)) ?? {};
    // With a caveat, the texts may have keys hidden, and must not be written back.
    if (before == null || after == null || caveat) return [];
    return hunksOf(before, after).map((hunk) => ({ ...ref, hunk, after }));
  }

  async takeBackHunk({ sessionId, path, hunk, after }: HunkRef): Promise<void> {
    requireSaved(path);
    const content = withoutHunk(after, hunk);
    await this.daemon.call("session/revert", { sessionId, path, expected: after, content });
  }

  async takeBackHunkAtCursor(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const ref = fileOfUri(editor?.document.uri);
    if (!editor || !ref) return;
    const hunks = await this.hunks(ref);
    if (!hunks[0]) throw new Error("this file's change can only be taken back as a whole");
    const lines = (text: string) => withoutBom(text).replace(/\r\n?/g, "\n");
    const isLeft = editor.document.uri.scheme === BEFORE;
    if (isLeft) throw new Error("put the cursor on the change in the right side first");
    if (lines(editor.document.getText()) !== lines(hunks[0].after)) {
      this.refresh();
      throw new Error("the file has changed since this diff was opened; look at it again");
    }
    const hunk = hunkAt(
      hunks.map(({ hunk }) => hunk),
      editor.selection.active.line,
    );
    if (!hunk) throw new Error("put the cursor on a changed line first");
    await this.takeBackHunk({ ...hunks[0], hunk });
  }

  async takeBackFile(ref: FileRef): Promise<void> {
    const { sessionId, path: file } = ref;
    requireSaved(file);
    if (ref.turnId && !(await this.#mayLoseLaterChanges(ref))) return;
    const turnId = ref.turnId ?? (await this.#firstTurn(sessionId));
    const rewound = await this.daemon.call("session/rewind", { sessionId, turnId, paths: [file] });
    if (rewound.restored.length === 0) void tell(`Nothing was taken back. ${filesOf(rewound)}`);
  }

  async #read({ sessionId, turnId, path }: FileRef): Promise<protocol.ChangedFile | undefined> {
    const { files } = await this.daemon.call("session/changes", { sessionId, turnId, path });
    return files.find((file) => file.path === path);
  }

  /** A rewind takes back a turn and all later ones, which may be more than the diff shows. */
  async #mayLoseLaterChanges({ sessionId, turnId, path: file }: FileRef): Promise<boolean> {
    const newest = await this.daemon.call("session/rewind", {
      sessionId,
      paths: [file],
      dryRun: true,
    });
    if (newest.turnId === turnId) return true;
    const question = `A later turn has changed ${path.basename(file)} too.`;
    return confirm(
      question,
      "That change is taken back as well. Redo brings both back.",
      "Take Back Both",
    );
  }

  async #firstTurn(sessionId: string): Promise<string | undefined> {
    for (let after = 0; ;) {
      const params = { sessionId, after, limit: 100, skipDeltas: true };
      const { events } = await this.daemon.call("session/events", params);
      const started = events.find((event) => event.type === "turn.started");
      const last = events.at(-1);
      if (started || !last) return started?.turnId ?? undefined;
      after = last.seq;
    }
  }
}

function requireSaved(file: string): void {
  if (unsavedFiles().includes(file)) {
    throw new Error(`${path.basename(file)} has unsaved changes; save or revert it first`);
  }
}
