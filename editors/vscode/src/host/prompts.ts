import type { protocol } from "@cxagent/sdk";
import * as vscode from "vscode";
import type { Completion, Draft } from "../shared/messages.js";
import { mentionOf } from "../shared/words.js";
import type { Current } from "./current.js";
import type { Daemon } from "./daemon.js";
import { mentionedFiles } from "./mentions.js";
import type { Provisions } from "./provisions.js";
import { withheldOf } from "./withheld.js";

const MAX_COMPLETIONS = 30;

export interface Submission extends Draft {
  /** What the editor adds by itself. It is left out for a secret or denied file. */
  context?: protocol.TextAttachment[];
  delivery?: protocol.Delivery;
}

/** Sends prompts and slash commands to the shown session. */
export class Prompts {
  readonly #returned = new vscode.EventEmitter<Draft>();
  /** Gives back what the model never saw, for the composer. */
  readonly onDidReturn = this.#returned.event;
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.#changed.event;
  readonly #running = new Set<protocol.RunCommand>();
  /** Prompts leave in the order in which they were typed. */
  #lastSend: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly daemon: Daemon,
    private readonly current: Current,
    private readonly provisions: Provisions,
  ) {}

  /** The slash command that the shown session is still working on. */
  get runningCommand(): string | undefined {
    return [...this.#running].find(({ sessionId }) => sessionId === this.current.session?.id)?.line;
  }

  async send(submission: Submission): Promise<void> {
    const { text, images } = submission;
    try {
      const session = await this.current.require();
      if (await this.#isCommand(session, text)) {
        await this.runCommand(text, await this.#paramsOf(session, submission));
        return;
      }
      const sent = Promise.allSettled([this.#lastSend]).then(async () => {
        const params = await this.#paramsOf(session, submission);
        await this.daemon.call("session/prompt", { ...params, text });
      });
      this.#lastSend = sent;
      await sent;
    } catch (error) {
      this.#returned.fire({ text, images });
      throw error;
    }
  }

  /** Runs a slash command, shows its output, and gives its data. */
  async runCommand(line: string, params?: Omit<protocol.RunCommand, "line">): Promise<unknown> {
    const sessionId = params?.sessionId ?? (await this.current.require()).id;
    const request = { ...params, sessionId, line };
    this.#running.add(request);
    this.#changed.fire();
    const output = await this.daemon.call("session/command", request).finally(() => {
      this.#running.delete(request);
      this.#changed.fire();
    });
    const data = output.data as { sessionId?: unknown; prompt?: unknown } | null | undefined;
    let shownId = sessionId;
    if (typeof data?.sessionId === "string") await this.current.show((shownId = data.sessionId));
    if (typeof data?.prompt === "string") this.#returned.fire({ text: data.prompt, images: [] });
    if (output.text) this.current.report(shownId, line, output.text);
    return output.data;
  }

  /** Cancels one turn, or all of the session's and its plugins' commands. */
  async cancel(turnId?: string): Promise<void> {
    const sessionId = this.current.session?.id;
    if (!sessionId) return;
    if (!turnId) await this.daemon.call("command/cancel", { sessionId });
    const { unsent } = await this.daemon.call("session/cancel", { sessionId, turnId });
    if (unsent.length > 0) this.#returned.fire({ text: unsent.join("\n\n"), images: [] });
  }

  async continue(): Promise<void> {
    const sessionId = (await this.current.require()).id;
    await this.provisions.prepare(sessionId);
    await this.daemon.call("session/continue", { sessionId });
  }

  async complete(word: string): Promise<Completion[]> {
    const { session, cwd } = this.current;
    const query = word.slice(1);
    if (!cwd) return [];
    if (word.startsWith("@")) {
      const params = { path: cwd, query, limit: MAX_COMPLETIONS };
      const { files } = await this.daemon.call("folder/files", params);
      return files.map((file) => ({ text: mentionOf(file) }));
    }
    // Only a session has its folder's own commands.
    const sessionId = (session ?? (await this.current.require())).id;
    const { commands } = await this.daemon.call("command/list", { sessionId });
    return commands
      .filter(({ name }) => name.startsWith(query))
      .map(({ name, description }) => ({ text: `/${name}`, detail: description }));
  }

  /** A text that starts with any other `/word`, such as a path, is a prompt. */
  async #isCommand(session: protocol.Session, text: string): Promise<boolean> {
    const word = /^\/(\S+)/.exec(text)?.[1];
    if (!word) return false;
    const { commands } = await this.daemon.call("command/list", { sessionId: session.id });
    return commands.some(({ name }) => name === word);
  }

  async #paramsOf({ id: sessionId, cwd }: protocol.Session, submission: Submission) {
    const { text, images, context = [], delivery } = submission;
    const files = context.map((attachment) => attachment.path ?? "");
    const withheld = await withheldOf(this.daemon, { sessionId }, files);
    const attachments: protocol.Attachment[] = [
      ...context.filter((attachment) => !withheld.has(attachment.path ?? "")),
      ...(await mentionedFiles(cwd, text)),
      ...images.map(({ mediaType, data }) => ({ type: "image" as const, mediaType, data })),
    ];
    const allow = await this.provisions.prepare(sessionId);
    return { sessionId, attachments, delivery, overrides: { allow } };
  }
}
