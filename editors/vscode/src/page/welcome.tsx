// What the chat shows before it can be used, and its question about trust.

import type { ChatState, PageCommand } from "../shared/messages.js";
import { TRUST_CHOICES } from "../shared/phrases.js";
import { post, run } from "./host.js";

function Buttons({ actions }: { actions: [label: string, command: PageCommand][] }) {
  return (
    <div class="buttons">
      {actions.map(([label, command], index) => (
        <button class={index > 0 ? "secondary" : ""} onClick={() => run(command)}>
          {label}
        </button>
      ))}
    </div>
  );
}

export function Welcome({ state: { stage, config } }: { state: ChatState }) {
  switch (stage.kind) {
    case "restricted":
      return (
        <>
          <h2>This workspace is not trusted</h2>
          <p>A folder's files can steer an agent, so cxagent stays off in Restricted Mode.</p>
          <Buttons actions={[["Manage workspace trust", "manageWorkspaceTrust"]]} />
        </>
      );
    case "no-folder":
      return (
        <>
          <h2>Open a folder</h2>
          <p>Each session works in a folder.</p>
          <Buttons actions={[["Open a folder", "openFolder"]]} />
        </>
      );
    case "no-program":
      return (
        <>
          <h2>Install cxagent</h2>
          <p>{stage.cause} It runs on Linux, on the machine that has your files.</p>
          <p>Install one of its packages, or run this in a clone of its repository:</p>
          <pre class="verbatim">cargo install --locked --path .</pre>
          <Buttons
            actions={[
              ["Look again", "connect"],
              ["Choose the program", "chooseProgram"],
            ]}
          />
        </>
      );
    case "no-daemon":
      return (
        <>
          <h2>The daemon doesn't start</h2>
          <pre class="verbatim">{stage.cause}</pre>
          <Buttons actions={[["Try again", "connect"]]} />
        </>
      );
    case "no-model":
      return (
        <>
          <h2>Choose a model</h2>
          <p>cxagent looks for API keys in your environment, and for servers such as Ollama.</p>
          {config?.errors.map((error) => (
            <p class="note error">{error}</p>
          ))}
          <Buttons
            actions={[
              ["Set up a model", "setUp"],
              ["Open the config", "openConfig"],
            ]}
          />
        </>
      );
    default:
      return <p class="muted">Starting…</p>;
  }
}

export function TrustCard({ folder }: { folder: string }) {
  return (
    <section class="card" role="group" aria-label="Trust this folder?">
      <h3>Trust this folder?</h3>
      <p class="muted">{folder}</p>
      <p>
        In a trusted folder the agent may edit files and run read-only commands without asking.
        Contained, it runs any command, in a sandbox that holds it to what you can undo. Trust only
        code that you know: its files can steer the agent.
      </p>
      <div class="buttons stacked">
        {TRUST_CHOICES.map(([trust, label], index) => (
          <button
            class={index > 0 ? "secondary" : ""}
            onClick={() => post({ type: "trust", trust })}
          >
            {label}
          </button>
        ))}
      </div>
    </section>
  );
}
