import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import type { TestContext } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Client, type ClientOptions, type protocol, type State } from "@cxagent/sdk";
import { Model } from "./model.js";

export const run = promisify(execFile);
export const PACKAGE = fileURLToPath(new URL("../../..", import.meta.url));
export const ROOT = path.join(PACKAGE, "../..");
export const PROGRAM = process.env.CXAGENT_PROGRAM || path.join(ROOT, "target/debug/cxagent");

/** A daemon of its own, a scripted model and a project folder, which all end with the test. */
export class World {
  readonly model = new Model();
  readonly configDir: string;
  readonly project: string;
  /** What the clients handed to `onError`. The test fails unless it has taken these out. */
  readonly errors: Error[] = [];
  readonly #clients: Client[] = [];

  static async make(t: TestContext): Promise<World> {
    const world = new World(await realpath(await mkdtemp(path.join(tmpdir(), "cxagent-ts-"))));
    t.after(() => world.#end());
    const baseUrl = await world.model.listen();
    const provider = {
      kind: "openai-compatible",
      baseUrl,
      model: "scripted",
      maxConcurrentAgents: 64,
    };
    await mkdir(world.configDir);
    await mkdir(world.project);
    await writeFile(
      path.join(world.configDir, "config.json"),
      JSON.stringify({ providers: { test: provider } }),
    );
    return world;
  }

  private constructor(readonly folder: string) {
    this.configDir = path.join(folder, "config");
    this.project = path.join(folder, "project");
  }

  /** The variables with which another process finds this daemon. */
  get env(): NodeJS.ProcessEnv {
    return { ...process.env, CXAGENT_PROGRAM: PROGRAM, CXAGENT_CONFIG_DIR: this.configDir };
  }

  client(options: ClientOptions = {}): Client {
    const onError = (error: Error) => this.errors.push(error);
    const client = new Client({
      command: [PROGRAM],
      configDir: this.configDir,
      onError,
      ...options,
    });
    this.#clients.push(client);
    return client;
  }

  cxagent(...words: string[]) {
    return run(PROGRAM, words, { env: this.env });
  }

  async killDaemon(): Promise<void> {
    const lock = await readFile(path.join(this.configDir, "state/daemon.lock"), "utf8");
    process.kill((JSON.parse(lock) as { pid: number }).pid, "SIGKILL");
  }

  async #end(): Promise<void> {
    await Promise.all(this.#clients.map((client) => client.close()));
    await this.cxagent("daemon", "stop");
    this.model.close();
    await rm(this.folder, { recursive: true });
    assert.deepEqual(this.errors, []);
  }
}

/** A promise, and the function that fulfils it. */
export function signal<T = void>(): { promise: Promise<T>; resolve: (value: T) => void } {
  let resolve: (value: T) => void = () => {};
  const promise = new Promise<T>((fulfil) => (resolve = fulfil));
  return { promise, resolve };
}

/** Waits for the next change to this state. */
export function becomes(client: Client, wanted: State): Promise<void> {
  return new Promise((resolve) => client.onState((state) => state === wanted && resolve()));
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** Gives the events of one type that a session has stored. */
export async function stored<Type extends protocol.Event["type"]>(
  client: Client,
  sessionId: string,
  type: Type,
) {
  const { events } = await client.call("session/events", { sessionId, limit: 10_000 });
  return events.filter(
    (event): event is Extract<protocol.Event, { type: Type }> => event.type === type,
  );
}
