import type { protocol, WatchedEvent } from "@cxagent/sdk";
import * as vscode from "vscode";
import type { Daemon } from "./daemon.js";
import { isInside, workspaceFolders } from "./folders.js";
import { logError, Part } from "./tasks.js";

/** The list starts with this many sessions of each folder. The search finds older ones. */
const LISTED = 200;

/** The sessions of the workspace's folders and of their worktrees, kept current. */
export class Sessions extends Part {
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.#changed.event;
  #byId = new Map<string, protocol.Session>();
  #folders: string[] = [];
  /** Events wait for a listing that is under way, so that it can't undo them. */
  #lastUpdate = Promise.resolve();

  constructor(private readonly daemon: Daemon) {
    super();
    this.own(
      daemon.onEvent((event) => this.#enqueue(event)),
      vscode.workspace.onDidChangeWorkspaceFolders(() => {
        if (daemon.isConnected) this.#enqueue({ type: "subscribed" });
      }),
    );
  }

  /** The last active comes first. */
  get all(): protocol.Session[] {
    return [...this.#byId.values()].sort((a, b) => b.updatedAt.localeCompare(a.updatedAt));
  }

  /** Asks the daemon for the workspace's sessions. A query must match a prompt or a reply. */
  async find(query?: string): Promise<protocol.Session[]> {
    const list = (under: string) =>
      this.daemon.call("session/list", { under, query, limit: LISTED });
    const pages = await Promise.all(workspaceFolders().map(list));
    const found = pages.flatMap((page) => page.sessions);
    return [...new Map(found.map((session) => [session.id, session])).values()];
  }

  #enqueue(event: WatchedEvent): void {
    this.#lastUpdate = this.#lastUpdate.then(() => this.#apply(event)).catch(logError);
  }

  async #apply(event: WatchedEvent): Promise<void> {
    if (event.type === "subscribed") {
      this.#folders = workspaceFolders();
      this.#byId = new Map((await this.find()).map((session) => [session.id, session]));
    } else if (event.type === "deleted") {
      if (!this.#byId.delete(event.sessionId)) return;
    } else if (event.type === "changed") {
      const { session } = event;
      if (this.#isOurs(session)) this.#byId.set(session.id, session);
      else if (!this.#byId.delete(session.id)) return;
    }
    this.#changed.fire();
  }

  #isOurs({ parentId, cwd, worktree }: protocol.Session): boolean {
    const places = worktree ? [cwd, worktree.source] : [cwd];
    const isHere = (place: string) => this.#folders.some((folder) => isInside(folder, place));
    return !parentId && places.some(isHere);
  }
}
