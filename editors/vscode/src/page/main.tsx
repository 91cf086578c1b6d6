import "@vscode/codicons/dist/codicon.css";
import "./layout.css";
import "./markdown.css";
import { render } from "preact";
import type { ChatState } from "../shared/messages.js";
import { isBusy } from "../shared/phrases.js";
import { AskCard } from "./ask-card.js";
import { Composer } from "./composer.js";
import { listen, post } from "./host.js";
import { Progress, Settings } from "./status.js";
import { Items, scrollToEnd, Transcript } from "./transcript.js";
import { TrustCard, Welcome } from "./welcome.js";

const items = new Items();

function Chat({ state }: { state: ChatState }) {
  const { session, folder, chips, amended } = state;
  const parentId = session?.parentId;
  const asks = session?.asks ?? [];
  return (
    <>
      <Transcript key={session?.id} items={items}>
        {state.asksForTrust && folder && <TrustCard folder={folder} />}
        {!session && !state.asksForTrust && (
          <p class="muted">A turn goes on when this window closes, and a terminal can join it.</p>
        )}
        {asks.map((ask) => (
          <AskCard key={ask.askId} ask={ask} isAmended={amended.includes(ask.askId)} />
        ))}
      </Transcript>
      <footer>
        <div class="unseen" role="alert">
          {asks[0] && `The agent asks: ${asks[0].summary}`}
        </div>
        <Progress state={state} />
        {parentId && (
          <button onClick={() => post({ type: "showSession", sessionId: parentId })}>
            Back from this sub-agent
          </button>
        )}
        <div hidden={Boolean(parentId)}>
          <Composer
            chips={chips}
            isBusy={isBusy(session) || state.command !== undefined}
            earlierPrompts={() => items.prompts()}
            onSend={scrollToEnd}
          />
          <Settings state={state} />
        </div>
      </footer>
    </>
  );
}

/** Links and the buttons of code are HTML from Markdown, so one handler serves them all. */
function activate({ target }: Event): void {
  if (!(target instanceof HTMLElement)) return;
  const link = target.closest<HTMLElement>("[data-link]")?.dataset.link;
  if (link) post({ type: "openLink", link });
  if (target.matches("[data-copy]")) {
    void navigator.clipboard.writeText(target.nextElementSibling?.textContent ?? "");
  }
}

const root = document.body.appendChild(document.createElement("div"));
root.id = "root";
listen((message) => {
  if (message.type !== "state") return;
  const { state } = message;
  const welcome = (
    <main class="entries">
      <Welcome state={state} />
    </main>
  );
  render(state.stage.kind === "ready" ? <Chat state={state} /> : welcome, root);
});
addEventListener("click", activate);
addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target instanceof HTMLAnchorElement) activate(event);
});
addEventListener("focus", () => post({ type: "focused", isFocused: true }));
addEventListener("blur", () => post({ type: "focused", isFocused: false }));
post({ type: "focused", isFocused: document.hasFocus() });
post({ type: "ready" });
