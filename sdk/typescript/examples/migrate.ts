// Makes one change in every subfolder of a folder, side by side, each until a check passes.
// Usage: migrate FOLDER TASK CHECK
//
// The turns go on if this script ends. Run it again, and it collects the same turns.

import { createHash } from "node:crypto";
import { readdir } from "node:fs/promises";
import path from "node:path";
import { Client } from "@cxagent/sdk";

const [root, task, check] = process.argv.slice(2);
if (!root || !task || !check) throw new Error("usage: migrate FOLDER TASK CHECK");

const migration = createHash("sha256")
  .update([path.resolve(root), task, check].join("\0"))
  .digest("hex")
  .slice(0, 8);
const entries = await readdir(root, { withFileTypes: true });
const folders = entries.filter((entry) => entry.isDirectory() && !entry.name.startsWith("."));

const cx = new Client({ name: "migrate" });
try {
  const turns = await Promise.all(
    folders.map(async ({ name }) => {
      const session = await cx.session(path.join(root, name), {
        name: `migrate-${migration}-${name}`,
        labels: { migration },
        trust: true,
        edits: "contained",
      });
      return { name, turn: await session.start(task, { until: check, key: migration }) };
    }),
  );
  console.error(
    `Following ${turns.length} turns; see them with: cxagent sessions --label migration=${migration}`,
  );

  for (const { name, turn } of turns) {
    const result = await turn.wait();
    console.log(`${name}: ${result.outcome}, files changed: ${result.changedFiles.length}`);
    if (!result.ok) process.exitCode = 1;
  }
} finally {
  await cx.close();
}
