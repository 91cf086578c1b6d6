import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type Abortable, unlessAborted } from "./abort.js";
import {
  ClientClosedError,
  ConnectionLostError,
  DaemonStoppedError,
  DaemonUnavailableError,
  messageOf,
  RpcError,
} from "./errors.js";
import type { Initialized } from "./generated/protocol.js";
import { type DaemonOptions, Launcher } from "./launcher.js";
import { isRepeatable, type Method, type Params, type Reply, TAKES_ENV } from "./methods.js";
import { Wire } from "./wire.js";

/** How long a request waits for a daemon to come back. */
const PATIENCE_MS = 10_000;
/** A daemon that takes over may first have to upgrade the database. */
const RESTART_PATIENCE_MS = 150_000;
const MAX_POLL_MS = 2_000;
/** A request that ends its connection each time must not be sent for ever. */
const MAX_SENDS = 10;

export interface ClientOptions extends DaemonOptions {
  /** What events show as `by`. Keep it the same from run to run. The default is `typescript`. */
  name?: string | undefined;
  version?: string | undefined;
  /** Tells this client from others of its name, in a session's `attached`. */
  label?: string | undefined;
  /** All the variables that this client's turns get. The default is `process.env`. */
  env?: Record<string, string | undefined> | undefined;
  /** Gets the errors that have no caller, such as tools that can't be restored. The default prints a warning. */
  onError?: ((error: Error) => void) | undefined;
}

export type State = "disconnected" | "connecting" | "connected" | "closed";
export type StateListener = (state: State, cause?: Error) => void;

/** A connection whose `initialize` was answered. */
export interface Connection {
  wire: Wire;
  info: Initialized;
}

/** Keeps a connection to the daemon, and makes a new one when it is lost. */
export class Link {
  state: State = "disconnected";
  connection: Connection | undefined;
  readonly listeners = new Set<StateListener>();
  /** Runs on each new connection, before any other request. */
  restore: (connection: Connection) => Promise<void> = async () => {};
  readonly #options: ClientOptions;
  readonly #closing = new AbortController();
  readonly #launcher: Launcher;
  #socket: string | undefined;
  #newestWire: Wire | undefined;
  #attempt: { done: Promise<Connection>; isAskedFor: boolean } | undefined;
  #polling: Promise<Connection> | undefined;
  /** Cuts the pause between two polls short. */
  #pause: AbortController | undefined;
  #lastFailure: Error | undefined;
  #isHandingOver = false;

  constructor(options: ClientOptions) {
    this.#options = options;
    this.#socket = options.socket;
    this.#launcher = new Launcher(options, this.#closing.signal);
  }

  async call<M extends Method>(
    method: M,
    given: Params<M>,
    options: Abortable & { isRepeatable?: boolean } = {},
  ): Promise<Reply<M>> {
    const params = { ...given };
    if (TAKES_ENV.has(method)) (params as Params<"session/prompt">).env ??= this.#env();
    if (method === "session/prompt") (params as Params<"session/prompt">).key ??= randomUUID();
    const send = ({ wire }: Connection) => wire.request(method, params);
    const maxSends = (options.isRepeatable ?? isRepeatable(method, params)) ? MAX_SENDS : 1;
    return this.persist(send, options, maxSends);
  }

  /** Does some work on the connection, and again on a new one if that is lost. */
  async persist<T>(
    work: (connection: Connection) => Promise<T>,
    { signal }: Abortable = {},
    maxSends = MAX_SENDS,
  ): Promise<T> {
    signal?.throwIfAborted();
    let connection = await unlessAborted(this.connect(), signal);
    for (let sends = 0; ;) {
      try {
        return await unlessAborted(work(connection), signal);
      } catch (error) {
        if (!(error instanceof ConnectionLostError)) throw error;
        if (!connection.wire.hasHandedOver && ++sends === maxSends) throw error;
      }
      connection = await unlessAborted(this.rejoinSoon(), signal);
    }
  }

  /** Gives the connection, and starts the daemon if need be. */
  async connect(): Promise<Connection> {
    // A poll starts no daemon that was stopped, so its failure is not ours.
    while (this.#attempt && !this.#attempt.isAskedFor)
      await Promise.allSettled([this.#attempt.done]);
    return this.#try(true);
  }

  /** Waits for a lost connection to come back, however long that takes. */
  rejoin(): Promise<Connection> {
    this.#polling ??= this.#poll().finally(() => (this.#polling = undefined));
    return this.#polling;
  }

  /** The same, but it gives up after a while. */
  async rejoinSoon(): Promise<Connection> {
    const timeout = AbortSignal.timeout(this.#isHandingOver ? RESTART_PATIENCE_MS : PATIENCE_MS);
    try {
      return await unlessAborted(this.rejoin(), timeout);
    } catch (error) {
      if (error !== timeout.reason) throw error;
      throw this.#lastFailure ?? new DaemonUnavailableError("the daemon does not answer");
    }
  }

  close(): void {
    this.#closing.abort(new ClientClosedError());
    this.connection = undefined;
    this.#newestWire?.end(new ClientClosedError());
    this.#setState("closed");
  }

  #env(): Record<string, string> {
    const entries = Object.entries(this.#options.env ?? process.env);
    return Object.fromEntries(
      entries.filter((entry): entry is [string, string] => entry[1] !== undefined),
    );
  }

  /** Hands on an error that no caller waits for. */
  readonly report = (thrown: unknown): void => {
    if (thrown instanceof ClientClosedError) return;
    const error = thrown instanceof Error ? thrown : new Error(String(thrown));
    if (this.#options.onError) this.#options.onError(error);
    else process.emitWarning(error);
  };

  async #poll(): Promise<Connection> {
    for (let delay = 10; ; delay = Math.min(delay * 2, MAX_POLL_MS)) {
      this.#pause = new AbortController();
      await Promise.allSettled([sleep(delay, undefined, { signal: this.#pause.signal })]);
      try {
        return await this.#try(false);
      } catch (error) {
        if (this.state === "closed") throw error;
      }
    }
  }

  /** Makes one attempt to connect, or joins the one that is under way. */
  async #try(isAskedFor: boolean): Promise<Connection> {
    this.#closing.signal.throwIfAborted();
    if (this.connection?.wire.isOpen) return this.connection;
    if (this.#attempt) return this.#attempt.done;
    const done = this.#establish(isAskedFor).finally(() => (this.#attempt = undefined));
    this.#attempt = { done, isAskedFor };
    if (isAskedFor) this.#setState("connecting");
    return done;
  }

  async #establish(isAskedFor: boolean): Promise<Connection> {
    try {
      const connection = await this.#reach(isAskedFor);
      await this.restore(connection);
      this.#closing.signal.throwIfAborted();
      this.connection = connection;
      this.#lastFailure = undefined;
      void connection.wire.ended.then((cause) => this.#onEnd(connection, cause));
      this.#setState("connected");
      return connection;
    } catch (error) {
      this.#closing.signal.throwIfAborted();
      this.#lastFailure = error as Error;
      this.#setState("disconnected", this.#lastFailure);
      throw error;
    }
  }

  async #reach(isAskedFor: boolean): Promise<Connection> {
    if (this.#socket !== undefined) {
      try {
        return await this.#greet(this.#socket);
      } catch (error) {
        if (!(error instanceof DaemonUnavailableError) || !this.#launcher.mayStart) throw error;
        // A daemon that stops removes its socket. One that crashes leaves it, with nobody listening.
        const hasCrashed = codeOf(error.cause) === "ECONNREFUSED";
        if (!isAskedFor && !hasCrashed) throw error;
      }
    }
    this.#socket = await this.#launcher.findSocket();
    return this.#greet(this.#socket);
  }

  async #greet(socket: string): Promise<Connection> {
    const { name = "typescript", version, label } = this.#options;
    let wire: Wire | undefined;
    try {
      wire = this.#newestWire = await Wire.open(socket);
      this.#closing.signal.throwIfAborted();
      const client = { name, version, label };
      return { wire, info: await wire.request("initialize", { protocolVersion: 1, client }) };
    } catch (cause) {
      wire?.end(cause as Error);
      if (cause instanceof RpcError || cause instanceof ClientClosedError) throw cause;
      if (codeOf(cause) === "ENOENT") {
        throw new DaemonStoppedError(`no daemon runs at ${socket}; run \`cxagent daemon start\``, {
          cause,
        });
      }
      throw new DaemonUnavailableError(`no daemon answers at ${socket}: ${messageOf(cause)}`, {
        cause,
      });
    }
  }

  #onEnd(connection: Connection, cause: Error): void {
    if (this.connection !== connection) return;
    this.connection = undefined;
    this.#isHandingOver = connection.wire.hasHandedOver;
    this.#setState("disconnected", cause);
    // The poll that made this connection may still be winding up.
    void Promise.allSettled([this.#polling])
      .then(() => this.rejoin())
      .catch(this.report);
  }

  #setState(state: State, cause?: Error): void {
    if (this.state === state || this.state === "closed") return;
    this.state = state;
    if (state === "connected" || state === "closed") this.#pause?.abort();
    for (const listener of this.listeners) {
      try {
        listener(state, cause);
      } catch (error) {
        this.report(error);
      }
    }
  }
}

function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}
