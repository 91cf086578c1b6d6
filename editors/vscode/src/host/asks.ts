import path from "node:path";
import { AlreadyAnsweredError, NotFoundError } from "@cxagent/sdk";
import * as vscode from "vscode";
import { withFormatOf } from "../shared/hunks.js";
import type { Answer } from "../shared/messages.js";
import type { Current } from "./current.js";
import type { Daemon } from "./daemon.js";
import { openTabs, uriOfTab } from "./folders.js";
import {
  askOfUri,
  type AskRef,
  PROPOSED,
  ProposalFiles,
  UNCHANGED,
  uriOfAsk,
} from "./proposal-files.js";
import { coalesced, logError, Part, tell } from "./tasks.js";

/** Answers asks, and shows an edit that waits in the diff editor, where it can be amended. */
export class Asks extends Part {
  /** Whether the keyboard is in the chat. */
  isChatFocused = false;
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.#changed.event;
  readonly #files: ProposalFiles;

  constructor(
    private readonly daemon: Daemon,
    current: Current,
    memory: vscode.Memento,
  ) {
    super();
    this.#files = new ProposalFiles(daemon, memory);
    const options = { isCaseSensitive: true };
    const onEdit = ({ uri }: vscode.TextDocument) => askOfUri(uri) && this.#changed.fire();
    this.own(
      vscode.workspace.registerFileSystemProvider(PROPOSED, this.#files, options),
      vscode.workspace.registerFileSystemProvider(UNCHANGED, this.#files, {
        ...options,
        isReadonly: true,
      }),
      vscode.workspace.onDidChangeTextDocument(({ document }) => onEdit(document)),
      vscode.workspace.onDidCloseTextDocument(onEdit),
      daemon.onEvent(this.#closeAnswered),
      current.onEvent((event) => {
        const sessionId = current.session?.id;
        if (event.type !== "ask.opened" || !event.diff || !sessionId) return;
        this.#openBeside({ sessionId, askId: event.askId }).catch(logError);
      }),
    );
  }

  /** The ids of the asks whose proposed text the user has changed. */
  get amended(): string[] {
    return this.#files.known.filter((askId) => this.#amendment(askId) !== undefined);
  }

  /** Shows an edit because the user wants to see it. */
  async open(ref: AskRef): Promise<void> {
    if (await this.#show(ref, { preview: false })) return;
    void tell("This change can't be shown side by side. Its diff is in the chat.");
  }

  async answer(sessionId: string, answer: Answer): Promise<void> {
    const { askId, decision } = answer;
    try {
      if (this.#files.known.includes(askId)) await this.#files.detail({ sessionId, askId });
      const content = decision === "deny" ? undefined : this.#amendment(askId);
      // The daemon takes an amended text only with a plain `allow`.
      const amended = content === undefined ? {} : { content, decision: "allow" as const };
      await this.daemon.call("session/answer", { ...answer, ...amended, sessionId });
    } catch (error) {
      if (!(error instanceof AlreadyAnsweredError)) throw error;
      void tell("Someone else has answered this already.");
    }
    this.#closeAnswered();
  }

  /** Answers the edit of a diff editor, by default of the active one. */
  async answerShown(decision: "allow" | "deny", uri?: vscode.Uri): Promise<void> {
    const ref =
      askOfUri(uri) ?? askOfUri(uriOfTab(vscode.window.tabGroups.activeTabGroup.activeTab));
    if (ref) await this.answer(ref.sessionId, { askId: ref.askId, decision });
  }

  /** Shows an edit that has just come, and leaves the user's editor and keyboard where they are. */
  async #openBeside(ref: AskRef): Promise<void> {
    if (!vscode.workspace.getConfiguration("cxagent").get("openEdits")) return;
    const { activeTabGroup } = vscode.window.tabGroups;
    const mayCover = this.isChatFocused || !activeTabGroup.activeTab;
    const viewColumn = mayCover ? vscode.ViewColumn.Active : vscode.ViewColumn.Beside;
    try {
      await this.#show(ref, { viewColumn, preserveFocus: true, preview: false });
    } catch (error) {
      if (!(error instanceof AlreadyAnsweredError || error instanceof NotFoundError)) throw error;
    }
    // The answer may have come while the tab was opening.
    this.#closeAnswered();
  }

  async #show(ref: AskRef, options: vscode.TextDocumentShowOptions): Promise<boolean> {
    const { after, paths } = await this.#files.detail(ref);
    const file = paths?.[0];
    if (after == null || !file) return false;
    const sides = [uriOfAsk(UNCHANGED, ref, file), uriOfAsk(PROPOSED, ref, file)];
    const title = `${path.basename(file)} (proposed)`;
    await vscode.commands.executeCommand("vscode.diff", ...sides, title, options);
    return true;
  }

  #documentOf(askId: string): vscode.TextDocument | undefined {
    return vscode.workspace.textDocuments.find(
      ({ uri }) => uri.scheme === PROPOSED && askOfUri(uri)?.askId === askId,
    );
  }

  #amendment(askId: string): string | undefined {
    const after = this.#files.detailIfKnown(askId)?.after;
    const edited = this.#documentOf(askId)?.getText() ?? this.#files.saved[askId];
    if (after == null || edited === undefined) return undefined;
    const content = withFormatOf(after, edited);
    return content === after ? undefined : content;
  }

  /** Closes the tabs of the asks that anyone has answered. */
  readonly #closeAnswered = coalesced(100, async () => {
    const askOfTab = (tab: vscode.Tab) => askOfUri(uriOfTab(tab))?.askId;
    const held = new Set([
      ...this.#files.known,
      ...openTabs().flatMap((tab) => askOfTab(tab) ?? []),
    ]);
    if (held.size === 0 || !this.daemon.isConnected) return;
    const { asks } = await this.daemon.call("ask/list", {});
    for (const askId of held) {
      if (asks.some((ask) => ask.askId === askId)) continue;
      // A tab with unsaved text would close with a question.
      const document = this.#documentOf(askId);
      if (document?.isDirty) await document.save();
      const tabs = openTabs().filter((tab) => askOfTab(tab) === askId);
      await vscode.window.tabGroups.close(tabs, true);
      await this.#files.forget(askId);
    }
  });
}
