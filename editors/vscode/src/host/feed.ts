import type { Client, protocol } from "@cxagent/sdk";
import { Transcript } from "../shared/transcript.js";
import { coalesced } from "./tasks.js";

/** How many events, not counting deltas, a session opens with. */
export const FIRST_DEPTH = 200;

const DELTAS = ["assistant.delta", "reasoning.delta", "call.progress", "tool.output"];

function isDelta({ type }: protocol.Event): boolean {
  return DELTAS.includes(type);
}

export interface FeedListener {
  /** The transcript is a new one, has grown, or the session's state has changed. */
  changed(): void;
  /** Gets each live event that is no delta. */
  happened(event: protocol.Event): void;
}

/** Follows the end of one session's log, so that a long session opens as fast as a short one. */
export class Feed {
  readonly transcript = new Transcript();
  hasEarlier = false;
  #head: number;
  readonly #stop = new AbortController();
  #listener: FeedListener | undefined;

  static async open(client: Client, sessionId: string, depth = FIRST_DEPTH): Promise<Feed> {
    const feed = new Feed(client, await client.call("session/get", { sessionId }), depth);
    await feed.#readBack();
    return feed;
  }

  private constructor(
    private readonly client: Client,
    public session: protocol.Session,
    readonly depth: number,
  ) {
    this.#head = session.head;
  }

  /** Goes on with the live events until `stop` is called. */
  async follow(listener: FeedListener): Promise<void> {
    this.#listener = listener;
    const { signal } = this.#stop;
    try {
      for await (const event of this.client.events(this.session.id, {
        after: this.#head,
        signal,
      })) {
        this.transcript.apply(event);
        listener.changed();
        if (isDelta(event)) continue;
        this.refresh();
        listener.happened(event);
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  stop(): void {
    this.#stop.abort();
  }

  /** The daemon folds the session's state already, so this asks for it and folds nothing twice. */
  readonly refresh = coalesced(30, async () => {
    if (this.client.state !== "connected" || this.#stop.signal.aborted) return;
    this.session = await this.client.call("session/get", { sessionId: this.session.id });
    this.#listener?.changed();
  });

  async #readBack(): Promise<void> {
    const pages: protocol.Event[][] = [];
    let before = this.#head + 1;
    for (let missing = this.depth; missing > 0 && before > 1;) {
      const limit = Math.max(missing, FIRST_DEPTH);
      const params = { sessionId: this.session.id, before, limit, skipDeltas: true };
      const { events } = await this.client.call("session/events", params);
      pages.unshift(events);
      before = events[0]?.seq ?? 1;
      missing -= events.filter((event) => !isDelta(event)).length;
    }
    this.hasEarlier = before > 1;
    for (const event of pages.flat()) this.transcript.apply(event);
  }
}
