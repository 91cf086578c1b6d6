import * as vscode from "vscode";
import type { Patch } from "../shared/items.js";
import { type ChatState, type FromPage, PAGE_COMMANDS, type ToPage } from "../shared/messages.js";
import { titleOf } from "../shared/phrases.js";
import type { Asks } from "./asks.js";
import type { ChangeTree } from "./change-tree.js";
import type { Chips } from "./chips.js";
import type { Current } from "./current.js";
import type { Daemon } from "./daemon.js";
import type { Feed } from "./feed.js";
import { openLink } from "./links.js";
import { openOutput } from "./outputs.js";
import type { Prompts } from "./prompts.js";
import { coalesced, Part, showError } from "./tasks.js";

/** However fast events come, the page is drawn at most once in this time. */
const FRAME_MS = 80;
const NO_CHANGE: Patch = { items: [], removed: [], appended: [] };

export interface ChatParts {
  daemon: Daemon;
  current: Current;
  prompts: Prompts;
  chips: Chips;
  asks: Asks;
  changes: ChangeTree;
}

/** The view "Chat". Its page keeps only the draft, so it can be loaded again at any time. */
export class ChatView extends Part implements vscode.WebviewViewProvider {
  #view: vscode.WebviewView | undefined;
  /** What the page has got. It is absent until the page listens. */
  #sent: { feed?: Feed | null; state?: string } | undefined;
  readonly #waiting: ToPage[] = [];

  constructor(
    private readonly root: vscode.Uri,
    private readonly parts: ChatParts,
  ) {
    super();
    const { daemon, current, chips, asks, prompts } = parts;
    const options = { webviewOptions: { retainContextWhenHidden: true } };
    this.own(
      vscode.window.registerWebviewViewProvider("cxagent.chat", this, options),
      ...[daemon, current, chips, asks, prompts].map((part) => part.onDidChange(this.#draw)),
      prompts.onDidReturn((draft) => this.post({ type: "restore", draft })),
    );
  }

  shows(sessionId: string): boolean {
    return this.#view?.visible === true && this.parts.current.session?.id === sessionId;
  }

  async focus(): Promise<void> {
    await vscode.commands.executeCommand("cxagent.chat.focus");
    this.post({ type: "focus" });
  }

  post(message: ToPage): void {
    if (this.#sent) void this.#view?.webview.postMessage(message);
    else this.#waiting.push(message);
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    const dist = vscode.Uri.joinPath(this.root, "dist");
    this.#view = view;
    view.webview.options = { enableScripts: true, enableForms: true, localResourceRoots: [dist] };
    view.webview.html = pageOf(view.webview, dist);
    view.webview.onDidReceiveMessage((message: FromPage) =>
      this.#receive(message).catch(showError),
    );
    view.onDidDispose(() => (this.#view = this.#sent = undefined));
    this.parts.daemon.wake();
  }

  readonly #draw = coalesced(FRAME_MS, () => {
    if (!this.#sent || !this.#view) return;
    const state = this.#state();
    const json = JSON.stringify(state);
    if (json !== this.#sent.state) {
      this.post({ type: "state", state });
      this.#view.description = state.session && titleOf(state.session);
    }
    const feed = this.parts.current.feed ?? null;
    const isWhole = feed !== this.#sent.feed;
    const changes = feed?.transcript.takePatch() ?? NO_CHANGE;
    const patch = isWhole ? { ...NO_CHANGE, items: feed?.transcript.items ?? [] } : changes;
    if (isWhole || patch.items.length + patch.removed.length + patch.appended.length > 0) {
      this.post({ type: "transcript", patch, isWhole, hasEarlier: feed?.hasEarlier ?? false });
    }
    this.#sent = { feed, state: json };
  });

  #state(): ChatState {
    const { daemon, current, chips, asks, prompts } = this.parts;
    return {
      stage: daemon.stage,
      isConnected: daemon.isConnected,
      config: daemon.config,
      session: current.session,
      folder: current.cwd,
      asksForTrust: current.folder !== undefined && current.folder.trusted == null,
      newEdits: current.newEdits,
      delay: current.feed?.transcript.delay,
      command: prompts.runningCommand,
      chips: chips.shown,
      amended: asks.amended,
    };
  }

  async #receive(message: FromPage): Promise<void> {
    const { current, prompts, chips, asks, changes } = this.parts;
    const sessionId = current.session?.id ?? "";
    switch (message.type) {
      case "ready":
        this.#sent = {};
        this.#draw();
        for (const waiting of this.#waiting.splice(0)) this.post(waiting);
        return;
      case "focused":
        asks.isChatFocused = message.isFocused;
        return;
      case "command":
        if (PAGE_COMMANDS.includes(message.name)) {
          await vscode.commands.executeCommand(`cxagent.${message.name}`);
        }
        return;
      case "send": {
        const { draft, delivery } = message;
        return prompts.send({ ...draft, delivery, context: chips.read(message.chips) });
      }
      case "unqueue":
        return prompts.cancel(message.turnId);
      case "complete": {
        const { word } = message;
        return this.post({ type: "completions", word, completions: await prompts.complete(word) });
      }
      case "removeChip":
        return chips.remove(message.id);
      case "trust":
        return current.trust(message.trust);
      case "answer":
        return asks.answer(sessionId, message.answer);
      case "openAsk":
        return asks.open({ sessionId, askId: message.askId });
      case "openLink":
        return openLink(message.link, current.cwd ?? "/");
      case "openOutput":
        return openOutput(sessionId, message.callId);
      case "showEarlier":
        return current.showEarlier();
      case "showSession":
        return current.show(message.sessionId);
      case "review":
        return changes.show(message.turnId);
    }
  }
}

/** The policy lets the page load the extension's own files, and reach nothing else. */
function pageOf(webview: vscode.Webview, dist: vscode.Uri): string {
  const address = (name: string) =>
    webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
  const nonce = crypto.randomUUID();
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src ${webview.cspSource}`,
    "font-src data:",
    "img-src data:",
    "form-action 'none'",
    "base-uri 'none'",
  ];
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>cxagent</title>
    <link rel="stylesheet" href="${address("page.css")}">
  </head>
  <body><script nonce="${nonce}" src="${address("page.js")}"></script></body>
</html>`;
}
