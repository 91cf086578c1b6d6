import { memo } from "preact/compat";
import { useState } from "preact/hooks";
import type { EndItem, Item, NoteItem, PromptItem } from "../shared/items.js";
import { count } from "../shared/phrases.js";
import { post, run } from "./host.js";
import { baseName, Diff, Icon, Link, Linked, Markdown, Verbatim } from "./text.js";
import { ToolCard } from "./tool-card.js";

/** One item of the transcript. It is drawn again only when it is replaced. */
export const Entry = memo(({ item }: { item: Item }) => {
  switch (item.kind) {
    case "prompt":
      return <Prompt prompt={item} />;
    case "reply":
      return (
        <article class="reply" aria-label="Reply" aria-busy={item.isStreaming}>
          <Markdown text={item.text} isStreaming={item.isStreaming} />
        </article>
      );
    case "reasoning":
      return (
        <Folded
          title={item.isStreaming ? "Reasoning…" : "Reasoning"}
          text={item.text}
          isStreaming={item.isStreaming}
        />
      );
    case "tool":
      return <ToolCard call={item} />;
    case "note":
      return <Note note={item} />;
    case "report":
      return (
        <section class="report" aria-label={`Output of ${item.line}`}>
          <div class="muted">{item.line}</div>
          {/^@@ -\d/m.test(item.text) ? <Diff diff={item.text} /> : <Verbatim text={item.text} />}
        </section>
      );
    case "end":
      return <End end={item} />;
  }
});

function Prompt({ prompt: { text, origin, by, attachments } }: { prompt: PromptItem }) {
  const source = origin === "user" ? by : origin;
  return (
    <article class="prompt" aria-label="Prompt">
      {source && source !== "vscode" && <div class="muted">From {source}</div>}
      <div class="text">
        <Linked text={text} />
      </div>
      <div class="links">
        {attachments.map((label) => (
          <span>
            <Icon name="attach" />
            {label === "image" || label === "text" ? (
              label
            ) : (
              <Link to={label} label={baseName(label)} />
            )}
          </span>
        ))}
      </div>
    </article>
  );
}

function Folded({
  title,
  text,
  isStreaming,
}: {
  title: string;
  text: string;
  isStreaming?: boolean;
}) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details class="folded" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{title}</summary>
      {isOpen && <Markdown text={text} isStreaming={isStreaming} />}
    </details>
  );
}

function Note({ note: { level, text, detail } }: { note: NoteItem }) {
  if (detail) return <Folded title={text} text={detail} />;
  return (
    <p class={`note ${level}`}>
      {level !== "info" && <Icon name={level} label={level} />}
      <span>
        <Linked text={text} />
      </span>
    </p>
  );
}

function End({ end: { turnId, problem, canContinue, changedFiles } }: { end: EndItem }) {
  return (
    <section class="end">
      {problem && <p class={canContinue ? "note error" : "note"}>{problem}</p>}
      <div class="buttons">
        {canContinue && <button onClick={() => run("continue")}>Continue</button>}
        {changedFiles > 0 && (
          <button class="secondary" onClick={() => post({ type: "review", turnId })}>
            <Icon name="diff-multiple" /> Review {count(changedFiles, "changed file")}
          </button>
        )}
      </div>
    </section>
  );
}
