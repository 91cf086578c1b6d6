import path from "node:path";
import type { protocol } from "@cxagent/sdk";
import * as vscode from "vscode";
import type { Chip } from "../shared/messages.js";
import type { Current } from "./current.js";
import type { Daemon } from "./daemon.js";
import { coalesced, Part } from "./tasks.js";
import { withheldOf } from "./withheld.js";

/** One line of a minified file can be the whole file. */
const MAX_VISIBLE_CHARACTERS = 16_000;

interface Offer extends Chip {
  read(): protocol.TextAttachment;
}

export function attachmentOf(
  document: vscode.TextDocument,
  range: vscode.Range,
): protocol.TextAttachment {
  const endsBeforeLine = range.end.character === 0 && !range.isSingleLine;
  return {
    type: "text",
    path: document.uri.fsPath,
    text: document.getText(range),
    startLine: range.start.line + 1,
    endLine: endsBeforeLine ? range.end.line : range.end.line + 1,
    unsaved: document.isDirty || undefined,
  };
}

/** Offers the active file and its selection for the next prompt. */
export class Chips extends Part {
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.#changed.event;
  #offers: Offer[] = [];
  /** A chip that was removed stays away until the user is somewhere else. */
  #removed: string[] = [];

  constructor(
    private readonly daemon: Daemon,
    private readonly current: Current,
  ) {
    super();
    const update = coalesced(100, () => this.#update());
    this.own(
      vscode.window.onDidChangeActiveTextEditor(update),
      vscode.window.onDidChangeTextEditorSelection(update),
      vscode.workspace.onDidChangeConfiguration(update),
      daemon.onDidChange(update),
      current.onDidSwitch(update),
    );
  }

  get shown(): Chip[] {
    const kept = this.#offers.filter(({ id }) => !this.#removed.includes(id));
    return kept.map(({ id, kind, label, path }) => ({ id, kind, label, path }));
  }

  remove(id: string): void {
    this.#removed.push(id);
    this.#changed.fire();
  }

  /** Reads the chips that the user saw when they sent a prompt. */
  read(ids: string[]): protocol.TextAttachment[] {
    return this.#offers.filter(({ id }) => ids.includes(id)).map((offer) => offer.read());
  }

  async #update(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const offers = editor && this.daemon.isConnected ? offersOf(editor) : [];
    // If the daemon can't say whether the file may go, it doesn't.
    let allowed: Offer[] = [];
    try {
      const { session, cwd = "" } = this.current;
      const asker = session ? { sessionId: session.id } : { cwd };
      const withheld = await withheldOf(
        this.daemon,
        asker,
        offers.map((offer) => offer.path),
      );
      allowed = offers.filter((offer) => !withheld.has(offer.path));
    } finally {
      this.#offers = allowed;
      if (offers.length > 0) {
        this.#removed = this.#removed.filter((id) => offers.some((offer) => offer.id === id));
      }
      this.#changed.fire();
    }
  }
}

function offersOf(editor: vscode.TextEditor): Offer[] {
  const { document, selection } = editor;
  if (document.uri.scheme !== "file") return [];
  const file = document.uri.fsPath;
  const name = path.basename(file);
  const settings = vscode.workspace.getConfiguration("cxagent");
  const offers: Offer[] = [];
  if (settings.get("attachActiveFile")) {
    const read = () => attachmentOf(document, visibleRange(editor));
    offers.push({ id: file, kind: "file", label: name, path: file, read });
  }
  if (settings.get("attachSelection") && !selection.isEmpty) {
    const attachment = attachmentOf(document, selection);
    const { startLine, endLine } = attachment;
    const lines = startLine === endLine ? `Line ${startLine}` : `Lines ${startLine}–${endLine}`;
    const id = `${file} ${document.offsetAt(selection.start)} ${document.offsetAt(selection.end)}`;
    const read = () => attachmentOf(document, selection);
    offers.push({ id, kind: "selection", label: lines, path: file, read });
  }
  return offers;
}

function visibleRange({ document, visibleRanges, selection }: vscode.TextEditor): vscode.Range {
  const start = visibleRanges[0]?.start ?? selection.start;
  const end = visibleRanges.at(-1)?.end ?? selection.end;
  const limit = document.positionAt(document.offsetAt(start) + MAX_VISIBLE_CHARACTERS);
  return new vscode.Range(start, end.isBefore(limit) ? end : limit);
}
