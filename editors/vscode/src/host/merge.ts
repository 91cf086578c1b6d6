import type { protocol } from "@cxagent/sdk";
import * as vscode from "vscode";
import type { Prompts } from "./prompts.js";
import { tell } from "./tasks.js";

const WAYS = [
  { label: "Merge", detail: "Keeps the branch's commits, and the worktree", flags: "" },
  { label: "Squash", detail: "Makes one commit of it all", flags: " --squash" },
  { label: "Merge, and remove the worktree", flags: " --remove" },
  { label: "Squash, and remove the worktree", flags: " --squash --remove" },
];

/** Merges the shown session's worktree. What came of it is shown in the chat. */
export async function merge(prompts: Prompts, session: protocol.Session): Promise<void> {
  if (!session.worktree) throw new Error("this session has no worktree to merge");
  const way = await vscode.window.showQuickPick(WAYS, {
    title: `Merge ${session.worktree.branch}`,
  });
  if (!way) return;
  const line = `/merge${way.flags}`;
  const params = { sessionId: session.id };
  const { outcome } = (await prompts.runCommand(line, params)) as protocol.Merged;
  if (outcome !== "conflict" && outcome !== "check-failed") return;
  const problem =
    outcome === "conflict" ? "The merge has conflicts." : "The check fails after the merge.";
  if (await tell(`${problem} Nothing was merged.`, "Let the Agent Resolve It")) {
    await prompts.runCommand(`${line} --resolve`, params);
  }
}
