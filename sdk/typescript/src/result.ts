import { CxagentError, messageOf } from "./errors.js";
import type { Outcome, TurnEnded, TurnEndedEvent, Usage } from "./generated/protocol.js";
import { type JsonSchema, parse, type Schema } from "./schema.js";

interface Ending extends Omit<TurnEnded, "outcome" | "output" | "removedFiles"> {
  /** Those of `changedFiles` that are gone. */
  removedFiles: string[];
}

export interface Completed<Output> extends Ending {
  ok: true;
  outcome: "completed";
  /** The answer as a value, if the turn had an `output` schema. */
  output: Output;
}

export interface Unfinished extends Ending {
  ok: false;
  outcome: Exclude<Outcome, "completed">;
  output: undefined;
}

/** How a turn ended. The files, denials and usage include those from before a crash of the daemon. */
export type Result<Output = unknown> = Completed<Output> | Unfinished;

/** {@link assertOk} met a turn that did not complete. */
export class TurnFailedError extends CxagentError {
  override name = "TurnFailedError";

  constructor(readonly result: Unfinished) {
    const detail = result.error?.message ?? result.limit ?? result.reason;
    super(`the turn ended as ${result.outcome}${detail ? `: ${detail}` : ""}`);
  }
}

/** The answer breaks a rule of the `output` schema that JSON Schema can't state, such as a `refine`. */
export class OutputError extends CxagentError {
  override name = "OutputError";

  constructor(
    readonly result: Completed<unknown>,
    cause: unknown,
  ) {
    super(messageOf(cause), { cause });
  }
}

/** Throws a {@link TurnFailedError} unless the turn completed. */
export function assertOk<Output>(result: Result<Output>): asserts result is Completed<Output> {
  if (!result.ok) throw new TurnFailedError(result);
}

/** Makes one result of a turn's last part and the parts that crashes cut short. */
export async function toResult<Output>(
  earlier: TurnEndedEvent[],
  last: TurnEndedEvent,
  schema: Schema<Output> | JsonSchema | undefined,
): Promise<Result<Output>> {
  const parts = [...earlier, last];
  const { outcome, text, reason, limit, check, error } = last;
  const usage = parts.map((part) => part.usage).reduce(addUsage);
  const denials = parts.flatMap((part) => part.denials);
  const ending = { text, reason, limit, check, error, usage, denials, ...filesOf(parts) };
  if (outcome !== "completed") return { ok: false, outcome, output: undefined, ...ending };
  const unchecked = { ok: true, outcome, output: last.output, ...ending } as const;
  try {
    return { ...unchecked, output: await parse<Output>(schema ?? {}, last.output, "output") };
  } catch (cause) {
    throw new OutputError(unchecked, cause);
  }
}

function filesOf(parts: TurnEndedEvent[]): Pick<Ending, "changedFiles" | "removedFiles"> {
  const isGone = new Map<string, boolean>();
  for (const part of parts) {
    for (const file of part.changedFiles) isGone.set(file, false);
    for (const file of part.removedFiles ?? []) isGone.set(file, true);
  }
  const changedFiles = [...isGone.keys()];
  return { changedFiles, removedFiles: changedFiles.filter((file) => isGone.get(file)) };
}

function addUsage(a: Usage, b: Usage): Usage {
  const priced = [a, b].filter((usage) => typeof usage.cost === "number");
  const sum = {
    ...priced[0],
    inputTokens: a.inputTokens + b.inputTokens,
    cachedTokens: a.cachedTokens + b.cachedTokens,
    outputTokens: a.outputTokens + b.outputTokens,
  };
  if (priced.length === 2) {
    sum.cost = (a.cost ?? 0) + (b.cost ?? 0);
    // This is the daemon's own mark for a sum of several currencies.
    if (a.currency !== b.currency) sum.currency = "XXX";
  }
  return sum;
}
