import { type Abortable, unlessAborted } from "./abort.js";
import { ClientClosedError, ConnectionLostError } from "./errors.js";
import type { DaemonEvent, Event } from "./generated/protocol.js";
import type { Link } from "./link.js";
import type { Receiver, Wire } from "./wire.js";

/** A loop that falls this far behind is unsubscribed, and gets the rest from the daemon later. */
const MAX_BUFFERED = 1_000;

export interface EventOptions extends Abortable {
  /** The `seq` of the last event that you have. The default gives the whole log. */
  after?: number | undefined;
}

/** `subscribed` comes first, and again whenever changes may have been missed. List the sessions then. */
export type WatchedEvent = DaemonEvent | { type: "subscribed" };

type Subscribe<T> = (wire: Wire, receiver: Receiver<T>) => Promise<() => void>;

interface FollowOptions extends Abortable {
  /** Whether to wait for ever for a daemon that has gone. */
  isPatient: boolean;
}

/** Gives a session's events, each once and in order, over any number of connections. */
export async function* sessionEvents(
  link: Link,
  sessionId: string,
  options: EventOptions & FollowOptions,
): AsyncGenerator<Event, void> {
  let after = options.after ?? 0;
  let id: string | undefined;
  const subscribe: Subscribe<Event> = async (wire, receiver) => {
    // A name may pass to another session while we follow this one.
    id ??= (await wire.request("session/get", { sessionId })).id;
    return wire.subscribe("session", { sessionId: id, after }, receiver);
  };
  for await (const event of follow(link, subscribe, options)) {
    after = event.seq;
    yield event;
  }
}

export function daemonEvents(
  link: Link,
  { signal }: Abortable,
): AsyncGenerator<WatchedEvent, void> {
  const subscribe: Subscribe<WatchedEvent> = (wire, receiver) => {
    receiver.receive({ type: "subscribed" });
    return wire.subscribe("daemon", {}, receiver);
  };
  return follow(link, subscribe, { signal, isPatient: true });
}

/** Lets a loop end without an error when the client is closed. */
export async function* untilClosed<T>(items: AsyncIterable<T>): AsyncGenerator<T, void> {
  try {
    yield* items;
  } catch (error) {
    if (!(error instanceof ClientClosedError)) throw error;
  }
}

async function* follow<T>(
  link: Link,
  subscribe: Subscribe<T>,
  options: FollowOptions,
): AsyncGenerator<T, void> {
  const { signal } = options;
  signal?.throwIfAborted();
  let { wire } = await unlessAborted(link.connect(), signal);
  for (;;) {
    try {
      yield* readSubscription(wire, subscribe, signal);
    } catch (error) {
      if (!(error instanceof ConnectionLostError)) throw error;
      ({ wire } = await unlessAborted(
        options.isPatient ? link.rejoin() : link.rejoinSoon(),
        signal,
      ));
    }
  }
}

/** Gives the items of one subscription. It returns if the reader fell behind. */
async function* readSubscription<T>(
  wire: Wire,
  subscribe: Subscribe<T>,
  signal: AbortSignal | undefined,
): AsyncGenerator<T, void> {
  const buffer: T[] = [];
  let isBehind = false;
  let failure: Error | undefined;
  let wake = () => {};
  // If subscribing fails, there is nothing to end, and the `await` below throws.
  const unsubscribe = () =>
    void subscribed.then(
      (end) => end(),
      () => {},
    );
  const subscribed = subscribe(wire, {
    receive(item) {
      if (isBehind) return;
      isBehind = buffer.push(item) >= MAX_BUFFERED;
      if (isBehind) unsubscribe();
      wake();
    },
    fail(error) {
      failure = error;
      wake();
    },
  });
  try {
    await unlessAborted(subscribed, signal);
    for (;;) {
      signal?.throwIfAborted();
      const item = buffer.shift();
      if (item !== undefined) yield item;
      else if (isBehind) return;
      else if (failure) throw failure;
      else await unlessAborted(new Promise<void>((resolve) => (wake = resolve)), signal);
    }
  } finally {
    unsubscribe();
  }
}
