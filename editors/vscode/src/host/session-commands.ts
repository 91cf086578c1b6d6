// What the user can do with the sessions of the tree.

import type { protocol } from "@cxagent/sdk";
import * as vscode from "vscode";
import { titleOf } from "../shared/phrases.js";
import type { Current } from "./current.js";
import type { Daemon } from "./daemon.js";
import { findProgram } from "./program.js";
import type { Sessions } from "./sessions.js";
import { coalesced, confirm, messageOf, tell } from "./tasks.js";

export async function newInWorktree(current: Current): Promise<protocol.Session | undefined> {
  const name = await vscode.window.showInputBox({
    title: "New session in a worktree",
    prompt:
      "Name the session and its branch. The worktree starts at HEAD, without uncommitted changes.",
  });
  if (name === undefined) return undefined;
  const progress = { location: vscode.ProgressLocation.Notification, title: "Making the worktree" };
  return vscode.window.withProgress(progress, () =>
    current.create({ name: name.trim() || undefined, worktree: true }),
  );
}

export async function rename(daemon: Daemon, session: protocol.Session): Promise<void> {
  const value = session.name ?? "";
  const name = await vscode.window.showInputBox({ title: "Rename the session", value });
  if (name === undefined) return;
  await daemon.call("session/configure", { sessionId: session.id, name: name.trim() });
}

export async function remove(daemon: Daemon, session: protocol.Session): Promise<void> {
  const detail =
    "Its turns are cancelled. Its changes to your files stay, and can no longer be undone.";
  if (!(await confirm(`Delete the session "${titleOf(session)}"?`, detail, "Delete"))) return;
  const { keptWorktree, keptReason } = await daemon.call("session/delete", {
    sessionId: session.id,
  });
  if (keptWorktree) void tell(`The worktree ${keptWorktree} stays: ${keptReason}`);
}

export async function openInTerminal(session: protocol.Session): Promise<void> {
  const terminal = vscode.window.createTerminal({
    name: "cxagent",
    shellPath: await findProgram(),
    shellArgs: ["attach", session.id],
    cwd: session.cwd,
    iconPath: new vscode.ThemeIcon("comment-discussion"),
  });
  terminal.show();
}

interface Found extends vscode.QuickPickItem {
  session: protocol.Session;
}

/** Lets the user find a session by its title, or by words of its prompts and replies. */
export function search(sessions: Sessions): Promise<protocol.Session | undefined> {
  const picker = vscode.window.createQuickPick<Found>();
  picker.placeholder = "Search the titles, prompts and replies of this workspace's sessions";
  const update = coalesced(200, async () => {
    const query = picker.value.trim();
    const named = sessions.all.filter((session) =>
      titleOf(session).toLowerCase().includes(query.toLowerCase()),
    );
    picker.busy = true;
    try {
      const found = [...named, ...(await sessions.find(query || undefined))];
      const unique = new Map(found.map((session) => [session.id, session]));
      picker.title = undefined;
      picker.items = [...unique.values()].map((session) => ({
        session,
        label: titleOf(session),
        detail: session.match?.snippet,
        alwaysShow: true,
      }));
    } catch (error) {
      picker.title = messageOf(error);
    }
    picker.busy = false;
  });
  picker.onDidChangeValue(update);
  update();
  picker.show();
  return new Promise<protocol.Session | undefined>((resolve) => {
    picker.onDidAccept(() => resolve(picker.selectedItems[0]?.session));
    picker.onDidHide(() => resolve(undefined));
  }).finally(() => void picker.dispose());
}
