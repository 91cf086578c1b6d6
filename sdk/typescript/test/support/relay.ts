import { once } from "node:events";
import { createConnection, createServer, type Socket } from "node:net";
import path from "node:path";
import type { TestContext } from "node:test";
import type { World } from "./world.js";

/** Stands between clients and a world's daemon, so that a test can cut or change what passes. */
export class Relay {
  /** Gives the line to pass on in place of one from the daemon, or `undefined` to cut the connection. */
  fromDaemon: (line: string) => string | undefined = (line) => line;
  readonly #sockets = new Set<Socket>();

  static async make(t: TestContext, world: World): Promise<Relay> {
    const { socket } = await world.client().call("daemon/status");
    const relay = new Relay(path.join(world.folder, "relay.sock"));
    const server = createServer((client) => relay.#join(client, createConnection(socket)));
    await once(server.listen(relay.socket), "listening");
    t.after(() => void server.close());
    return relay;
  }

  private constructor(readonly socket: string) {}

  cut(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Cuts the connection in place of the next line that has this text. */
  cutAt(text: string): void {
    this.fromDaemon = (line) => {
      if (!line.includes(text)) return line;
      this.fromDaemon = (later) => later;
      return undefined;
    };
  }

  #join(client: Socket, daemon: Socket): void {
    const end = () => [client, daemon].forEach((socket) => socket.destroy());
    for (const socket of [client, daemon]) {
      this.#sockets.add(socket.on("error", end).on("close", end));
    }
    client.pipe(daemon);
    let rest = "";
    daemon.setEncoding("utf8").on("data", (chunk: string) => {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) {
        const passed = this.fromDaemon(line);
        if (passed === undefined) return end();
        client.write(`${passed}\n`);
      }
    });
  }
}
