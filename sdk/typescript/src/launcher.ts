import { execFile } from "node:child_process";
import path from "node:path";
import { DaemonUnavailableError, ProgramNotFoundError } from "./errors.js";
import type { DaemonStatus } from "./generated/protocol.js";

/** Which daemon to use. What is left out follows the `CXAGENT_*` variables, as for `cxagent`. */
export interface DaemonOptions {
  /** The program and its first arguments. By default `CXAGENT_PROGRAM`, or else `cxagent` on `PATH`. */
  command?: readonly string[] | undefined;
  configDir?: string | undefined;
  stateDir?: string | undefined;
  /** If a daemon answers here, the program is not needed. */
  socket?: string | undefined;
  /** With `false`, the client only joins a daemon that runs. */
  start?: boolean | undefined;
}

/** Finds and starts the daemon. The program `cxagent` knows how to do both. */
export class Launcher {
  readonly mayStart: boolean;
  readonly #program: string;
  readonly #arguments: string[];
  readonly #signal: AbortSignal;

  constructor(options: DaemonOptions, signal: AbortSignal) {
    const [program = process.env.CXAGENT_PROGRAM || "cxagent", ...rest] = options.command ?? [];
    const places = {
      "--config-dir": options.configDir,
      "--state-dir": options.stateDir,
      "--socket": options.socket,
    };
    for (const [flag, place] of Object.entries(places)) {
      if (place) rest.push(flag, path.resolve(place));
    }
    this.mayStart = options.start ?? true;
    this.#program = program;
    this.#arguments = rest;
    this.#signal = signal;
  }

  /** Gives the daemon's socket, and first starts the daemon if that is needed and allowed. */
  async findSocket(): Promise<string> {
    if (!this.mayStart) return (await this.#run("daemon", "socket")).trimEnd();
    // Unlike `daemon start`, this leaves none of our variables in the daemon.
    const status = JSON.parse(await this.#run("rpc", "daemon/status")) as DaemonStatus;
    return status.socket;
  }

  #run(...words: string[]): Promise<string> {
    const all = [...this.#arguments, ...words];
    return new Promise((resolve, reject) => {
      execFile(this.#program, all, { signal: this.#signal }, (cause, stdout, stderr) => {
        if (!cause) {
          resolve(stdout);
        } else if (cause.code === "ENOENT") {
          const fix =
            "install cxagent, or name the program in CXAGENT_PROGRAM or the option `command`";
          reject(new ProgramNotFoundError(`${this.#program} was not found; ${fix}`, { cause }));
        } else {
          reject(new DaemonUnavailableError(stderr.trim() || cause.message, { cause }));
        }
      });
    });
  }
}
