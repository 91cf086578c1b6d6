import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { text } from "node:stream/consumers";
import { test, type TestContext } from "node:test";
import type { Script } from "./support/model.js";
import { collect, PACKAGE, run, signal, stored, World } from "./support/world.js";

/** Starts an example, and waits until it says that it follows its turns. */
async function start(t: TestContext, world: World, [name, ...words]: string[]) {
  const file = path.join(PACKAGE, `build/examples/${name}.js`);
  const child = spawn(process.execPath, [file, ...words], { cwd: world.project, env: world.env });
  t.after(() => child.kill("SIGKILL"));
  const ended = Promise.all([text(child.stdout), once(child, "exit")]);
  const [line] = (await once(child.stderr, "data")) as [Buffer];
  assert.match(line.toString(), /^Following/);
  return { child, ended: ended.then(([stdout]) => ({ stdout, code: child.exitCode })) };
}

/** Kills the daemon and then the script in mid-turn, and gives what a second run of the script prints. */
async function survive(
  t: TestContext,
  world: World,
  command: string[],
  turns: number,
  script: Script,
) {
  const gate = signal();
  world.model.script = (request) => gate.promise.then(() => script(request));

  const first = await start(t, world, command);
  await world.model.received(turns);
  await world.killDaemon();
  await world.model.received(2 * turns);
  first.child.kill("SIGKILL");
  await first.ended;
  const second = await start(t, world, command);
  gate.resolve();
  const outcome = await second.ended;

  const cx = world.client();
  const sessions = await collect(cx.sessions());
  assert.equal(sessions.length, turns);
  for (const { id } of sessions) {
    const ends = await stored(cx, id, "turn.ended");
    assert.deepEqual(
      ends.map((end) => end.outcome),
      ["interrupted", "completed"],
    );
  }
  return outcome;
}

test("the review bot", async (t) => {
  const world = await World.make(t);
  await writeFile(path.join(world.project, "mean.py"), "print(1 / 0)\n");
  const commit =
    "git init -q && git add . && git -c user.name=T -c user.email=t@example.com commit -qm Add";
  await run("sh", ["-c", commit], { cwd: world.project });
  const faults = [{ path: "mean.py", line: 1, problem: "Divides by zero." }];

  const outcome = await survive(t, world, ["review-bot", "."], 1, (request) =>
    JSON.stringify({ summary: "One fault.", faults: request.text.includes("1 / 0") ? faults : [] }),
  );

  assert.deepEqual(outcome, { stdout: "One fault.\nmean.py:1: Divides by zero.\n", code: 1 });
});

test("the migration of 50 folders", async (t) => {
  const world = await World.make(t);
  const names = Array.from({ length: 50 }, (_, n) => `service-${n + 10}`);
  for (const name of names) await mkdir(path.join(world.project, name));
  const command = ["migrate", ".", "Add a VERSION file", "grep -q 2 VERSION"];

  const outcome = await survive(t, world, command, 50, ({ results }) =>
    results.length > 0 ? "Done." : [["write_file", { path: "VERSION", content: "2\n" }]],
  );

  const stdout = names.map((name) => `${name}: completed, files changed: 1\n`).join("");
  assert.deepEqual(outcome, { stdout, code: 0 });
  for (const name of names) {
    assert.equal(await readFile(path.join(world.project, name, "VERSION"), "utf8"), "2\n");
  }
});

test("the support agent", async (t) => {
  const world = await World.make(t);

  const outcome = await survive(t, world, ["support-agent", "41"], 1, ({ results }) => {
    if (results.length === 0) return [["ticket", { id: 41 }]];
    if (results.length === 1) return [["order", { id: Number(/\d+/.exec(results[0] ?? "")) }]];
    return `It is with ${(JSON.parse(results[1] ?? "") as { carrier: string }).carrier}.`;
  });

  assert.deepEqual(outcome, { stdout: "It is with Parcelco.\n", code: 0 });
});
