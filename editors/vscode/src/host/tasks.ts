// Runs work that nobody awaits, and tells the user what went wrong.

import { setTimeout as sleep } from "node:timers/promises";
import { ClientClosedError } from "@cxagent/sdk";
import * as vscode from "vscode";
import { withoutLinks } from "../shared/phrases.js";

export const log = vscode.window.createOutputChannel("cxagent", { log: true });

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

export function logError(error: unknown): void {
  if (!(error instanceof ClientClosedError))
    log.error(error instanceof Error ? error : String(error));
}

export function showError(error: unknown): void {
  logError(error);
  if (error instanceof ClientClosedError) return;
  void vscode.window.showErrorMessage(withoutLinks(`cxagent: ${messageOf(error)}`));
}

/** Shows a notification, and gives the button that was chosen. */
export async function tell(text: string, ...buttons: string[]): Promise<string | undefined> {
  return vscode.window.showInformationMessage(withoutLinks(text), ...buttons);
}

export async function confirm(question: string, detail: string, button: string): Promise<boolean> {
  const options = { modal: true, detail };
  return (
    (await vscode.window.showWarningMessage(withoutLinks(question), options, button)) === button
  );
}

/**
 * Gives a function that starts `work` at once. All calls during a run, or within `pauseMs` after
 * it, lead to one more run.
 */
export function coalesced(pauseMs: number, work: () => unknown): () => void {
  let isRunning = false;
  let isWanted = false;
  const run = async () => {
    isRunning = true;
    while (isWanted) {
      isWanted = false;
      try {
        await work();
      } catch (error) {
        logError(error);
      }
      await sleep(pauseMs);
    }
    isRunning = false;
  };
  return () => {
    isWanted = true;
    if (!isRunning) void run();
  };
}

/** A part of the extension, whose listeners and views end with it. */
export class Part implements vscode.Disposable {
  readonly #owned: vscode.Disposable[] = [];

  protected own(...disposables: vscode.Disposable[]): void {
    this.#owned.push(...disposables);
  }

  dispose(): void {
    for (const disposable of this.#owned.splice(0)) disposable.dispose();
  }
}
