import { NotFoundError, type protocol } from "@cxagent/sdk";
import * as vscode from "vscode";
import type { Trust } from "../shared/messages.js";
import type { Daemon } from "./daemon.js";
import { Feed, FIRST_DEPTH } from "./feed.js";
import { activeFolder } from "./folders.js";
import { coalesced, Part, showError } from "./tasks.js";

const STORED_ID = "session";
/** A transcript that has grown by this many items is opened anew, which keeps the page light. */
const MAX_GROWTH = 1_000;

/** The session that this window shows. There is none before the first prompt of a new one. */
export class Current extends Part {
  feed: Feed | undefined;
  /** What was decided about the session's folder, or about the one that a new session would get. */
  folder: protocol.Folder | undefined;
  readonly #changed = new vscode.EventEmitter<void>();
  /** Fires for every change, and so also for each piece of a reply. */
  readonly onDidChange = this.#changed.event;
  readonly #switched = new vscode.EventEmitter<void>();
  readonly onDidSwitch = this.#switched.event;
  readonly #happened = new vscode.EventEmitter<protocol.Event>();
  readonly onEvent = this.#happened.event;
  /** Changes of the session take turns, so a prompt goes to the one that was chosen before it. */
  #lastChange: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly daemon: Daemon,
    private readonly memory: vscode.Memento,
  ) {
    super();
    this.own(
      { dispose: () => this.feed?.stop() },
      vscode.window.onDidChangeActiveTextEditor(this.#readFolder),
      daemon.onEvent((event) => {
        if (event.type === "subscribed") this.#inTurn(() => this.#resume()).catch(showError);
        if (event.type === "deleted" && event.sessionId === this.session?.id) {
          this.show(undefined).catch(showError);
        }
      }),
    );
  }

  get session(): protocol.Session | undefined {
    return this.feed?.session;
  }

  get cwd(): string | undefined {
    return this.session?.cwd ?? activeFolder();
  }

  /** Whether this workspace has shown a session before. */
  get wasUsed(): boolean {
    return this.memory.get(STORED_ID) !== undefined;
  }

  get newEdits(): protocol.EditMode | undefined {
    return this.folder?.contained ? "contained" : undefined;
  }

  /** Goes to a session, or without an id to a new one. */
  show(sessionId: string | undefined): Promise<void> {
    return this.#inTurn(() => this.#open(sessionId));
  }

  showEarlier(): Promise<void> {
    return this.#inTurn(() => this.#open(this.session?.id, 2 * (this.feed?.depth ?? FIRST_DEPTH)));
  }

  /** Gives the session, and first makes it if it is a new one. */
  require(): Promise<protocol.Session> {
    return this.#inTurn(async () => this.session ?? this.#create({}));
  }

  create(options: Partial<protocol.CreateSession>): Promise<protocol.Session> {
    return this.#inTurn(() => this.#create(options));
  }

  /** Shows the output of a slash command. */
  report(sessionId: string, line: string, text: string): void {
    if (this.session?.id !== sessionId) return;
    this.feed?.transcript.addReport(line, text);
    this.#changed.fire();
  }

  async trust(trust: Trust): Promise<void> {
    const path = this.cwd;
    if (!path) throw new Error("open a folder first");
    const contained = trust === "contained";
    await this.daemon.call("folder/trust", { path, trusted: trust !== "untrusted", contained });
    if (contained && this.session) {
      await this.daemon.call("session/configure", {
        sessionId: this.session.id,
        edits: "contained",
      });
    }
    this.#readFolder();
  }

  #inTurn<T>(change: () => Promise<T>): Promise<T> {
    const done = Promise.allSettled([this.#lastChange]).then(change);
    this.#lastChange = done;
    return done;
  }

  async #create(options: Partial<protocol.CreateSession>): Promise<protocol.Session> {
    const cwd = options.cwd ?? activeFolder();
    if (!cwd) throw new Error("open a folder first");
    const { contained } = await this.daemon.call("folder/get", { path: cwd });
    const edits = contained ? "contained" : undefined;
    const session = await this.daemon.call("session/create", { edits, ...options, cwd });
    await this.#open(session.id);
    return session;
  }

  /** Goes back to the window's last session, after a reload or a new connection. */
  async #resume(): Promise<void> {
    this.#readFolder();
    if (this.feed) return this.feed.refresh();
    try {
      await this.#open(this.memory.get<string | null>(STORED_ID) ?? undefined);
    } catch (error) {
      if (!(error instanceof NotFoundError)) throw error;
      await this.#open(undefined);
    }
  }

  async #open(sessionId: string | undefined, depth?: number): Promise<void> {
    const feed = sessionId
      ? await Feed.open(await this.daemon.connect(), sessionId, depth)
      : undefined;
    const isSame = feed?.session.id === this.session?.id;
    this.feed?.stop();
    this.feed = feed;
    if (feed) this.#follow(feed);
    this.#changed.fire();
    if (isSame) return;
    this.#switched.fire();
    this.#readFolder();
    await this.memory.update(STORED_ID, feed?.session.id ?? null);
  }

  #follow(feed: Feed): void {
    const maxItems = feed.transcript.items.length + MAX_GROWTH;
    const happened = (event: protocol.Event) => {
      this.#happened.fire(event);
      if (event.type === "session.updated" && event.trusted != null) this.#readFolder();
      if (event.type === "turn.ended" && feed.transcript.items.length > maxItems) {
        this.#inTurn(() => this.#open(this.session?.id, feed.depth)).catch(showError);
      }
    };
    feed.follow({ changed: () => this.#changed.fire(), happened }).catch((error) => {
      if (!(error instanceof NotFoundError)) showError(error);
      if (this.feed === feed) this.show(undefined).catch(showError);
    });
  }

  readonly #readFolder = coalesced(50, async () => {
    const path = this.cwd;
    if (!path || !this.daemon.isConnected) return;
    this.folder = await this.daemon.call("folder/get", { path });
    this.#changed.fire();
  });
}
