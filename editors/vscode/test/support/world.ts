import { type ChildProcess, execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, realpath, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { Client } from "@cxagent/sdk";
import { Model } from "./model.js";

const run = promisify(execFile);
// npm runs its scripts in the extension's folder.
const TARGET = path.resolve("../../target");
const PROGRAM = path.resolve(process.env.CXAGENT_PROGRAM || `${TARGET}/debug/cxagent`);
const VSIX = path.resolve("build/cxagent.vsix");

/** With these the editor fetches nothing, and shows only what a test asks for. */
const SETTINGS = {
  "chat.disableAIFeatures": true,
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  "git.enabled": false,
  "json.schemaDownload.enable": false,
  "npm.fetchOnlinePackageInfo": false,
  "remote.autoForwardPorts": false,
  "security.workspace.trust.startupPrompt": "never",
  "telemetry.telemetryLevel": "off",
  "terminal.integrated.gpuAcceleration": "off",
  "typescript.disableAutomaticTypeAcquisition": true,
  "window.autoDetectColorScheme": true,
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};

export function findOnPath(name: string, advice: string, ...others: string[]): string {
  const folders = [...(process.env.PATH ?? "").split(path.delimiter), ...others];
  const found = folders.map((folder) => path.resolve(folder, name)).find(existsSync);
  if (!found) throw new Error(`${name} is not in PATH. ${advice}`);
  return found;
}

/** A scratch home with a project, a daemon, a scripted model, and code-server with the extension. */
export class World {
  readonly model = new Model();
  readonly password = randomBytes(12).toString("hex");
  readonly project: string;
  /** Another client of the same daemon. */
  readonly client: Client;
  url = "";
  readonly #program: string;
  readonly #configDir: string;
  #server: ChildProcess | undefined;

  static async make(): Promise<World> {
    if (!existsSync(PROGRAM))
      throw new Error(`${PROGRAM} is missing. Run cargo build, or set CXAGENT_PROGRAM.`);
    const world = new World(await realpath(await mkdtemp(path.join(tmpdir(), "cxagent-vscode-"))));
    await world.model.listen();
    await world.write("../.gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n");
    await world.write("../editor/User/settings.json", JSON.stringify(SETTINGS));
    await mkdir(world.project);
    return world;
  }

  private constructor(readonly home: string) {
    this.project = path.join(home, "shop");
    this.#program = path.join(home, ".local/bin/cxagent");
    this.#configDir = path.join(home, "cxagent");
    const env = { PATH: process.env.PATH, HOME: home };
    this.client = new Client({
      name: "other",
      command: [PROGRAM],
      configDir: this.#configDir,
      env,
      start: false,
    });
  }

  /** It has none of the user's keys, and the search for local servers finds only our model. */
  get env(): NodeJS.ProcessEnv {
    const { origin } = this.model;
    return {
      PATH: process.env.PATH,
      HOME: this.home,
      CXAGENT_PROGRAM: this.#program,
      CXAGENT_CONFIG_DIR: this.#configDir,
      LLAMA_CPP_HOST: origin,
      OLLAMA_HOST: `${origin}/none`,
      LM_STUDIO_HOST: `${origin}/none`,
    };
  }

  async installProgram(): Promise<void> {
    await mkdir(path.dirname(this.#program), { recursive: true });
    await symlink(PROGRAM, this.#program);
  }

  async configureModel(): Promise<void> {
    const baseUrl = `${this.model.origin}/v1`;
    const pricing = { input: 3, output: 15 };
    const local = {
      kind: "openai-compatible",
      baseUrl,
      model: "scripted",
      contextWindow: 128_000,
      maxConcurrentAgents: 16,
      pricing,
    };
    await this.write("../cxagent/config.json", JSON.stringify({ providers: { local } }));
  }

  /** The name starts at the project. */
  async write(name: string, text: string): Promise<void> {
    const file = path.join(this.project, name);
    await mkdir(path.dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(file, text);
  }

  read(name: string): Promise<string> {
    return readFile(path.join(this.project, name), "utf8");
  }

  async commit(): Promise<void> {
    for (const words of ["init -q -b main", "add -A", "commit -q --allow-empty -m Start"]) {
      await run("git", words.split(" "), { cwd: this.project, env: this.env });
    }
  }

  cxagent(...words: string[]) {
    return run(PROGRAM, words, { cwd: this.project, env: this.env });
  }

  /** Installs the packaged extension, and serves the editor on loopback behind the password. */
  async serve(...flags: string[]): Promise<void> {
    const advice = "Install it from conda-forge, or with npm install --global code-server.";
    const server = findOnPath("code-server", advice, `${TARGET}/code-server/bin`);
    // Its launcher needs the Node.js that lies beside it.
    const PATH = `${path.dirname(server)}${path.delimiter}${process.env.PATH}`;
    const env = { ...this.env, PATH, PASSWORD: this.password, EXTENSIONS_GALLERY: "{}" };
    const folders = [
      "--user-data-dir",
      `${this.home}/editor`,
      "--extensions-dir",
      `${this.home}/extensions`,
    ];
    await run(server, [...folders, "--install-extension", VSIX], { env });
    const quiet = ["--disable-telemetry", "--disable-update-check", "--disable-proxy"];
    const words = [
      ...folders,
      ...quiet,
      "--auth",
      "password",
      "--bind-addr",
      "127.0.0.1:0",
      ...flags,
    ];
    const child = spawn(server, words, { env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    this.#server = child;
    let complaints = "";
    child.stderr.on("data", (data: Buffer) => (complaints += data.toString()));
    for await (const line of createInterface(child.stdout)) {
      this.url = /listening on (http:\/\/127\.0\.0\.1:\d+)/.exec(line)?.[1] ?? "";
      if (this.url) break;
    }
    if (!this.url) throw new Error(`code-server did not start: ${complaints}`);
    child.stdout.resume();
  }

  async end(): Promise<void> {
    const server = this.#server;
    if (server?.pid && server.exitCode === null) {
      process.kill(-server.pid, "SIGKILL");
      await once(server, "exit");
    }
    await this.client.close();
    await run(PROGRAM, ["daemon", "stop"], { env: this.env });
    this.model.close();
    await rm(this.home, { recursive: true, maxRetries: 5 });
  }
}
