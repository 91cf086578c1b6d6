// Reviews the last commit of a repository, and exits with 1 if it finds a fault.
// Usage: review-bot FOLDER
//
// The session's name and the prompt's key come from the commit. So a job that is killed and runs
// again picks the same review up, and doesn't pay for a second one.

import { execFileSync } from "node:child_process";
import { assertOk, Client } from "@cxagent/sdk";
import { z } from "zod";

const Review = z.object({
  summary: z.string(),
  faults: z.array(z.object({ path: z.string(), line: z.int(), problem: z.string() })),
});

const folder = process.argv[2] ?? ".";
const git = (...words: string[]) =>
  execFileSync("git", words, { cwd: folder, encoding: "utf8", maxBuffer: Infinity });
const commit = git("rev-parse", "--short=12", "HEAD").trim();

const cx = new Client({ name: "review-bot" });
try {
  const session = await cx.session(folder, {
    name: `review-${commit}`,
    labels: { bot: "review", commit },
    instructions: "You review code. Report only faults that you are sure of, and change nothing.",
    tools: ["read_file", "grep", "glob"],
  });
  const turn = await session.start("Review this commit.", {
    attachments: [{ type: "text", text: git("show", commit) }],
    output: Review,
    key: commit,
  });
  console.error(`Following ${turn.id}`);

  const result = await turn.wait();
  assertOk(result);
  console.log(result.output.summary);
  for (const { path, line, problem } of result.output.faults) {
    console.log(`${path}:${line}: ${problem}`);
  }
  process.exitCode = result.output.faults.length > 0 ? 1 : 0;
} finally {
  await cx.close();
}
