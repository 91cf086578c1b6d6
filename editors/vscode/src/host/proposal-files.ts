import path from "node:path";
import type { protocol } from "@cxagent/sdk";
import * as vscode from "vscode";
import { withoutBom } from "../shared/hunks.js";
import type { Daemon } from "./daemon.js";

export const PROPOSED = "cxagent-proposed";
export const UNCHANGED = "cxagent-unchanged";
const STORED_TEXTS = "amendments";

export interface AskRef {
  sessionId: string;
  askId: string;
}

/** The address ends in the file's name, from which the editor knows the language. */
export function uriOfAsk(scheme: string, { sessionId, askId }: AskRef, file: string): vscode.Uri {
  const query = new URLSearchParams({ sessionId, askId }).toString();
  return vscode.Uri.from({ scheme, path: `/${path.basename(file)}`, query });
}

export function askOfUri(uri: vscode.Uri | undefined): AskRef | undefined {
  if (uri?.scheme !== PROPOSED && uri?.scheme !== UNCHANGED) return undefined;
  const query = new URLSearchParams(uri.query);
  return { sessionId: query.get("sessionId") ?? "", askId: query.get("askId") ?? "" };
}

/**
 * Serves both sides of an edit that waits for an answer. Saving the proposed side touches no file:
 * its text is kept with the workspace, so that it outlasts a reload, until the ask is closed.
 */
export class ProposalFiles implements vscode.FileSystemProvider {
  readonly onDidChangeFile = new vscode.EventEmitter<vscode.FileChangeEvent[]>().event;
  readonly #details = new Map<string, protocol.AskDetail>();

  constructor(
    private readonly daemon: Daemon,
    private readonly memory: vscode.Memento,
  ) {}

  /** The saved texts, by the id of their ask. */
  get saved(): Record<string, string> {
    return this.memory.get(STORED_TEXTS, {});
  }

  get known(): string[] {
    return [...this.#details.keys(), ...Object.keys(this.saved)];
  }

  detailIfKnown(askId: string): protocol.AskDetail | undefined {
    return this.#details.get(askId);
  }

  async detail(ref: AskRef): Promise<protocol.AskDetail> {
    const detail = this.#details.get(ref.askId) ?? (await this.daemon.call("ask/get", ref));
    this.#details.set(ref.askId, detail);
    return detail;
  }

  async forget(askId: string): Promise<void> {
    this.#details.delete(askId);
    const others = Object.entries(this.saved).filter(([id]) => id !== askId);
    await this.memory.update(STORED_TEXTS, Object.fromEntries(others));
  }

  async readFile(uri: vscode.Uri): Promise<Uint8Array> {
    const ref = askOfUri(uri);
    if (!ref) throw vscode.FileSystemError.FileNotFound(uri);
    const { before, after } = await this.detail(ref);
    const text = uri.scheme === PROPOSED ? (this.saved[ref.askId] ?? after) : before;
    // The mark makes the editor read UTF-8, whatever the setting `files.encoding` says.
    return Buffer.from(`\uFEFF${withoutBom(text ?? "")}`);
  }

  async writeFile(uri: vscode.Uri, content: Uint8Array): Promise<void> {
    const ref = askOfUri(uri);
    if (!ref) throw vscode.FileSystemError.NoPermissions(uri);
    const text = new TextDecoder().decode(content);
    await this.memory.update(STORED_TEXTS, { ...this.saved, [ref.askId]: text });
  }

  stat(): vscode.FileStat {
    return { type: vscode.FileType.File, ctime: 0, mtime: 0, size: 0 };
  }

  watch(): vscode.Disposable {
    return vscode.Disposable.from();
  }

  readDirectory = refuse;
  createDirectory = refuse;
  delete = refuse;
  rename = refuse;
}

function refuse(uri: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(uri);
}
