import path from "node:path";
import { type Abortable, unlessAborted } from "./abort.js";
import type { AskPolicy } from "./asks.js";
import { NotFoundError } from "./generated/errors.js";
import type * as protocol from "./generated/protocol.js";
import type { Link } from "./link.js";
import type { Method, Params, Reply } from "./methods.js";
import type { Provision, Provisions } from "./provisions.js";
import type { Result } from "./result.js";
import { type JsonSchema, type Schema, toJsonSchema } from "./schema.js";
import { joinSettings } from "./settings.js";
import { type EventOptions, sessionEvents, untilClosed } from "./streams.js";
import { Turn } from "./turn.js";

/** A method's params, less the session's id. */
type Fields<M extends Method> = Omit<Params<M>, "sessionId">;

export interface FollowOptions<Output> {
  /** The shape of the answer: a zod schema or a plain JSON Schema. */
  output?: Schema<Output> | JsonSchema | undefined;
  /** The default is the session's, and else `deny`, so that a script never hangs. */
  onAsk?: AskPolicy | undefined;
}

/** The settings among these hold for this turn alone. */
export interface PromptOptions<Output>
  extends FollowOptions<Output>, Omit<protocol.Settings, "onAsk">, Pick<protocol.Prompt, "budget"> {
  /** A string is the path of a file, from this process's folder. */
  attachments?: readonly (string | protocol.Attachment)[] | undefined;
  /** A command that must pass before the turn is done. */
  until?: string | protocol.Until | undefined;
  /** A key that the session knows gives that prompt's turn and sends nothing, so a script can run again. */
  key?: string | undefined;
}

export interface CommandResult<Output> extends protocol.CommandOutput {
  /** The turn that the command started, if any. */
  turn?: Turn<Output>;
}

/** What a session needs from its client. */
export interface SessionSetup {
  link: Link;
  provisions: Provisions;
  onAsk?: AskPolicy | undefined;
  /** Settings for each of our turns that the session does not store. */
  settings?: protocol.Settings | undefined;
  mcp?: protocol.CreateSession["mcp"];
  /** The process id of the daemon that has those servers. */
  mcpKnownTo?: number | undefined;
}

/** One conversation, bound to a folder. */
export class Session {
  readonly id: string;
  readonly #setup: SessionSetup;
  readonly #openTurns = new Set<Turn>();
  #info: protocol.Session;
  #lastPrompt: Promise<unknown> | undefined;

  /** @internal */
  constructor(info: protocol.Session, setup: SessionSetup) {
    this.id = info.id;
    this.#info = info;
    this.#setup = setup;
  }

  /** The session as it was when it was opened, configured or refreshed. */
  get info(): protocol.Session {
    return this.#info;
  }

  async refresh(): Promise<protocol.Session> {
    this.#info = await this.#call("session/get", {});
    return this.#info;
  }

  /** Runs a turn to its end. A signal cancels the turn, and then its reason is thrown. */
  async run<Output = unknown>(
    text: string,
    options: PromptOptions<Output> & Abortable = {},
  ): Promise<Result<Output>> {
    const { signal, ...rest } = options;
    signal?.throwIfAborted();
    await unlessAborted(this.#setup.link.connect(), signal);
    // The signal can't end this wait, because only the reply says which turn to cancel.
    const turn = await this.start(text, rest);
    try {
      return await turn.wait({ signal });
    } catch (error) {
      if (signal?.aborted) await turn.cancel();
      throw error;
    }
  }

  /** Sends a prompt, and gives its turn once the daemon has stored it. */
  async start<Output = unknown>(
    text: string,
    options: PromptOptions<Output> = {},
  ): Promise<Turn<Output>> {
    const fields = this.#promptFields(options);
    const prompting = () => this.#call("session/prompt", { ...fields, text, scripted: true });
    const { reply, after } = await this.#send(prompting, options);
    return this.#follow(reply.turnId, after, fields.overrides, options);
  }

  /** Runs a slash command, such as `/review`. The options are for a turn that it starts. */
  async command<Output = unknown>(
    line: string,
    options: PromptOptions<Output> = {},
  ): Promise<CommandResult<Output>> {
    const fields = this.#promptFields(options);
    const { reply, after } = await this.#send(
      () => this.#call("session/command", { ...fields, line }),
      options,
    );
    if (!reply.turnId) return reply;
    return { ...reply, turn: this.#follow(reply.turnId, after, fields.overrides, options) };
  }

  /** Gives a turn of this session by its own id, whichever process started it. */
  async turn<Output = unknown>(
    turnId: string,
    options: FollowOptions<Output> = {},
  ): Promise<Turn<Output>> {
    const first = await this.#firstEventOf(turnId);
    const known = first.type === "turn.started" ? first.overrides : undefined;
    const overrides = known ?? this.#promptFields({ onAsk: options.onAsk }).overrides;
    return this.#follow(turnId, first.seq - 1, overrides, options);
  }

  /** Gives every event after `after`, and then the live ones, until you leave the loop. */
  events(options: EventOptions = {}): AsyncGenerator<protocol.Event, void> {
    return untilClosed(sessionEvents(this.#setup.link, this.id, { ...options, isPatient: true }));
  }

  async configure(changes: Fields<"session/configure">): Promise<protocol.Session> {
    this.#info = await this.#call("session/configure", changes);
    if (changes.mcp) this.#setup.mcp = changes.mcp;
    return this.#info;
  }

  /** Replaces this client's tools or unsaved files. The model gets new tools with the next turn. */
  provide(provision: Provision): Promise<void> {
    return this.#setup.provisions.change(this.id, provision);
  }

  /** Takes this client's tools and unsaved files back. */
  detach(): Promise<void> {
    return this.provide({ tools: [], unsaved: [] });
  }

  changes(fields: Fields<"session/changes"> = {}): Promise<protocol.Changes> {
    return this.#call("session/changes", fields);
  }

  rewind(fields: Fields<"session/rewind"> = {}): Promise<protocol.Rewound> {
    return this.#call("session/rewind", fields);
  }

  /** Makes a copy of the conversation, which gets this client's tools and `onAsk`. */
  async fork(fields: Fields<"session/fork"> = {}): Promise<Session> {
    const copy = new Session(await this.#call("session/fork", fields), {
      ...this.#setup,
      mcpKnownTo: undefined,
    });
    const tools = this.#setup.provisions.toolsOf(this.id);
    if (tools.length > 0) await copy.provide({ tools });
    return copy;
  }

  /** Cancels the running turn and all that wait. */
  cancel(): Promise<protocol.Cancelled> {
    return this.#call("session/cancel", {});
  }

  /** Cancels the session's turns and ends its jobs, and detaches. A prompt opens it again. */
  async close(): Promise<void> {
    await this.#call("session/close", {});
    await this.detach();
  }

  async delete(fields: Fields<"session/delete"> = {}): Promise<protocol.Deleted> {
    const deleted = await this.#call("session/delete", fields);
    this.#setup.provisions.forget(this.id);
    return deleted;
  }

  #call<M extends Method>(method: M, fields: Fields<M>): Promise<Reply<M>> {
    return this.#setup.link.call(method, { ...fields, sessionId: this.id } as Params<M>);
  }

  /** Sends a prompt behind the earlier ones, and gives a `seq` that lies before all of its events. */
  #send<T>(
    request: () => Promise<T>,
    { key }: { key?: string | undefined },
  ): Promise<{ reply: T; after: number }> {
    const sent = Promise.allSettled([this.#lastPrompt]).then(async () => {
      await this.#restoreServers();
      // The caller's own key may name a turn of long ago.
      const after = key === undefined ? (await this.refresh()).head : 0;
      return { reply: await request(), after };
    });
    this.#lastPrompt = sent;
    return sent;
  }

  async #firstEventOf(turnId: string): Promise<protocol.Event> {
    for (let after = 0; ;) {
      const { events } = await this.#call("session/events", { after, skipDeltas: true });
      const found = events.find((event) => event.turnId === turnId);
      if (found) return found;
      const last = events.at(-1);
      if (!last) throw new NotFoundError(-32001, `the session ${this.id} has no turn ${turnId}`);
      after = last.seq;
    }
  }

  #promptFields(options: PromptOptions<unknown>) {
    const {
      output,
      onAsk = this.#setup.onAsk,
      until,
      key,
      attachments,
      budget,
      ...settings
    } = options;
    const tools = this.#setup.provisions.toolsOf(this.id).map((tool) => tool.definition.name);
    const overrides = joinSettings(this.#setup.settings ?? {}, settings, {
      allow: tools.length > 0 ? tools : undefined,
      onAsk: typeof onAsk === "function" ? "wait" : (onAsk ?? "deny"),
    });
    return {
      overrides,
      key,
      attachments: attachments?.map(toAttachment),
      budget,
      until: typeof until === "string" ? { command: until } : until,
      outputSchema: output && toJsonSchema(output),
    };
  }

  #follow<Output>(
    turnId: string,
    after: number,
    overrides: protocol.Settings,
    { output, onAsk = this.#setup.onAsk }: FollowOptions<Output>,
  ): Turn<Output> {
    return new Turn(turnId, {
      link: this.#setup.link,
      sessionId: this.id,
      after,
      overrides,
      output,
      onAsk: typeof onAsk === "function" ? onAsk : undefined,
      openTurns: this.#openTurns,
      restore: () => this.#restoreServers(),
    });
  }

  /** The daemon stores no MCP servers of a client, as they may hold secrets. */
  async #restoreServers(): Promise<void> {
    const { link, mcp } = this.#setup;
    if (!mcp) return;
    await link.persist(async ({ wire, info }) => {
      if (info.daemon.pid === this.#setup.mcpKnownTo) return;
      await wire.request("session/configure", { sessionId: this.id, mcp });
      this.#setup.mcpKnownTo = info.daemon.pid;
    });
  }
}

function toAttachment(given: string | protocol.Attachment): protocol.Attachment {
  return typeof given === "string" ? { type: "file", path: path.resolve(given) } : given;
}
