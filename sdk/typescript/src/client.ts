/// <reference lib="esnext.disposable" preserve="true" />

import path from "node:path";
import { type Abortable, unlessAborted } from "./abort.js";
import type { AskPolicy } from "./asks.js";
import { CxagentError } from "./errors.js";
import { NameTakenError } from "./generated/errors.js";
import type * as protocol from "./generated/protocol.js";
import { type ClientOptions, Link, type State, type StateListener } from "./link.js";
import type { Method, Params, Reply } from "./methods.js";
import { type Provision, Provisions } from "./provisions.js";
import { type FollowOptions, Session, type SessionSetup } from "./session.js";
import {
  daemonEvents,
  type EventOptions,
  sessionEvents,
  untilClosed,
  type WatchedEvent,
} from "./streams.js";
import type { Tool } from "./tool.js";
import type { Turn } from "./turn.js";

export interface OpenOptions {
  /** Tools that run in this process. They are allowed in the turns that this client starts. */
  clientTools?: readonly Tool[] | undefined;
  /** What becomes of the asks of this client's turns. The default is `deny`, so that a script never hangs. */
  onAsk?: AskPolicy | undefined;
}

export type SessionOptions = OpenOptions & Omit<protocol.CreateSession, "cwd" | "env" | "onAsk">;

/** The params may be left out if none is required. */
type CallArguments<M extends Method> =
  Record<string, never> extends Params<M>
    ? [params?: Params<M>, options?: Abortable]
    : [params: Params<M>, options?: Abortable];

/** The way to one daemon. It connects on first use, and keeps the process alive until it is closed. */
export class Client implements AsyncDisposable {
  readonly #link: Link;
  readonly #provisions: Provisions;

  constructor(options: ClientOptions = {}) {
    this.#link = new Link(options);
    this.#provisions = new Provisions(this.#link);
  }

  /**
   * Makes a session in a folder. A known `name` gives that session, and stores only your title, labels,
   * instructions and MCP servers in it. Your other settings then hold for your turns alone.
   */
  async session(cwd: string, options: SessionOptions = {}): Promise<Session> {
    const { clientTools, onAsk, name, worktree, kind = "script", ...rest } = options;
    const { title, labels, instructions, mcp, ...settings } = rest;
    const identity = { cwd: path.resolve(cwd), name, worktree, kind };
    let info: protocol.Session;
    try {
      info = await this.call("session/create", { ...identity, ...rest });
    } catch (error) {
      // A known name is refused if we ask for stricter settings than the session has.
      if (!(error instanceof NameTakenError)) throw error;
      info = await this.call("session/create", identity);
    }
    if (info.created) return this.#adopt(info, clientTools, { onAsk, mcp });
    const stored = { sessionId: info.id, title, labels, instructions, mcp };
    info = await this.#link.call("session/configure", stored, { isRepeatable: true });
    return this.#adopt(info, clientTools, { onAsk, mcp, settings });
  }

  /** Gives an existing session by its id or name. */
  async open(sessionId: string, options: OpenOptions = {}): Promise<Session> {
    return this.#adopt(await this.call("session/get", { sessionId }), options.clientTools, {
      onAsk: options.onAsk,
    });
  }

  /** Gives a turn by its `id`, whichever process started it. */
  async turn<Output = unknown>(
    id: string,
    options: OpenOptions & FollowOptions<Output> = {},
  ): Promise<Turn<Output>> {
    const [, sessionId, turnId] = /^(.+)\/([^/]+)$/.exec(id) ?? [];
    if (!sessionId || !turnId) {
      throw new CxagentError(
        `${JSON.stringify(id)} is not the id of a turn, which reads SESSION/TURN`,
      );
    }
    const session = await this.open(sessionId, options);
    return session.turn(turnId, options);
  }

  /** Gives the sessions that match, each once, last active first. */
  async *sessions(
    filter: Omit<protocol.ListSessions, "cursor"> = {},
  ): AsyncGenerator<protocol.Session, void> {
    const cwd = filter.cwd && path.resolve(filter.cwd);
    const under = filter.under && path.resolve(filter.under);
    const seen = new Set<string>();
    let cursor: protocol.ListSessions["cursor"];
    do {
      const page = await this.call("session/list", { ...filter, cwd, under, cursor });
      for (const session of page.sessions) {
        if (seen.has(session.id)) continue;
        seen.add(session.id);
        yield session;
        if (seen.size === filter.limit) return;
      }
      cursor = page.nextCursor;
    } while (cursor);
  }

  /** Calls any method. After a lost connection it sends the request again if that is safe. */
  call<M extends Method>(method: M, ...[params, options]: CallArguments<M>): Promise<Reply<M>> {
    return this.#link.call(method, (params ?? {}) as Params<M>, { signal: options?.signal });
  }

  /** Gives a session's events after `after`, and then the live ones. No reconnect loses or repeats one. */
  events(sessionId: string, options: EventOptions = {}): AsyncGenerator<protocol.Event, void> {
    return untilClosed(sessionEvents(this.#link, sessionId, { ...options, isPatient: true }));
  }

  /** Gives the changes to all sessions and to the config. */
  daemonEvents(options: Abortable = {}): AsyncGenerator<WatchedEvent, void> {
    return untilClosed(daemonEvents(this.#link, options));
  }

  /** Gives a session this client's tools or unsaved files, now and after each reconnect. */
  provide(sessionId: string, provision: Provision): Promise<void> {
    return this.#provisions.change(sessionId, provision);
  }

  /** Connects now, and starts the daemon if need be. Every call does that by itself. */
  async connect({ signal }: Abortable = {}): Promise<protocol.Initialized> {
    return (await unlessAborted(this.#link.connect(), signal)).info;
  }

  get state(): State {
    return this.#link.state;
  }

  /** The daemon's reply to `initialize`, while there is a connection. */
  get info(): protocol.Initialized | undefined {
    return this.#link.connection?.info;
  }

  /** Calls the listener when `state` changes. It gives the function that removes the listener. */
  onState(listener: StateListener): () => void {
    this.#link.listeners.add(listener);
    return () => void this.#link.listeners.delete(listener);
  }

  /** Ends the connection. It cancels no turn. */
  close(): Promise<void> {
    this.#link.close();
    return Promise.resolve();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #adopt(
    info: protocol.Session,
    tools: OpenOptions["clientTools"],
    setup: Pick<SessionSetup, "onAsk" | "mcp" | "settings">,
  ): Promise<Session> {
    const mcpKnownTo = this.info?.daemon.pid;
    if (tools) await this.provide(info.id, { tools });
    return new Session(info, {
      ...setup,
      mcpKnownTo,
      link: this.#link,
      provisions: this.#provisions,
    });
  }
}
