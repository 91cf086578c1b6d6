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
  /** The session's turns that have not ended, in the order in which they were started. */
  openTurns: Set<Turn>;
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
  /** After a crash, a turn goes on under a new id. This maps each part to the next. */
  readonly #nextParts = new Map<string, Promise<string>>();
  #currentPart: string;
  /** Settles when the current part has ended, and any next part has begun. */
  #partDone: Promise<unknown> | undefined;
  #isCancelled = false;

  /** @internal */
  constructor(turnId: string, setup: TurnSetup<Output>) {
    this.id = `${setup.sessionId}/${turnId}`;
    this.#setup = setup;
    this.#firstPart = turnId;
    this.#currentPart = turnId;
    setup.openTurns.add(this);
    this.#result = this.#seeThrough().finally(() => setup.openTurns.delete(this));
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

  /** Gives the model a text after its current step. If this turn has ended, it gives a new one that has the text. */
  async steer(text: string): Promise<Turn> {
    const { link, sessionId, overrides } = this.#setup;
    // The daemon steers whichever turn runs, so the text must not go before this one does.
    for await (const event of this) if (event.type === "turn.started") break;
    const { turnId: running } = await link.call("session/get", { sessionId });
    const delivery = running === this.#currentPart ? "steer" : "queue";
    const prompt = { sessionId, text, overrides, delivery, scripted: true } as const;
    const { turnId } = await link.call("session/prompt", prompt);
    if (turnId === this.#currentPart) return this;
    return new Turn(turnId, { ...this.#setup, output: undefined });
  }

  /** Cancels the turn, and gives its result. A turn that has ended stays as it is. */
  async cancel(): Promise<Result<Output>> {
    this.#isCancelled = true;
    await this.#cancelPart(this.#currentPart);
    return this.#result;
  }

  /** Takes up a turn that has failed, or that a stop of the daemon interrupted. */
  async resume(): Promise<Turn<Output>> {
    await Promise.allSettled([this.#result]);
    return new Turn(await this.#continue(this.#currentPart), this.#setup);
  }

  async #seeThrough(): Promise<Result<Output>> {
    const earlier: TurnEndedEvent[] = [];
    for (;;) {
      const done = this.#finishPart(this.#currentPart);
      this.#partDone = done;
      const { end, next } = await done;
      if (next === undefined) return toResult(earlier, end, this.#setup.output);
      earlier.push(end);
      if (this.#isCancelled) await this.#cancelPart(next);
    }
  }

  async #finishPart(turnId: string): Promise<{ end: TurnEndedEvent; next: string | undefined }> {
    const { link, sessionId } = this.#setup;
    const end = (await link.call("session/wait", { sessionId, turnId })) as TurnEndedEvent;
    const next = await this.#partAfter(turnId, end);
    this.#currentPart = next ?? turnId;
    return { end, next };
  }

  /** Gives the part that follows one that has ended, which it does only after a crash. */
  async #partAfter(part: string, end: TurnEndedEvent): Promise<string | undefined> {
    const hasCrashed = end.outcome === "interrupted" && end.reason === "crashed";
    if (hasCrashed && !this.#nextParts.has(part) && this.#nextParts.size < MAX_CONTINUATIONS) {
      this.#nextParts.set(
        part,
        this.#letEarlierTurnsGoOn().then(() => this.#continue(part)),
      );
    }
    return this.#nextParts.get(part);
  }

  /** Waits until the turns before this one are taken up, so that the queue keeps its order. */
  async #letEarlierTurnsGoOn(): Promise<void> {
    const { link, sessionId, openTurns } = this.#setup;
    const turns = [...openTurns];
    const earlier = turns
      .slice(0, turns.indexOf(this))
      .map((turn) => ({ part: turn.#currentPart, done: turn.#partDone }));
    if (earlier.length === 0) return;
    const session = await link.call("session/get", { sessionId });
    const underWay = [session.turnId, ...session.queue.map((prompt) => prompt.turnId)];
    for (const { part, done } of earlier) {
      if (!underWay.includes(part)) await Promise.allSettled([done]);
    }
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
