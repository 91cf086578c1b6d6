import { once } from "node:events";
import { createConnection, type Socket } from "node:net";
import { ConnectionLostError, messageOf } from "./errors.js";
import { OverLimitError, rpcError } from "./generated/errors.js";
import type { Methods } from "./generated/protocol.js";
import type { Params, Reply } from "./methods.js";

const MAX_LINE_BYTES = 32 * 1024 * 1024;

interface Answer {
  result?: unknown;
  error?: { code: number; message: string; data?: unknown };
}

interface Message extends Answer {
  id?: number | null;
  method?: string;
  params?: Answer & { subscription: number };
}

/** Gets a reply, or the items of a subscription. It runs in the reader, so it must not throw. */
export interface Receiver<T> {
  receive(value: T): void;
  fail(error: Error): void;
}

/** One connection to the daemon. It knows JSON-RPC, and nothing of sessions. */
export class Wire {
  /** Gives the cause once the connection has ended. */
  readonly ended: Promise<Error>;
  /** A restart has ended it, and the requests that got no reply have had no effect. */
  hasHandedOver = false;
  readonly #socket: Socket;
  readonly #requests = new Map<number, Receiver<unknown>>();
  readonly #subscriptions = new Map<number, Receiver<unknown>>();
  #nextId = 1;
  #partialLine = "";
  #cause: Error | undefined;
  #announceEnd: (cause: Error) => void = () => {};

  static async open(path: string): Promise<Wire> {
    const socket = createConnection({ path });
    await once(socket, "connect");
    return new Wire(socket);
  }

  private constructor(socket: Socket) {
    this.#socket = socket;
    this.ended = new Promise((resolve) => (this.#announceEnd = resolve));
    socket.setEncoding("utf8");
    socket.on("data", (chunk: string) => this.#read(chunk));
    socket.on("error", (error) => this.#lose(error.message));
    socket.on("close", () => this.#lose("the daemon closed it"));
  }

  get isOpen(): boolean {
    return this.#cause === undefined;
  }

  request<M extends keyof Methods>(method: M, params: Params<M>): Promise<Reply<M>> {
    return new Promise((receive, fail) => this.#send(method, params, { receive, fail }));
  }

  /** Starts a subscription, and gives the function that ends it. */
  subscribe<Topic extends "session" | "daemon", Item>(
    topic: Topic,
    params: Params<`${Topic}/subscribe`>,
    receiver: Receiver<Item>,
  ): Promise<() => void> {
    return new Promise((resolve, fail) => {
      // The first item may be on the next line, so the receiver can't wait for a promise.
      const receive = (subscription: number) => {
        this.#subscriptions.set(subscription, receiver);
        resolve(() => this.#unsubscribe(topic, subscription));
      };
      this.#send(`${topic}/subscribe`, params, { receive, fail });
    });
  }

  /** Ends the connection, and fails all that waits on it. */
  end(cause: Error): void {
    if (this.#cause) return;
    this.#cause = cause;
    this.#socket.destroy();
    this.#announceEnd(cause);
    for (const receivers of [this.#requests, this.#subscriptions]) {
      for (const receiver of receivers.values()) receiver.fail(cause);
      receivers.clear();
    }
  }

  #lose(why: string): void {
    this.end(new ConnectionLostError(`the connection to the daemon was lost: ${why}`));
  }

  #unsubscribe(topic: string, subscription: number): void {
    if (!this.#subscriptions.delete(subscription)) return;
    // Its items are dropped from here on, so the reply makes no difference.
    this.#send(`${topic}/unsubscribe`, { subscription }, { receive() {}, fail() {} });
  }

  #send(method: string, params: unknown, receiver: Receiver<unknown>): void {
    if (this.#cause) return receiver.fail(this.#cause);
    const id = this.#nextId++;
    const line = Buffer.from(`${encode({ jsonrpc: "2.0", id, method, params })}\n`);
    if (line.length > MAX_LINE_BYTES) {
      const message = `this ${method} has ${line.length} bytes, and a request may have 32 MiB`;
      return receiver.fail(new OverLimitError(-32008, message));
    }
    this.#requests.set(id, receiver);
    this.#socket.write(line);
  }

  // `node:readline` won't do, because it may also end a line at U+2028.
  #read(chunk: string): void {
    const lines = chunk.split("\n");
    lines[0] = this.#partialLine + lines[0];
    this.#partialLine = lines.pop() ?? "";
    try {
      for (const line of lines) this.#deliver(JSON.parse(line) as Message);
    } catch (error) {
      this.#lose(`a message can't be read: ${messageOf(error)}`);
    }
  }

  #deliver(message: Message): void {
    if (typeof message.id === "number") {
      settle(this.#requests.get(message.id), message);
      this.#requests.delete(message.id);
    } else if (message.method === "daemon/handedOver") {
      this.hasHandedOver = true;
    } else if (message.params) {
      settle(this.#subscriptions.get(message.params.subscription), message.params);
      if (message.params.error) this.#subscriptions.delete(message.params.subscription);
    } else if (message.error) {
      // An error without an id leaves some request without a reply, and nobody can tell which.
      this.#lose(message.error.message);
    }
  }
}

function settle(receiver: Receiver<unknown> | undefined, { result, error }: Answer): void {
  if (error) receiver?.fail(rpcError(error.code, error.message, error.data));
  else receiver?.receive(result);
}

/** Half of a surrogate pair has no UTF-8, so it becomes U+FFFD, as when Node writes a file. */
function encode(message: object): string {
  const escapes = /\\\\|\\ud[89a-f][0-9a-f]{2}/g;
  return JSON.stringify(message).replace(escapes, (found) => (found === "\\\\" ? found : "\ufffd"));
}
