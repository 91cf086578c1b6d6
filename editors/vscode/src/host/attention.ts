import * as vscode from "vscode";
import { count, isBusy, titleOf } from "../shared/phrases.js";
import type { Sessions } from "./sessions.js";
import { coalesced, Part, showError, tell } from "./tasks.js";

/** Says in the status bar what runs and what waits, and tells of an ask that is out of sight. */
export class Attention extends Part {
  readonly #item = vscode.window.createStatusBarItem("cxagent", vscode.StatusBarAlignment.Right);
  #knownAsks = new Set<string>();

  constructor(
    private readonly sessions: Sessions,
    private readonly isInSight: (sessionId: string) => boolean,
  ) {
    super();
    this.#item.name = "cxagent";
    const update = coalesced(250, () => {
      this.#showStatus();
      this.#tellOfAsks();
    });
    this.own(this.#item, sessions.onDidChange(update));
  }

  #showStatus(): void {
    const busy = this.sessions.all.filter(isBusy);
    const asking = busy.filter((session) => session.asks.length > 0);
    const first = asking[0] ?? busy[0];
    if (!first) return this.#item.hide();
    const asks = asking.flatMap((session) => session.asks).length;
    const text = asks > 0 ? count(asks, "ask") : `${busy.length} running`;
    this.#item.text = `$(${asks > 0 ? "bell-dot" : "loading~spin"}) cxagent: ${text}`;
    this.#item.accessibilityInformation = { label: `cxagent: ${text}` };
    this.#item.backgroundColor =
      asks > 0 ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    this.#item.command = { command: "cxagent.showSession", title: "Show", arguments: [first] };
    this.#item.show();
  }

  #tellOfAsks(): void {
    const known = this.#knownAsks;
    this.#knownAsks = new Set();
    for (const session of this.sessions.all) {
      for (const { askId } of session.asks) this.#knownAsks.add(askId);
      const ask = session.asks.find(({ askId }) => !known.has(askId));
      if (!ask || this.isInSight(session.id)) continue;
      tell(`"${titleOf(session)}" asks: ${ask.summary}`, "Show")
        .then((button) => button && vscode.commands.executeCommand("cxagent.showSession", session))
        .catch(showError);
    }
  }
}
