import { Client, ProgramNotFoundError, type protocol, type WatchedEvent } from "@cxagent/sdk";
import * as vscode from "vscode";
import type { Stage } from "../shared/messages.js";
import { workspaceFolders } from "./folders.js";
import { findProgram } from "./program.js";
import { logError, messageOf, Part, showError, tell } from "./tasks.js";

/** The window's one connection. Nothing is started until `connect` or `call` is called. */
export class Daemon extends Part {
  config: protocol.ConfigReport | undefined;
  readonly #changed = new vscode.EventEmitter<void>();
  /** Fires when the stage, the config or the state of the connection changes. */
  readonly onDidChange = this.#changed.event;
  readonly #reported = new vscode.EventEmitter<WatchedEvent>();
  readonly onEvent = this.#reported.event;
  #client: Client | undefined;
  #connecting: Promise<Client> | undefined;
  #failure: Stage | undefined;

  constructor(private readonly version: string) {
    super();
    this.own(
      { dispose: () => void this.#client?.close() },
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.wake()),
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.#changed.fire()),
      vscode.workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration("cxagent.path")) this.#useNewProgram().catch(showError);
      }),
    );
  }

  get stage(): Stage {
    if (!vscode.workspace.isTrusted) return { kind: "restricted" };
    if (!vscode.workspace.workspaceFolders?.length) return { kind: "no-folder" };
    if (!this.config) return this.#failure ?? { kind: "starting" };
    return { kind: this.config.providers.length > 0 ? "ready" : "no-model" };
  }

  /** Work that the user didn't ask for checks this first, since a call starts a stopped daemon. */
  get isConnected(): boolean {
    return this.#client?.state === "connected";
  }

  /** Makes the first connection in the background. The stage says how that went. */
  wake(): void {
    if (!this.#client) this.connect().catch(logError);
  }

  async connect(): Promise<Client> {
    if (!vscode.workspace.isTrusted) throw new Error("trust this workspace first");
    if (workspaceFolders().length === 0) throw new Error("open a folder first");
    if (this.#client) return this.#client;
    this.#connecting ??= this.#connectFirst().finally(() => (this.#connecting = undefined));
    return this.#connecting;
  }

  readonly call: Client["call"] = async (method, ...rest) =>
    (await this.connect()).call(method, ...rest);

  setConfig(config: protocol.ConfigReport): void {
    this.config = config;
    this.#changed.fire();
  }

  async #connectFirst(): Promise<Client> {
    let client: Client | undefined;
    try {
      const command = [await findProgram()];
      const { version } = this;
      client = new Client({
        name: "vscode",
        version,
        label: vscode.workspace.name,
        command,
        onError: logError,
      });
      this.config = await client.call("config/get");
      this.#client = client;
      client.onState(() => this.#changed.fire());
      this.#watch(client).catch(showError);
      return client;
    } catch (error) {
      await client?.close();
      const kind = error instanceof ProgramNotFoundError ? "no-program" : "no-daemon";
      this.#failure = { kind, cause: messageOf(error) };
      throw error;
    } finally {
      this.#changed.fire();
    }
  }

  async #watch(client: Client): Promise<void> {
    for await (const event of client.daemonEvents()) {
      if (event.type === "config") this.setConfig(event.config);
      if (event.type === "subscribed") {
        client.call("config/get").then((config) => this.setConfig(config), logError);
      }
      this.#reported.fire(event);
    }
  }

  async #useNewProgram(): Promise<void> {
    if (!this.#client) return this.wake();
    if (await tell("The other cxagent is used once the window is reloaded.", "Reload")) {
      await vscode.commands.executeCommand("workbench.action.reloadWindow");
    }
  }
}

/** The variables for the methods that look for API keys. */
export function environment(): Record<string, string> {
  return { ...process.env } as Record<string, string>;
}
