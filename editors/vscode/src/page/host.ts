// The page's only way out: messages to the extension.

import type { FromPage, PageCommand, ToPage } from "../shared/messages.js";

declare function acquireVsCodeApi(): {
  postMessage(message: FromPage): void;
  getState(): { draft?: string } | undefined;
  setState(state: { draft: string }): void;
};

const api = acquireVsCodeApi();

export function post(message: FromPage): void {
  api.postMessage(message);
}

export function run(name: PageCommand): void {
  post({ type: "command", name });
}

/** Gives the function that ends the listening. */
export function listen(listener: (message: ToPage) => void): () => void {
  const receive = (event: MessageEvent<ToPage>) => listener(event.data);
  addEventListener("message", receive);
  return () => removeEventListener("message", receive);
}

export function storedDraft(): string {
  return api.getState()?.draft ?? "";
}

export function storeDraft(draft: string): void {
  api.setState({ draft });
}
