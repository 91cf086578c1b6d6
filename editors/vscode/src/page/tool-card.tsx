import { useState } from "preact/hooks";
import type { ToolItem } from "../shared/items.js";
import { post } from "./host.js";
import { baseName, Diff, Icon, Link, Markdown, Verbatim } from "./text.js";

const ICONS = { running: "loading", done: "check", failed: "error", refused: "circle-slash" };
/** A card shows the end of an output. The editor shows all of it. */
const SHOWN_LINES = 12;
const SHOWN_CHARACTERS = 2_000;
const MAX_LINKS = 10;

export function ToolCard({ call }: { call: ToolItem }) {
  const [chosen, setChosen] = useState<boolean>();
  const isCommand = call.name === "run_shell" || call.name === "check";
  const isWorthShowing = isCommand || call.state === "running" || call.state === "failed";
  const isOpen = chosen ?? isWorthShowing;
  const { childId } = call;
  return (
    <section class={`tool ${call.state}`}>
      <div class="row">
        <button class="heading" aria-expanded={isOpen} onClick={() => setChosen(!isOpen)}>
          <Icon name={ICONS[call.state]} label={call.state} />
          <span class="summary">{call.summary}</span>
          {call.exitCode ? <span class="muted">exit {call.exitCode}</span> : null}
          <Icon name={isOpen ? "chevron-down" : "chevron-right"} />
        </button>
      </div>
      {childId && (
        <button class="link" onClick={() => post({ type: "showSession", sessionId: childId })}>
          Show the sub-agent's work
        </button>
      )}
      {isOpen && <Result call={call} />}
    </section>
  );
}

function Result({ call }: { call: ToolItem }) {
  const { diff, callId, childId, state, paths } = call;
  const output = call.output.trimEnd();
  if (childId && state === "done") return <Markdown text={output} />;
  const end = output.slice(-SHOWN_CHARACTERS).split("\n").slice(-SHOWN_LINES).join("\n");
  return (
    <>
      {diff ? <Diff diff={diff} /> : end && <Verbatim text={end} />}
      <div class="links">
        {paths.slice(0, MAX_LINKS).map((path) => (
          <Link to={path} label={baseName(path)} />
        ))}
        {!diff && end !== output && state !== "running" && (
          <button class="link" onClick={() => post({ type: "openOutput", callId })}>
            Open the whole output
          </button>
        )}
      </div>
    </>
  );
}
