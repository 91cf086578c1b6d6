// What stands around the composer: the todos, the queue, warnings and the session's settings.

import type { protocol } from "@cxagent/sdk";
import type { ChatState, PageCommand } from "../shared/messages.js";
import { contextOf, costOf, editModeLabel, isBusy, liftedGuards } from "../shared/phrases.js";
import { post, run } from "./host.js";
import { baseName, Icon } from "./text.js";

const TODO_ICONS: Record<string, string> = {
  in_progress: "arrow-right",
  completed: "pass-filled",
  cancelled: "circle-slash",
};

function Todos({ todos }: { todos: protocol.Todo[] }) {
  const done = todos.filter(({ status }) => status === "completed").length;
  const active = todos.find(({ status }) => status === "in_progress");
  return (
    <details class="todos">
      <summary>
        Todos {done}/{todos.length} <span class="muted">{active?.text}</span>
      </summary>
      <ul>
        {todos.map(({ text, status }) => (
          <li class={status}>
            <Icon name={TODO_ICONS[status] ?? "circle-large"} label={status.replace("_", " ")} />
            <span>{text}</span>
          </li>
        ))}
      </ul>
    </details>
  );
}

export function Progress({
  state: { session, delay, command, isConnected, config },
}: {
  state: ChatState;
}) {
  const lifted = new Set([
    ...liftedGuards(session ?? {}),
    ...liftedGuards(session?.overrides ?? {}),
  ]);
  return (
    <>
      {session && session.todos.length > 0 && <Todos todos={session.todos} />}
      {session?.queue.map(({ turnId, text }) => (
        <div class="row queued" key={turnId}>
          <span class="muted">Queued</span>
          <span class="summary">{text}</span>
          <button
            class="icon"
            aria-label="Take out of the queue"
            title="Take out of the queue"
            onClick={() => post({ type: "unqueue", turnId })}
          >
            <Icon name="close" />
          </button>
        </div>
      ))}
      {lifted.size > 0 && <Warning text={`In this session ${[...lifted].join(", ")}.`} />}
      {config?.errors[0] && (
        <Warning text={config.errors[0]} action={["Open the config", "openConfig"]} />
      )}
      {!isConnected && (
        <Warning text="The daemon is not running." action={["Start it", "connect"]} />
      )}
      {isConnected && (isBusy(session) || command) && session?.status !== "asking" && (
        <p class="note working">
          <Icon name="loading" />
          <span>{delay ?? command ?? "Working"}</span>
        </p>
      )}
    </>
  );
}

function Warning({
  text,
  action,
}: {
  text: string;
  action?: [label: string, command: PageCommand];
}) {
  return (
    <p class="note warning" role="alert">
      <Icon name="warning" />
      <span>
        {text}{" "}
        {action && (
          <button class="link" onClick={() => run(action[1])}>
            {action[0]}
          </button>
        )}
      </span>
    </p>
  );
}

export function Settings({ state: { session, config, folder, newEdits } }: { state: ChatState }) {
  const provider = session?.provider ?? config?.defaultProvider ?? "";
  const model = config?.providers.find(({ name }) => name === provider)?.model ?? provider;
  const edits = session?.edits ?? newEdits;
  const mode = session?.work === "plan" ? "Plan" : edits && editModeLabel(edits);
  const effort = session?.effort === "default" ? undefined : session?.effort;
  const pickers: [string, string | null | undefined, PageCommand][] = [
    ["Mode", mode, "chooseMode"],
    ["Model", model, "chooseModel"],
    ["Effort", effort, "chooseEffort"],
  ];
  // No edit mode lets anything through in such a folder.
  if (session && !session.trusted && !session.trust)
    pickers.push(["Trust", "Not trusted", "chooseTrust"]);
  const facts = [
    session?.worktree?.branch ?? baseName(folder ?? ""),
    session && session.context.used > 0 && contextOf(session.context),
    session && costOf(session.usage),
  ];
  return (
    <div class="settings">
      {pickers.map(([name, value, command]) => (
        <button
          class="picker"
          aria-label={`${name}: ${value || "default"}`}
          title={name}
          onClick={() => run(command)}
        >
          <span class="summary">{value || name}</span>
          <Icon name="chevron-down" />
        </button>
      ))}
      <span class="facts muted" title={folder}>
        {facts.filter(Boolean).join(" · ")}
      </span>
    </div>
  );
}
