import type { protocol } from "@cxagent/sdk";
import { useState } from "preact/hooks";
import type { Answer } from "../shared/messages.js";
import { editModeLabel, revealed } from "../shared/phrases.js";
import { post } from "./host.js";
import { Diff, Markdown } from "./text.js";

interface Props {
  ask: protocol.Ask;
  isAmended?: boolean;
}

function answer({ askId }: protocol.Ask, given: Omit<Answer, "askId">): void {
  post({ type: "answer", answer: { ...given, askId } });
}

export function AskCard({ ask, isAmended }: Props) {
  const Body = ask.kind === "question" ? Questions : ask.kind === "plan" ? Plan : Permission;
  const asker = ask.plugin ?? (ask.childId && "A sub-agent");
  return (
    <section class="card ask" role="group" aria-label={`Ask: ${ask.summary}`}>
      {asker && <div class="muted">{asker} asks</div>}
      <Body ask={ask} isAmended={isAmended} />
    </section>
  );
}

function useRemark(label: string) {
  const [remark, setRemark] = useState("");
  const field = (
    <input
      aria-label={label}
      placeholder={label}
      value={remark}
      onInput={(event) => setRemark(event.currentTarget.value)}
    />
  );
  return [remark.trim() || undefined, field] as const;
}

function Permission({ ask, isAmended }: Props) {
  const [reason, field] = useRemark("Reason (optional)");
  const allow = isAmended ? "Accept with my changes" : ask.diff ? "Accept" : "Allow";
  return (
    <>
      <h3>{revealed(ask.summary)}</h3>
      {ask.reason && <p class="muted">{ask.reason}</p>}
      {ask.diff ? <Diff diff={ask.diff} /> : <Arguments ask={ask} />}
      {ask.diff && (
        <button class="link" onClick={() => post({ type: "openAsk", askId: ask.askId })}>
          Open side by side, to amend it
        </button>
      )}
      {field}
      <div class="buttons">
        <button onClick={() => answer(ask, { decision: "allow", reason })}>{allow}</button>
        {ask.rule && !isAmended && (
          <button class="secondary" onClick={() => answer(ask, { decision: "always" })}>
            Always
          </button>
        )}
        <button class="secondary" onClick={() => answer(ask, { decision: "deny", reason })}>
          {ask.diff ? "Reject" : "Deny"}
        </button>
      </div>
      {ask.rule && !isAmended && (
        <p class="muted">
          Always adds the rule <code>{revealed(ask.rule)}</code>
        </p>
      )}
    </>
  );
}

/** A summary may be cut, so each argument that it doesn't hold is shown in full. */
function Arguments({ ask }: Props) {
  const lines = Object.entries(ask.arguments ?? {}).flatMap(([name, value]) => {
    if (name === "command" && typeof value === "string")
      return ask.summary.endsWith(value) ? [] : [value];
    return [`${name}: ${typeof value === "string" ? value : JSON.stringify(value, null, 2)}`];
  });
  if (lines.length === 0) return null;
  return <pre class="verbatim whole">{revealed(lines.join("\n"))}</pre>;
}

function Plan({ ask }: Props) {
  const [reason, field] = useRemark("What should change?");
  return (
    <>
      <h3>Carry out this plan?</h3>
      <Markdown text={ask.plan ?? ""} />
      {field}
      <div class="buttons">
        <button onClick={() => answer(ask, { decision: "allow" })}>Approve</button>
        {ask.editModes?.map((edits) => (
          <button
            class="secondary"
            onClick={() => answer(ask, { decision: "allow", edits: edits as protocol.EditMode })}
          >
            Approve in “{editModeLabel(edits)}”
          </button>
        ))}
        <button class="secondary" onClick={() => answer(ask, { decision: "deny", reason })}>
          {reason ? "Send back" : "Reject"}
        </button>
      </div>
    </>
  );
}

function Questions({ ask }: Props) {
  const questions = ask.questions ?? [];
  const submit = (form: HTMLFormElement) => {
    const data = new FormData(form);
    const answers = questions.map(({ multiple }, index) => {
      const given = data.getAll(`${index}`).filter((value) => typeof value === "string");
      const filled = given.filter((value) => value.trim());
      // Own words come last, and take the place of a single choice.
      return multiple ? filled : filled.slice(-1);
    });
    answer(ask, { answers });
  };
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        submit(event.currentTarget);
      }}
    >
      {questions.map(({ question, options, multiple }, index) => (
        <fieldset>
          <legend>{question}</legend>
          {options?.map(({ label, description }) => (
            <label>
              <input type={multiple ? "checkbox" : "radio"} name={`${index}`} value={label} />
              <span>
                {label} <span class="muted">{description}</span>
              </span>
            </label>
          ))}
          <input name={`${index}`} aria-label="Your own answer" placeholder="Your own answer" />
        </fieldset>
      ))}
      <div class="buttons">
        <button type="submit">Answer</button>
        <button type="button" class="secondary" onClick={() => answer(ask, { decision: "deny" })}>
          Skip
        </button>
      </div>
    </form>
  );
}
