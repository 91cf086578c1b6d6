import { stripVTControlCharacters } from "node:util";
import type { protocol } from "@cxagent/sdk";
import type { Item, NoteItem, Patch, TextItem, ToolItem } from "./items.js";
import { answerOf, filesOf, problemOf } from "./phrases.js";

/** A card keeps only the end of a command's live output, so a flood costs the page nothing more. */
export const MAX_LIVE_OUTPUT = 4_000;

/** Folds a session's events into items. It does no I/O, and may begin anywhere in a log. */
export class Transcript {
  /** What the turn waits for, if that is not the model or a tool. */
  delay: string | undefined;
  readonly #items = new Map<string, Item>();
  readonly #changed = new Set<string>();
  readonly #appended = new Map<string, string>();
  /** The ids of the items that deltas go to. */
  #streaming: Partial<Record<TextItem["kind"], string>> = {};
  /** The calls that have not finished. A model may use a call's id again in a later step. */
  readonly #calls = new Map<string, ToolItem>();
  readonly #queued = new Set<string>();
  #continuable: string | undefined;
  #reports = 0;

  get items(): Item[] {
    return [...this.#items.values()];
  }

  /** Gives what has changed since it was last called. */
  takePatch(): Patch {
    const appended = [...this.#appended].filter(([id]) => !this.#changed.has(id));
    const patch: Patch = { items: [], removed: [], appended };
    for (const id of this.#changed) {
      const item = this.#items.get(id);
      if (item) patch.items.push(item);
      else patch.removed.push(id);
    }
    this.#changed.clear();
    this.#appended.clear();
    return patch;
  }

  addReport(line: string, text: string): void {
    this.#put({ kind: "report", id: `report ${++this.#reports}`, line, text });
  }

  apply(event: protocol.Event): void {
    const id = String(event.seq);
    switch (event.type) {
      case "turn.queued":
        this.#queued.add(event.turnId ?? "");
        return;
      case "turn.started":
        return this.#startTurn(event);
      case "user.message": {
        const { text, origin } = event;
        const attachments = [...new Set(event.attachments)];
        const by = event.by ?? undefined;
        return this.#put({ kind: "prompt", id, text, origin, by, attachments });
      }
      case "turn.steered":
        this.delay = "Your message joins the turn after this step";
        return;
      case "assistant.delta":
        return this.#stream("reply", id, event.text);
      case "reasoning.delta":
        return this.#stream("reasoning", id, event.text);
      case "assistant.message":
        return this.#finishReply(id, event);
      case "call.progress":
        this.delay = `Writing ${event.path ?? event.name}, ${Math.round(event.bytes / 1024)} KiB so far`;
        return;
      case "step.waiting":
        this.delay = `Waiting for the model, in place ${event.position}`;
        return;
      case "step.resumed":
        this.delay = undefined;
        return;
      case "step.retrying":
        this.#dropDeltas();
        this.delay = `${event.parked ? "Waiting out an outage" : "Trying again"}: ${event.reason}`;
        return;
      case "tool.started": {
        const { name, summary } = event;
        return this.#updateCall(id, event.callId, {
          name,
          summary,
          childId: event.childId ?? undefined,
        });
      }
      case "check.started":
        return this.#updateCall(id, event.callId, {
          name: "check",
          summary: `Run the ${event.purpose ?? "check"}: ${event.command}`,
        });
      case "tool.output":
        return this.#addOutput(id, event);
      case "tool.finished":
        return this.#finishCall(id, event.callId, {
          state: stateOf(event),
          output: stripVTControlCharacters(event.output),
          diff: event.diff ?? undefined,
          paths: event.paths ?? [],
          exitCode: event.exitCode ?? undefined,
        });
      case "check.finished":
        return this.#finishCall(id, event.callId, {
          state: event.exitCode === 0 ? "done" : "failed",
          output: stripVTControlCharacters(event.output),
          exitCode: event.exitCode ?? undefined,
        });
      case "ask.opened":
        return this.#nameCall(event);
      case "turn.ended":
        return this.#endTurn(id, event);
      default: {
        const note = noteOf(event);
        if (note) this.#put({ kind: "note", id, level: "info", ...note });
      }
    }
  }

  #put(item: Item): void {
    this.#items.set(item.id, item);
    this.#changed.add(item.id);
  }

  #remove(id: string): void {
    if (this.#items.delete(id)) this.#changed.add(id);
  }

  #stream(kind: TextItem["kind"], newId: string, delta: string): void {
    this.delay = undefined;
    const id = (this.#streaming[kind] ??= newId);
    const before = this.#items.get(id);
    if (before?.kind !== kind) return this.#put({ kind, id, text: delta, isStreaming: true });
    this.#items.set(id, { ...before, text: before.text + delta });
    this.#appended.set(id, (this.#appended.get(id) ?? "") + delta);
  }

  /** Ends a stream. The text takes the place of its deltas, which stay if there is none. */
  #settle(kind: TextItem["kind"], newId: string, whole?: string | null): void {
    const id = this.#streaming[kind] ?? newId;
    delete this.#streaming[kind];
    const streamed = this.#items.get(id);
    const text = whole ?? (streamed?.kind === kind ? streamed.text : "");
    if (text.trim()) this.#put({ kind, id, text, isStreaming: false });
    else this.#remove(id);
  }

  #dropDeltas(): void {
    for (const id of Object.values(this.#streaming)) this.#remove(id);
    this.#streaming = {};
  }

  #finishReply(id: string, message: protocol.AssistantMessageEvent): void {
    this.delay = undefined;
    this.#settle("reasoning", `${id} reasoning`, message.reasoning);
    this.#settle("reply", id, message.text);
    // A call that is refused never starts, so its name is known only from here.
    for (const [index, { callId, name, arguments: given }] of message.toolCalls.entries()) {
      const subject = given.command ?? given.path ?? given.url;
      const summary = typeof subject === "string" ? `${name} ${subject}` : name;
      this.#calls.set(callId, { ...newCall(`${id} call ${index}`, callId), name, summary });
    }
  }

  #nameCall({ callId, childId, summary }: protocol.AskOpenedEvent): void {
    const call = callId && !childId ? this.#calls.get(callId) : undefined;
    if (call && !this.#items.has(call.id)) this.#calls.set(call.callId, { ...call, summary });
  }

  #updateCall(newId: string, callId: string, change: Partial<ToolItem>): void {
    const call = { ...(this.#calls.get(callId) ?? newCall(newId, callId)), ...change };
    this.#calls.set(callId, call);
    this.#put(call);
  }

  #addOutput(newId: string, { callId, text }: protocol.ToolOutputEvent): void {
    const before = this.#calls.get(callId)?.output ?? "";
    const added = stripVTControlCharacters(text.slice(-MAX_LIVE_OUTPUT));
    this.#updateCall(newId, callId, { output: (before + added).slice(-MAX_LIVE_OUTPUT) });
  }

  #finishCall(newId: string, callId: string, change: Partial<ToolItem>): void {
    this.#updateCall(newId, callId, change);
    this.#calls.delete(callId);
  }

  #startTurn(event: protocol.TurnStartedEvent): void {
    this.#queued.delete(event.turnId ?? "");
    const end = this.#items.get(this.#continuable ?? "");
    if (end?.kind === "end") this.#put({ ...end, canContinue: false });
    this.#continuable = undefined;
  }

  #endTurn(id: string, event: protocol.TurnEndedEvent): void {
    // A queued turn that is cancelled ends while another one runs, and has shown nothing.
    if (this.#queued.delete(event.turnId ?? "")) return;
    this.delay = undefined;
    this.#settle("reasoning", id);
    this.#settle("reply", id);
    const problem = problemOf(event);
    const changedFiles = event.changedFiles.length;
    if (!problem && changedFiles === 0) return;
    const canContinue = event.outcome === "interrupted" || event.outcome === "failed";
    if (canContinue) this.#continuable = id;
    this.#put({ kind: "end", id, turnId: event.turnId ?? "", problem, canContinue, changedFiles });
  }
}

function newCall(id: string, callId: string): ToolItem {
  const summary = "A call from further up";
  return { kind: "tool", id, callId, name: "", summary, state: "running", output: "", paths: [] };
}

function stateOf(finished: protocol.ToolFinishedEvent): ToolItem["state"] {
  if (finished.refusedBy) return "refused";
  return finished.isError || finished.exitCode ? "failed" : "done";
}

const RESETS: Record<string, string> = {
  compacted: "The context was summarised.",
  cleared: "The context was cleared.",
  trimmed: "Old output was dropped from the context.",
};

function noteOf(
  event: protocol.Event,
): (Pick<NoteItem, "text"> & Partial<Pick<NoteItem, "level" | "detail">>) | undefined {
  switch (event.type) {
    case "notice":
      return { level: event.level, text: event.text };
    case "ask.closed": {
      // The card that follows says enough about the user's own plain yes.
      const isPlainYes = event.decision === "allow" && !event.amended && !event.reason;
      return isPlainYes && event.by === "vscode" ? undefined : { text: answerOf(event) };
    }
    case "context.reset":
      return {
        text: RESETS[event.reason] ?? "The context was reset.",
        detail: event.summary ?? undefined,
      };
    case "session.rewound": {
      if (event.partial) return { text: `A hunk of ${event.restored.join()} was taken back.` };
      const what = event.conversation ? "A turn was undone." : "A change was taken back.";
      return { text: `${what} ${filesOf(event)}`.trim() };
    }
    case "session.redone":
      return { text: `The undo was taken back. ${filesOf(event)}`.trim() };
    case "plugin.called":
      return { text: `${event.plugin}: ${event.summary}` };
    case "workflow.updated":
      return { text: `The workflow ${event.run.name}: ${event.run.error ?? event.run.status}` };
    case "workflow.progress":
      return { text: event.phase ?? event.text ?? "" };
    default:
      return undefined;
  }
}
