import type { Methods } from "./generated/protocol.js";

export type Params<M extends keyof Methods> = Methods[M]["params"];
export type Reply<M extends keyof Methods> = Methods[M]["result"];

/** The methods of a subscription, and `initialize`, belong to one connection, so the SDK calls them. */
export type Method = Exclude<keyof Methods, "initialize" | `${string}subscribe`>;

const READS =
  /^rpc\.discover$|\/(get|list|status|events|output|attachment|changes|wait|search|files|history)$/;

/** The methods that are safe to repeat when they have this parameter. */
const REPEATABLE_WITH: Partial<Record<Method, string>> = {
  "session/create": "name",
  "session/prompt": "key",
  "session/continue": "sessionId",
  "session/cancel": "turnId",
};

/** Whether a request that got no reply may be sent again without a second effect. */
export function isRepeatable(method: Method, params: object): boolean {
  const needed = REPEATABLE_WITH[method];
  return needed ? Boolean(Reflect.get(params, needed)) : READS.test(method);
}

/** The methods that run something with the caller's variables. */
export const TAKES_ENV: ReadonlySet<Method> = new Set([
  "session/create",
  "session/prompt",
  "session/continue",
  "session/command",
]);
