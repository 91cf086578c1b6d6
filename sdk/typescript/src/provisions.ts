import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { NameTakenError, NotFoundError } from "./generated/errors.js";
import type { Provide } from "./generated/protocol.js";
import type { Connection, Link } from "./link.js";
import type { Tool } from "./tool.js";
import { ToolRunner } from "./tool-runner.js";
import type { Wire } from "./wire.js";

/** How long the daemon may take to see that the last owner of a tool has gone. */
const HANDOVER_MS = 1_500;

/** What a client gives to a session. A list that is left out stays as it is. */
export interface Provision {
  tools?: readonly Tool[] | undefined;
  /** Files that have unsaved changes in an editor. The agent's edits to them are refused. */
  unsaved?: readonly string[] | undefined;
}

/** Remembers what the client has given to each session, and gives it again on each new connection. */
export class Provisions {
  readonly #link: Link;
  readonly #given = new Map<string, Provision>();
  readonly #runners = new Map<string, ToolRunner>();
  readonly #lastChange = new Map<string, Promise<void>>();

  constructor(link: Link) {
    this.#link = link;
    link.restore = (connection) => this.#restore(connection);
  }

  toolsOf(sessionId: string): readonly Tool[] {
    return this.#given.get(sessionId)?.tools ?? [];
  }

  /** Each change builds on the one before it, so those of a session take turns. */
  async change(session: string, change: Provision): Promise<void> {
    const earlier = Promise.allSettled([this.#lastChange.get(session)]);
    const done = earlier.then(() =>
      this.#link.persist((connection) => this.#apply(connection, session, change)),
    );
    this.#lastChange.set(session, done);
    try {
      await done;
    } finally {
      if (this.#lastChange.get(session) === done) this.#lastChange.delete(session);
    }
  }

  forget(sessionId: string): void {
    this.#runners.get(sessionId)?.unsubscribe();
    this.#runners.delete(sessionId);
    this.#given.delete(sessionId);
  }

  async #restore(connection: Connection): Promise<void> {
    const restore = async (sessionId: string) => {
      try {
        await this.#apply(connection, sessionId, {});
      } catch (error) {
        if (error instanceof NotFoundError) this.forget(sessionId);
        else if (connection.wire.isOpen) this.#link.report(error);
      }
    };
    await Promise.all([...this.#given.keys()].map(restore));
  }

  async #apply(connection: Connection, session: string, change: Provision): Promise<void> {
    const { id, head } = await connection.wire.request("session/get", { sessionId: session });
    const before = this.#given.get(id);
    const tools = change.tools ?? before?.tools;
    const unsaved = (change.unsaved ?? before?.unsaved ?? []).map((file) => path.resolve(file));
    // A call that waits for an owner starts at once, so we listen first.
    if (tools?.length) await this.#listen(connection, id, head, tools);
    const definitions = tools?.map((tool) => tool.definition);
    try {
      await provide(connection.wire, { sessionId: id, tools: definitions, unsaved });
    } catch (error) {
      if (!this.#given.has(id)) this.forget(id);
      throw error;
    }
    if (tools?.length || unsaved.length > 0) this.#given.set(id, { tools, unsaved });
    else this.forget(id);
  }

  async #listen(
    connection: Connection,
    sessionId: string,
    after: number,
    tools: readonly Tool[],
  ): Promise<void> {
    const known = this.#runners.get(sessionId);
    if (known?.connection === connection && known.isListening) return known.add(tools);
    const runner = new ToolRunner(connection, sessionId, this.#link.report);
    runner.add(tools);
    this.#runners.set(sessionId, runner);
    try {
      runner.unsubscribe = await connection.wire.subscribe("session", { sessionId, after }, runner);
    } catch (error) {
      runner.isListening = false;
      throw error;
    }
  }
}

async function provide(wire: Wire, params: Provide): Promise<void> {
  const deadline = performance.now() + HANDOVER_MS;
  for (;;) {
    try {
      await wire.request("session/provide", params);
      return;
    } catch (error) {
      if (!(error instanceof NameTakenError) || performance.now() > deadline) throw error;
    }
    await sleep(50);
  }
}
