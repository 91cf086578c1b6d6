import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { applyPatch, type Item } from "../shared/items.js";
import { Entry } from "./entry.js";
import { listen, post } from "./host.js";

/** How near to the end the user must be for the transcript to keep scrolling. */
const NEAR_PIXELS = 30;
const MAX_ANNOUNCED = 1_000;

/** Keeps the items that the extension sends. It starts to listen before the first is drawn. */
export class Items {
  all = new Map<string, Item>();
  hasEarlier = false;
  /** What a screen reader says next. It hears a reply once, when that is whole. */
  announcement = "";
  onChange = () => {};

  constructor() {
    listen((message) => {
      if (message.type !== "transcript") return;
      const { patch, isWhole, hasEarlier } = message;
      if (isWhole) this.all.clear();
      applyPatch(this.all, patch);
      const news = isWhole ? [] : patch.items.flatMap(newsOf);
      if (news.length > 0) this.announcement = news.join(" ").slice(0, MAX_ANNOUNCED);
      this.hasEarlier = hasEarlier;
      this.onChange();
    });
  }

  prompts(): string[] {
    return [...this.all.values()].flatMap((item) =>
      item.kind === "prompt" && item.origin === "user" ? item.text : [],
    );
  }
}

function newsOf(item: Item): string[] {
  if (item.kind === "end") return item.problem ? [item.problem] : [];
  const isWhole =
    item.kind === "reply" ? !item.isStreaming : item.kind === "note" || item.kind === "report";
  return isWhole && "text" in item ? [item.text] : [];
}

export function scrollToEnd(): void {
  const scroller = document.querySelector("main");
  scroller?.scrollTo(0, scroller.scrollHeight);
}

/** Shows the items and then the children, and stays at their end unless the user scrolls up. */
export function Transcript({ items, children }: { items: Items; children: ComponentChildren }) {
  const [, setVersion] = useState(0);
  const scroller = useRef<HTMLElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const place = useRef({ isFollowing: true, top: 0 });

  useEffect(() => {
    items.onChange = () => setVersion((version) => version + 1);
    items.onChange();
    const observer = new ResizeObserver(() => place.current.isFollowing && scrollToEnd());
    for (const element of [scroller.current, content.current])
      if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);

  const notePlace = ({ scrollTop, scrollHeight, clientHeight }: HTMLElement) => {
    const { isFollowing, top } = place.current;
    const isNear = scrollHeight - scrollTop - clientHeight < NEAR_PIXELS;
    // More may have come since our own scrolling, so only a move upwards ends the following.
    place.current = { isFollowing: isNear || (isFollowing && scrollTop >= top), top: scrollTop };
  };

  return (
    <main
      ref={scroller}
      tabIndex={0}
      aria-label="Transcript"
      onScroll={(event) => notePlace(event.currentTarget)}
    >
      <div ref={content} class="entries">
        {items.hasEarlier && (
          <button class="secondary" onClick={() => post({ type: "showEarlier" })}>
            Show earlier messages
          </button>
        )}
        {[...items.all.values()].map((item) => (
          <Entry key={item.id} item={item} />
        ))}
        {children}
      </div>
      <div class="unseen" role="status">
        {items.announcement}
      </div>
    </main>
  );
}
