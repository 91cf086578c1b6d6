import type { Settings } from "./generated/protocol.js";

/** The lists that add up. For any other setting, the last value wins. */
const ADDED = new Set(["allow", "deny", "writable", "domains"]);

/** Joins settings as the daemon joins a turn's with its session's. */
export function joinSettings(...layers: Settings[]): Settings {
  return layers.reduce(join, {});
}

function join(base: object, more: object): object {
  const joined = new Map<string, unknown>(Object.entries(base));
  for (const [name, value] of Object.entries(more) as [string, unknown][]) {
    if (value === undefined || value === null) continue;
    const before = joined.get(name);
    if (before && ADDED.has(name)) joined.set(name, [before, value].flat());
    else if (before && name === "sandbox") joined.set(name, join(before, value));
    else joined.set(name, value);
  }
  return Object.fromEntries(joined);
}
