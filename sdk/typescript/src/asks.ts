import { messageOf } from "./errors.js";
import { AlreadyAnsweredError, InvalidParamsError, NotFoundError } from "./generated/errors.js";
import type { Answer, AskDetail, Event, OnAsk } from "./generated/protocol.js";
import type { Link } from "./link.js";

/**
 * `true` allows and `false` denies. An object has the fields of `session/answer`, such as
 * `{decision: "allow", content}` or `{answers}`. `undefined` leaves the ask to a person.
 */
export type AskAnswer = boolean | Omit<Answer, "sessionId" | "askId"> | undefined;

export interface AskContext {
  /** Aborted once the ask is closed, as when someone else has answered it. */
  signal: AbortSignal;
  sessionId: string;
}

/** Decides an ask. If it throws, the ask is denied. */
export type AskHandler = (ask: AskDetail, context: AskContext) => AskAnswer | Promise<AskAnswer>;

/** What becomes of an ask: `deny`, `allow`, `wait` for a person, or what a callback says. */
export type AskPolicy = OnAsk | AskHandler;

/** Passes each ask among these events to the handler. Asks don't wait for each other. */
export async function answerAsks(
  link: Link,
  sessionId: string,
  events: AsyncIterable<Event>,
  handler: AskHandler,
): Promise<void> {
  const open = new Map<string, AbortController>();
  try {
    for await (const event of events) {
      if (event.type === "ask.opened") {
        const closing = new AbortController();
        open.set(event.askId, closing);
        answer(link, event.askId, handler, { signal: closing.signal, sessionId }).catch(
          link.report,
        );
      } else if (event.type === "ask.closed") {
        open.get(event.askId)?.abort();
        open.delete(event.askId);
      }
    }
  } finally {
    for (const closing of open.values()) closing.abort();
  }
}

async function answer(
  link: Link,
  askId: string,
  handler: AskHandler,
  context: AskContext,
): Promise<void> {
  const ids = { sessionId: context.sessionId, askId };
  const send = (fields: Omit<Answer, keyof typeof ids>) =>
    link.call("session/answer", { ...fields, ...ids }, { isRepeatable: true });
  try {
    // This fails for an ask that is closed, so a replay bothers the handler with none of those.
    const ask = await link.call("ask/get", ids);
    let given: AskAnswer;
    try {
      given = await handler(ask, context);
    } catch (error) {
      if (!context.signal.aborted) link.report(error);
      given = { decision: "deny", reason: `The program could not decide: ${messageOf(error)}` };
    }
    if (given === undefined || context.signal.aborted) return;
    try {
      await send(typeof given === "boolean" ? { decision: given ? "allow" : "deny" } : given);
    } catch (error) {
      // An answer that doesn't fit the ask would leave the turn waiting for ever.
      if (error instanceof InvalidParamsError)
        await send({ decision: "deny", reason: error.message });
      throw error;
    }
  } catch (error) {
    if (!(error instanceof AlreadyAnsweredError || error instanceof NotFoundError)) throw error;
  }
}
