import type { Daemon } from "./daemon.js";

export type Asker = { sessionId: string } | { cwd: string };

/** Gives those of the files that are secret or that a rule denies, each with the reason. */
export async function withheldOf(
  daemon: Daemon,
  asker: Asker,
  paths: string[],
): Promise<Map<string, string>> {
  if (paths.length === 0) return new Map();
  const { withheld } = await daemon.call("file/check", { ...asker, paths });
  return new Map(withheld.map(({ path, reason }) => [path, reason]));
}
