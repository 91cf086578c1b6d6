import { messageOf, ToolError } from "./errors.js";
import { AlreadyAnsweredError, NotFoundError } from "./generated/errors.js";
import type { Event, ToolStartedEvent } from "./generated/protocol.js";
import type { Connection } from "./link.js";
import type { Tool } from "./tool.js";
import type { Receiver } from "./wire.js";

/** Runs the calls that one session sends to one connection. They end with that connection. */
export class ToolRunner implements Receiver<Event> {
  /** Whether its subscription still goes on. */
  isListening = true;
  unsubscribe = () => {};
  readonly #tools = new Map<string, Tool>();
  readonly #running = new Map<string, AbortController>();

  constructor(
    readonly connection: Connection,
    private readonly sessionId: string,
    private readonly report: (error: unknown) => void,
  ) {}

  /** Earlier tools stay, as a call of one may be on its way. The daemon decides what is called. */
  add(tools: readonly Tool[]): void {
    for (const tool of tools) this.#tools.set(tool.definition.name, tool);
  }

  receive(event: Event): void {
    if (event.type === "tool.started" && event.clientId === this.connection.info.clientId) {
      this.#answer(event).catch(this.report);
    } else if (event.type === "tool.finished") {
      this.#running.get(event.callId)?.abort();
    }
  }

  fail(cause: Error): void {
    this.isListening = false;
    for (const call of this.#running.values()) call.abort(cause);
  }

  async #answer({ callId, name, arguments: input }: ToolStartedEvent): Promise<void> {
    const call = new AbortController();
    this.#running.set(callId, call);
    try {
      const tool = this.#tools.get(name);
      if (!tool) throw new Error(`this client has no tool ${name}`);
      const context = { signal: call.signal, sessionId: this.sessionId, callId };
      const output = await tool.call(input ?? {}, context);
      this.#running.delete(callId);
      // An output that is too large, or is no JSON, throws here and so fails the call.
      await this.#send(callId, output === undefined ? "" : output, false);
    } catch (error) {
      this.#running.delete(callId);
      if (!(error instanceof ToolError) && !call.signal.aborted) this.report(error);
      await this.#send(callId, messageOf(error), true);
    }
  }

  async #send(callId: string, output: unknown, isError: boolean): Promise<void> {
    const { wire } = this.connection;
    try {
      await wire.request("tool/result", { sessionId: this.sessionId, callId, output, isError });
    } catch (error) {
      // In these cases the daemon has ended the call itself.
      const hasEnded = error instanceof AlreadyAnsweredError || error instanceof NotFoundError;
      if (wire.isOpen && !hasEnded) throw error;
    }
  }
}
