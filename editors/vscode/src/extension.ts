import type * as vscode from "vscode";
import { Asks } from "./host/asks.js";
import { Attention } from "./host/attention.js";
import { ChangeTree } from "./host/change-tree.js";
import { ChatView } from "./host/chat-view.js";
import { Chips } from "./host/chips.js";
import { registerCommands } from "./host/commands.js";
import { Current } from "./host/current.js";
import { Daemon } from "./host/daemon.js";
import { offerFixes } from "./host/fix.js";
import { serveOutputs } from "./host/outputs.js";
import { Prompts } from "./host/prompts.js";
import { Provisions } from "./host/provisions.js";
import { Review } from "./host/review.js";
import { SessionTree } from "./host/session-tree.js";
import { Sessions } from "./host/sessions.js";
import { log } from "./host/tasks.js";

/** Puts the parts together. It waits for nothing, so that it doesn't hold up the window. */
export function activate(context: vscode.ExtensionContext): void {
  const memory = context.workspaceState;
  const daemon = new Daemon((context.extension.packageJSON as { version: string }).version);
  const sessions = new Sessions(daemon);
  const current = new Current(daemon, memory);
  const provisions = new Provisions(daemon, sessions, current, memory);
  const prompts = new Prompts(daemon, current, provisions);
  const chips = new Chips(daemon, current);
  const asks = new Asks(daemon, current, memory);
  const review = new Review(daemon);
  const changes = new ChangeTree(daemon, current, review);
  const parts = { daemon, current, prompts, chips, asks, changes };
  const chat = new ChatView(context.extensionUri, parts);
  context.subscriptions.push(
    ...[daemon, sessions, current, provisions, chips, asks, review, changes, chat, log],
    new SessionTree(daemon, sessions, current),
    new Attention(sessions, (sessionId) => chat.shows(sessionId)),
    offerFixes(),
    serveOutputs(daemon, current),
    ...registerCommands({ ...parts, chat, sessions, review }),
  );
  // A workspace in which cxagent was never used starts no daemon until one of its views is opened.
  if (current.wasUsed) daemon.wake();
}
