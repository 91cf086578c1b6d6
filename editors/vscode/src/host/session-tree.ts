import path from "node:path";
import type { protocol } from "@cxagent/sdk";
import * as vscode from "vscode";
import { costOf, count, isBusy, titleOf } from "../shared/phrases.js";
import type { Current } from "./current.js";
import type { Daemon } from "./daemon.js";
import type { Sessions } from "./sessions.js";
import { coalesced, Part } from "./tasks.js";

/** The view "Sessions", whose badge counts the open asks. */
export class SessionTree extends Part implements vscode.TreeDataProvider<protocol.Session> {
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.#changed.event;
  readonly #view = vscode.window.createTreeView("cxagent.sessions", { treeDataProvider: this });

  constructor(
    private readonly daemon: Daemon,
    private readonly sessions: Sessions,
    private readonly current: Current,
  ) {
    super();
    const refresh = coalesced(250, () => {
      const value = sessions.all.reduce((sum, session) => sum + session.asks.length, 0);
      this.#view.badge = value > 0 ? { value, tooltip: count(value, "open ask") } : undefined;
      this.#changed.fire();
    });
    this.own(this.#view, sessions.onDidChange(refresh), current.onDidSwitch(refresh));
  }

  getChildren(): protocol.Session[] {
    this.daemon.wake();
    return this.sessions.all;
  }

  getTreeItem(session: protocol.Session): vscode.TreeItem {
    const title = titleOf(session);
    const [state, icon, colour] = stateOf(session);
    const isShown = session.id === this.current.session?.id;
    const isAmbiguous = (vscode.workspace.workspaceFolders?.length ?? 0) > 1;
    const place = session.worktree?.branch ?? (isAmbiguous && path.basename(session.cwd));
    const { changes, merge } = session;
    const isMerged = merge?.outcome === "merged" || merge?.outcome === "up-to-date";
    const work = isMerged
      ? "merged"
      : changes?.files && `+${changes.linesAdded} −${changes.linesRemoved}`;
    const facts = [isShown && "shown", state, place, work, costOf(session.usage)].filter(Boolean);
    const updated = new Date(session.updatedAt).toLocaleString();
    return {
      id: session.id,
      label: title,
      description: facts.join(" · "),
      tooltip: [session.title, session.activity, session.cwd, `Last active ${updated}`]
        .filter(Boolean)
        .join("\n"),
      iconPath: new vscode.ThemeIcon(icon, colour ? new vscode.ThemeColor(colour) : undefined),
      contextValue: session.worktree ? "worktree" : "session",
      accessibilityInformation: { label: [title, ...facts].join(", ") },
      command: { command: "cxagent.showSession", title: "Show", arguments: [session] },
    };
  }
}

function stateOf(session: protocol.Session): [state: string, icon: string, colour?: string] {
  const { asks, status, lastOutcome } = session;
  if (asks.length > 0) return [count(asks.length, "ask"), "bell-dot", "list.warningForeground"];
  if (isBusy(session)) return [status, status === "running" ? "loading~spin" : "watch"];
  if (lastOutcome === "cancelled") return [lastOutcome, "circle-slash"];
  if (lastOutcome && lastOutcome !== "completed") {
    return [lastOutcome, "error", "list.errorForeground"];
  }
  return ["", session.worktree ? "git-branch" : "comment"];
}
