import path from "node:path";
import type { protocol } from "@cxagent/sdk";
import * as vscode from "vscode";
import { count } from "../shared/phrases.js";
import type { Current } from "./current.js";
import type { Daemon } from "./daemon.js";
import type { FileRef, HunkRef, Review } from "./review.js";
import { coalesced, Part } from "./tasks.js";

type FileNode = FileRef & { file: protocol.ChangedFile; cwd: string };
type Node = FileNode | HunkRef;

const CHANGING_EVENTS = ["tool.finished", "turn.ended", "session.rewound", "session.redone"];

/** The view "Changes": the files that the shown session or one of its turns changed, and their hunks. */
export class ChangeTree extends Part implements vscode.TreeDataProvider<Node> {
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.#changed.event;
  readonly #view = vscode.window.createTreeView("cxagent.changes", { treeDataProvider: this });
  #turnId: string | undefined;

  constructor(
    private readonly daemon: Daemon,
    private readonly current: Current,
    private readonly review: Review,
  ) {
    super();
    const refresh = coalesced(500, () => {
      if (!daemon.isConnected) return;
      this.#changed.fire();
      review.refresh();
    });
    this.own(
      this.#view,
      daemon.onDidChange(refresh),
      current.onDidSwitch(() => this.#setScope(undefined)),
      current.onEvent(({ type }) => CHANGING_EVENTS.includes(type) && refresh()),
    );
  }

  /** Shows the changes of a turn, or without an id those of the whole session. */
  async show(turnId: string | undefined): Promise<void> {
    this.#setScope(turnId);
    await vscode.commands.executeCommand("cxagent.changes.focus");
  }

  async showLastTurn(): Promise<void> {
    const end = this.current.feed?.transcript.items.findLast(
      (item) => item.kind === "end" && item.changedFiles > 0,
    );
    if (end?.kind !== "end") throw new Error("no recent turn has changed a file");
    await this.show(end.turnId);
  }

  async getChildren(parent?: Node): Promise<Node[]> {
    if (parent) return this.review.hunks(parent);
    const files = await this.#listFiles();
    const scope = this.#turnId ? "one turn" : "the session";
    this.#view.description = files.length > 0 ? `${count(files.length, "file")} in ${scope}` : "";
    return files;
  }

  getTreeItem(node: Node): vscode.TreeItem {
    const command = { command: "cxagent.openChange", title: "Open", arguments: [node] };
    return { ...("hunk" in node ? hunkItem(node) : fileItem(node)), command };
  }

  #setScope(turnId: string | undefined): void {
    this.#turnId = turnId;
    const setContext = (key: string, value: boolean) =>
      void vscode.commands.executeCommand("setContext", key, value);
    setContext("cxagent.reviewsTurn", turnId !== undefined);
    setContext("cxagent.hasWorktree", Boolean(this.current.session?.worktree));
    this.#changed.fire();
  }

  async #listFiles(): Promise<FileNode[]> {
    const { session } = this.current;
    if (!session || session.parentId || !this.daemon.isConnected) return [];
    const scope = { sessionId: session.id, turnId: this.#turnId };
    const nodes = [];
    let offset: number | null | undefined;
    do {
      const page = await this.daemon.call("session/changes", { ...scope, offset });
      for (const file of page.files) {
        // A node goes to the window as a command's argument, so it leaves the diff behind.
        nodes.push({ ...scope, path: file.path, file: { ...file, diff: "" }, cwd: session.cwd });
      }
      offset = page.nextOffset;
    } while (offset);
    return nodes;
  }
}

function fileItem({ file, cwd, turnId }: FileNode): vscode.TreeItem {
  const folder = path.relative(cwd, path.dirname(file.path));
  const facts = [
    file.status !== "modified" && file.status,
    `+${file.linesAdded} −${file.linesRemoved}`,
    file.conflict && "someone else changed it too",
    file.uncertain && "may be someone else's change",
    folder,
  ].filter(Boolean);
  const hasHunks =
    file.status === "modified" && !file.caveat && file.linesAdded + file.linesRemoved > 0;
  return {
    id: `${turnId} ${file.path}`,
    resourceUri: vscode.Uri.file(file.path),
    iconPath: vscode.ThemeIcon.File,
    description: facts.join(" · "),
    tooltip: [file.path, facts.join(", "), file.caveat].filter(Boolean).join("\n"),
    contextValue: "file",
    collapsibleState: hasHunks ? vscode.TreeItemCollapsibleState.Collapsed : undefined,
  };
}

function hunkItem({ hunk: { start, added, removed } }: HunkRef): vscode.TreeItem {
  const firstLine = [...added, ...removed].find((line) => line.trim()) ?? "";
  return {
    label: `Line ${start + 1}`,
    description: `+${added.length} −${removed.length} · ${firstLine.trim().slice(0, 100)}`,
    contextValue: "hunk",
  };
}
