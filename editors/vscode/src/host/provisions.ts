import { NameTakenError, NotFoundError, type Tool } from "@cxagent/sdk";
import * as vscode from "vscode";
import { isBusy } from "../shared/phrases.js";
import type { Current } from "./current.js";
import type { Daemon } from "./daemon.js";
import { DIAGNOSTICS, diagnosticsTool } from "./diagnostics.js";
import { unsavedFiles } from "./folders.js";
import type { Sessions } from "./sessions.js";
import { coalesced, log, Part } from "./tasks.js";

const STORED_IDS = "prompted";
const MAX_REMEMBERED = 100;

/**
 * Tells the shown session and the running ones which files are unsaved, whoever started their turns.
 * Only those that were prompted from here get the editor's tool, since a new tool changes the prompt.
 */
export class Provisions extends Part {
  readonly #tools: Tool[];
  /** The unsaved files that each session was last told of, as JSON. */
  readonly #told = new Map<string, string>();
  readonly #withTools = new Set<string>();

  constructor(
    private readonly daemon: Daemon,
    private readonly sessions: Sessions,
    private readonly current: Current,
    private readonly memory: vscode.Memento,
  ) {
    super();
    this.#tools = [diagnosticsTool(daemon)];
    const update = coalesced(20, () => this.#update());
    this.own(
      vscode.workspace.onDidChangeTextDocument(update),
      vscode.workspace.onDidSaveTextDocument(update),
      vscode.workspace.onDidCloseTextDocument(update),
      vscode.window.tabGroups.onDidChangeTabs(update),
      sessions.onDidChange(update),
      current.onDidSwitch(update),
    );
  }

  /** Makes a session ready for a prompt, and gives the names of the tools that it got. */
  async prepare(sessionId: string): Promise<string[]> {
    const others = this.#prompted.filter((id) => id !== sessionId);
    await this.memory.update(STORED_IDS, [sessionId, ...others].slice(0, MAX_REMEMBERED));
    await this.#tellUnsaved(sessionId, unsavedFiles());
    return (await this.#giveTools(sessionId)) ? [DIAGNOSTICS] : [];
  }

  get #prompted(): string[] {
    return this.memory.get<string[]>(STORED_IDS, []);
  }

  async #update(): Promise<void> {
    if (!this.daemon.isConnected) return;
    const unsaved = unsavedFiles();
    const ids = this.sessions.all.filter(isBusy).map((session) => session.id);
    const shown = this.current.session;
    if (shown && !shown.parentId) ids.push(shown.id);
    for (const id of new Set([...ids, ...this.#told.keys()])) {
      try {
        await this.#tellUnsaved(id, unsaved);
        if (this.#prompted.includes(id) && !this.#withTools.has(id)) await this.#giveTools(id);
      } catch (error) {
        if (!(error instanceof NotFoundError)) throw error;
        this.#told.delete(id);
      }
    }
  }

  async #tellUnsaved(sessionId: string, unsaved: string[]): Promise<void> {
    const json = JSON.stringify(unsaved);
    if ((this.#told.get(sessionId) ?? "[]") === json) return;
    const client = await this.daemon.connect();
    await client.provide(sessionId, { unsaved });
    if (unsaved.length > 0) this.#told.set(sessionId, json);
    else this.#told.delete(sessionId);
  }

  async #giveTools(sessionId: string): Promise<boolean> {
    const client = await this.daemon.connect();
    this.#withTools.add(sessionId);
    try {
      await client.provide(sessionId, { tools: this.#tools });
      return true;
    } catch (error) {
      if (!(error instanceof NameTakenError)) throw error;
      log.info(`Another editor serves the tool ${DIAGNOSTICS} for the session ${sessionId}.`);
      return false;
    }
  }
}
