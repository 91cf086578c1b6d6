import { type Abortable, unlessAborted } from "./abort.js";
import { answerAsks, type AskHandler } from "./asks.js";
import type { Event, Settings, TurnEndedEvent } from "./generated/protocol.js";
import type { Link } from "./link.js";
import { type Result, toResult } from "./result.js";
import type { JsonSchema, Schema } from "./schema.js";
import { sessionEvents } from "./streams.js";

/** A turn that crashes the daemon each time must not be taken up for ever. */
const MAX_CONTINUATIONS = 3;

/** What a turn needs from its session. */
export interface TurnSetup<Output> {
  link: Link;
  sessionId: string;
  /** All of the turn's events come after this `seq`. */
  after: number;
  /** Those of the prompt, which a steering text also gets in case it starts a turn. */
  overrides: Settings;
  output?: Schema<Output> | JsonSchema | undefined;
  onAsk?: AskHandler | undefined;
  /** Settles when the turns that were started before this one have ended. */
  earlierTurns: Promise<unknown>;
  /** Gives a restarted daemon what it had kept only in memory. */
  restore(): Promise<void>;
}

/** The work on one prompt. It runs in the daemon, and goes on if this process ends. */
export class Turn<Output = unknown> implements AsyncIterable<Event> {
  /** `SESSION/TURN`, which `client.turn` takes in any process. */
  readonly id: string;
  readonly #setup: TurnSetup<Output>;
  readonly #firstPart: string;
  readonly #result: Promise<Result<Output>>;
  readonly #cancelling = new AbortController();
  /** After a crash, a turn goes on under a new id. This maps each part to the next. */
  readonly #nextParts = new Map<string, Promise<string>>();
  #currentPart: string;

  /** @internal */
  constructor(turnId: string, setup: TurnSetup<Output>) {
    this.id = `${setup.sessionId}/${turnId}`;
    this.#setup = setup;
    this.#firstPart = turnId;
    this.#currentPart = turnId;
    this.#result = this.#seeThrough();
    // Whoever waits gets the error, and nobody has to wait.
    this.#result.catch(() => {});
    const { link, sessionId, onAsk } = setup;
    if (onAsk) answerAsks(link, sessionId, this, onAsk).catch(link.report);
  }

  /** Waits for the end of the turn. A signal ends the wait, and leaves the turn running. */
  wait({ signal }: Abortable = {}): Promise<Result<Output>> {
    return unlessAborted(this.#result, signal);
  }

  /** Gives the turn's events from its start to its end. Leaving the loop leaves the turn running. */
  async *events({ signal }: Abortable = {}): AsyncGenerator<Event, void> {
    const { link, sessionId, after } = this.#setup;
    let part: string | undefined = this.#firstPart;
    for await (const event of sessionEvents(link, sessionId, { after, signal, isPatient: false })) {
      if (event.turnId !== part) continue;
      yield event;
      if (event.type === "turn.ended")
        part = await unlessAborted(this.#partAfter(part, event), signal);
      if (part === undefined) return;
    }
  }

  [Symbol.asyncIterator](): AsyncGenerator<Event, void> {
    return this.events();
  }

  /** Adds a text to the session's running turn, or starts a turn if none runs. It gives the turn that has the text. */
  async steer(text: string): Promise<Turn> {
    const { link, sessionId, overrides } = this.#setup;
    const prompt = { sessionId, text, overrides, delivery: "steer", scripted: true } as const;
    const { turnId } = await link.call("session/prompt", prompt);
    if (turnId === this.#currentPart) return this;
    return new Turn(turnId, { ...this.#setup, output: undefined, earlierTurns: this.#result });
  }

  /** Cancels the turn, and gives its result. A turn that has ended stays as it is. */
  async cancel(): Promise<Result<Output>> {
    this.#cancelling.abort();
    await this.#cancelPart(this.#currentPart);
    return this.#result;
  }

  /** Takes up a turn that has failed, or that a stop of the daemon interrupted. */
  async resume(): Promise<Turn<Output>> {
    await Promise.allSettled([this.#result]);
    return new Turn(await this.#continue(this.#currentPart), this.#setup);
  }

  async #seeThrough(): Promise<Result<Output>> {
    const { link, sessionId, output } = this.#setup;
    const earlier: TurnEndedEvent[] = [];
    for (;;) {
      const turnId = this.#currentPart;
      const end = (await link.call("session/wait", { sessionId, turnId })) as TurnEndedEvent;
      const next = await this.#partAfter(turnId, end);
      if (next === undefined) return toResult(earlier, end, output);
      earlier.push(end);
      this.#currentPart = next;
      if (this.#cancelling.signal.aborted) await this.#cancelPart(next);
    }
  }

  /** Gives the part that follows one that has ended, which it does only after a crash. */
  async #partAfter(part: string, end: TurnEndedEvent): Promise<string | undefined> {
    const hasCrashed = end.outcome === "interrupted" && end.reason === "crashed";
    if (hasCrashed && !this.#nextParts.has(part) && this.#nextParts.size < MAX_CONTINUATIONS) {
      // Prompts that were queued must run in their order.
      const ready = Promise.allSettled([
        unlessAborted(this.#setup.earlierTurns, this.#cancelling.signal),
      ]);
      this.#nextParts.set(
        part,
        ready.then(() => this.#continue(part)),
      );
    }
    return this.#nextParts.get(part);
  }

  async #continue(turnId: string): Promise<string> {
    const { link, sessionId } = this.#setup;
    await this.#setup.restore();
    return (await link.call("session/continue", { sessionId, turnId })).turnId;
  }

  async #cancelPart(turnId: string): Promise<void> {
    await this.#setup.link.call("session/cancel", { sessionId: this.#setup.sessionId, turnId });
  }
}
