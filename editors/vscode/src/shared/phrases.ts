// Words for people about what the daemon reports.

import type { protocol } from "@cxagent/sdk";
import type { Trust } from "./messages.js";

export const EDIT_MODES: Record<string, { label: string; detail: string }> = {
  "always-ask": { label: "Always ask", detail: "Each edit waits for you" },
  "accept-edits": {
    label: "Accept edits",
    detail: "Edits in a trusted folder pass, and commands ask",
  },
  contained: {
    label: "Contained",
    detail: "Any command runs, in a sandbox that holds it to what you can undo",
  },
  auto: { label: "Auto", detail: "A second model judges what would ask" },
};

export const TRUST_CHOICES: [Trust, string][] = [
  ["contained", "Yes, and work contained, without asking"],
  ["trusted", "Yes, but ask me before commands"],
  ["untrusted", "No, ask me before each change and command"],
];

export function editModeLabel(mode: string): string {
  return EDIT_MODES[mode]?.label ?? mode;
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

export function titleOf(session: protocol.Session): string {
  return session.name || session.title || "New session";
}

export function isBusy(session: protocol.Session | undefined): boolean {
  return session !== undefined && session.status !== "idle" && session.status !== "closed";
}

export function costOf({ cost, currency }: protocol.Usage): string | undefined {
  if (cost == null) return undefined;
  const amount = cost.toFixed(cost > 0 && cost < 0.01 ? 4 : 2);
  if (currency === "XXX") return `${amount} in several currencies`;
  return currency && currency !== "USD" ? `${amount} ${currency}` : `$${amount}`;
}

export function contextOf({ used, window }: protocol.ContextUse): string {
  if (window) return `${Math.round((100 * used) / window)}% of context`;
  return `${new Intl.NumberFormat("en", { notation: "compact" }).format(used)} tokens`;
}

/** Names the settings that let the agent do more than its edit mode says. */
export function liftedGuards({ onAsk, sandbox }: protocol.Settings): string[] {
  const lifted = [];
  if (onAsk === "allow") lifted.push("every ask is allowed");
  if (sandbox?.mode === "off") lifted.push("the sandbox is off");
  if (sandbox?.network) lifted.push("the network is open");
  else if (sandbox?.domains?.length) lifted.push("more hosts are reachable");
  if (sandbox?.writable?.length) lifted.push("more folders are writable");
  return lifted;
}

export function problemOf(end: protocol.TurnEndedEvent): string | undefined {
  switch (end.outcome) {
    case "completed":
      return undefined;
    case "cancelled":
      return "The turn was cancelled.";
    case "interrupted":
      return `The turn was interrupted, because the daemon ${end.reason ?? "ended"}.`;
    case "stuck":
      return "The turn was stopped, because the model kept making the same calls.";
    case "capped":
      if (end.limit === "until") return "The check still fails after its last try.";
      return `The turn reached its limit of ${end.limit ?? "work"}.`;
    case "failed":
      return `The turn failed: ${end.error?.message ?? "no cause is known"}`;
    default:
      return `The turn ended as ${end.outcome}.`;
  }
}

export function answerOf(closed: protocol.AskClosedEvent): string {
  const by = closed.by === "vscode" ? "" : ` by ${closed.by}`;
  const reason = closed.reason ? `: ${closed.reason}` : "";
  switch (closed.decision) {
    case "allow":
      return `${closed.amended ? "Accepted with changes" : "Allowed"}${by}${reason}`;
    case "always":
      return `Always allowed${by}${closed.rule ? `: ${closed.rule}` : ""}`;
    case "deny":
      return `Denied${by}${reason}`;
    case "answered":
      return `Answered${by}: ${closed.answers?.map((answer) => answer.join(", ")).join("; ")}`;
    default:
      return "The ask was withdrawn.";
  }
}

/** Says what a rewind or a redo did to the files. */
export function filesOf(result: {
  restored: string[];
  conflicts: string[];
  uncertain?: string[] | null;
  remarks?: string[] | null;
}): string {
  const sentences = [];
  if (result.restored.length > 0)
    sentences.push(`${count(result.restored.length, "file")} changed.`);
  if (result.conflicts.length > 0) {
    sentences.push(`Left alone, since someone else changed it: ${result.conflicts.join(", ")}.`);
  }
  if (result.uncertain?.length) {
    sentences.push(`Left alone, since it may be someone else's: ${result.uncertain.join(", ")}.`);
  }
  return [...sentences, ...(result.remarks ?? [])].join(" ");
}

/** Spells out the characters that could hide or reorder a part of what someone approves. */
export function revealed(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    return `‹U+${code.toString(16).toUpperCase().padStart(4, "0")}›`;
  });
}

/** VS Code's notifications make a link of `[label](command:…)`, so this breaks that form. */
export function withoutLinks(text: string): string {
  return text.replaceAll("](", "] (");
}
