import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { test } from "node:test";
import {
  assertOk,
  ClientClosedError,
  NotFoundError,
  OutputError,
  TurnFailedError,
} from "@cxagent/sdk";
import { z } from "zod";
import { calling, never } from "./support/model.js";
import { collect, signal, stored, World } from "./support/world.js";

test("a run starts the daemon, and gives the typed output and the changed files", async (t) => {
  const world = await World.make(t);
  world.model.script = ({ results }) =>
    results.length > 0 ? '{"fixed": true}' : [["write_file", { path: "a.txt", content: "hi\n" }]];
  const cx = world.client({ name: "bot", env: { ...process.env, WANTED: "hi" } });
  const session = await cx.session(world.project, {
    trust: true,
    edits: "contained",
    instructions: "Be brief.",
  });
  const output = z.object({ fixed: z.boolean(), notes: z.array(z.string()).default([]) });

  const result = await session.run("Fix it", { output, until: 'test "$(cat a.txt)" = "$WANTED"' });

  assertOk(result);
  assert.deepEqual(result.output satisfies z.infer<typeof output>, { fixed: true, notes: [] });
  assert.deepEqual(
    result.changedFiles.map((file) => path.basename(file)),
    ["a.txt"],
  );
  assert.equal(result.check?.exitCode, 0);
  assert.equal(await readFile(path.join(world.project, "a.txt"), "utf8"), "hi\n");
  assert.match(world.model.requests[0]?.text ?? "", /Be brief\./);
  assert.equal((await stored(cx, session.id, "turn.started"))[0]?.by, "bot");

  assert.equal((await session.changes()).files.length, 1);
  await session.rewind();
  await assert.rejects(readFile(path.join(world.project, "a.txt")), { code: "ENOENT" });
});

test("an answer that breaks a refinement is an OutputError with the result", async (t) => {
  const world = await World.make(t);
  world.model.script = () => '{"n": 3}';
  const session = await world.client().session(world.project);
  const output = z.object({ n: z.int().refine((n) => n % 2 === 0, "must be even") });

  const error = await session.run("Count", { output }).catch((thrown: unknown) => thrown);

  assert.ok(error instanceof OutputError);
  assert.equal(error.message, "invalid output: n: must be even");
  assert.deepEqual(error.result.output, { n: 3 });
});

test("after a break or a cancel, the next turn has only its own events", async (t) => {
  const world = await World.make(t);
  world.model.script = ({ prompt }) => (prompt.includes("second") ? "Two." : never());
  const session = await world.client().session(world.project);
  const first = await session.start("first");
  for await (const event of first) if (event.type === "user.message") break;
  const second = await session.start("second");

  const cancelled = await first.cancel();
  const events = await collect(second);

  assert.equal(cancelled.outcome, "cancelled");
  assert.throws(() => assertOk(cancelled), TurnFailedError);
  assert.deepEqual(
    new Set(events.map((event) => `${session.id}/${event.turnId}`)),
    new Set([second.id]),
  );
  assert.equal(events.at(-1)?.type, "turn.ended");
  assert.equal((await second.wait()).text, "Two.");
  assert.deepEqual(await collect(second), events);
});

test("an abort straight after the call cancels the turn", async (t) => {
  const world = await World.make(t);
  world.model.script = never;
  const cx = world.client();
  const session = await cx.session(world.project);

  await assert.rejects(session.run("unsent", { signal: AbortSignal.abort() }), {
    name: "AbortError",
  });
  assert.deepEqual(await stored(cx, session.id, "turn.started"), []);

  const stop = new AbortController();
  const running = session.run("go", { signal: stop.signal });
  setImmediate(() => stop.abort(new Error("enough")));
  await assert.rejects(running, /enough/);
  assert.deepEqual(
    (await stored(cx, session.id, "turn.ended")).map((end) => end.outcome),
    ["cancelled"],
  );
});

test("another client steers and waits for a turn by its id, after the first has gone", async (t) => {
  const world = await World.make(t);
  const gate = signal<string>();
  world.model.script = ({ prompt }) => (prompt.includes("in French") ? "Bonjour." : gate.promise);
  const first = world.client();
  const started = await (await first.session(world.project)).start("Greet me", { onAsk: "allow" });
  await world.model.received(1);
  await assert.rejects(started.wait({ signal: AbortSignal.abort() }), { name: "AbortError" });
  await first.close();
  await assert.rejects(started.wait(), ClientClosedError);

  const second = world.client();
  const turn = await second.turn(started.id);
  assert.equal(await turn.steer("in French"), turn);
  gate.resolve("Hello.");

  assert.equal((await turn.wait()).text, "Bonjour.");
  assert.equal((await collect(turn))[0]?.type, "turn.started");
  const late = await turn.steer("again in French");
  assert.notEqual(late.id, turn.id);
  assert.equal((await late.wait()).text, "Bonjour.");
  await assert.rejects(second.turn(`${turn.id}x`), NotFoundError);
  await assert.rejects(second.turn("nonsense"), /SESSION\/TURN/);
});

test("a known name takes the labels, and sessions are found by label and words", async (t) => {
  const world = await World.make(t);
  const cx = world.client();
  const before = await cx.session(world.project, { name: "bot", edits: "contained", trust: true });
  await before.run("about walruses");
  await cx.session(world.project, { labels: { job: "2" } });

  const after = await cx.session(world.project, {
    name: "bot",
    labels: { job: "1" },
  });

  assert.equal(after.id, before.id);
  assert.deepEqual([after.info.labels, after.info.kind], [{ job: "1" }, "script"]);
  for (const filter of [{ labels: { job: "1" } }, { query: "walrus" }]) {
    assert.deepEqual(
      (await collect(cx.sessions(filter))).map((found) => found.id),
      [before.id],
    );
  }
  assert.equal((await collect(cx.sessions({ under: world.folder }))).length, 2);
  assert.equal((await collect(cx.sessions({ limit: 1 }))).length, 1);
});

test("a command gives its text, or the turn that it starts", async (t) => {
  const world = await World.make(t);
  const session = await world.client().session(world.project, { trust: true });

  const help = await session.command("/help");
  const init = await session.command("/init");

  assert.equal(help.turn, undefined);
  assert.notEqual(help.text, "");
  assert.equal((await init.turn?.wait())?.text, "Done.");
});

test("a script never hangs at an ask by default", async (t) => {
  const world = await World.make(t);
  world.model.script = calling(["write_file", { path: "a.txt", content: "" }]);
  const session = await world.client().session(world.project);

  const result = await session.run("Write");

  assert.equal(result.denials.length, 1);
  assert.deepEqual(result.changedFiles, []);
});

test("settings for a known name hold for our turns, and are not stored", async (t) => {
  const world = await World.make(t);
  const cx = world.client();
  await cx.session(world.project, { name: "shared" });
  const ours = {
    trust: true,
    edits: "contained",
    deny: ["run_shell"],
    sandbox: { network: false },
  } as const;
  const session = await cx.session(world.project, {
    name: "shared",
    ...ours,
    deny: [...ours.deny],
  });

  await session.run("go", { deny: ["web_fetch"], sandbox: { mode: "always" } });

  const { overrides } = (await stored(cx, session.id, "turn.started"))[0] ?? {};
  assert.deepEqual(overrides, {
    ...ours,
    deny: ["run_shell", "web_fetch"],
    sandbox: { network: false, mode: "always" },
    onAsk: "deny",
  });
  assert.equal((await session.refresh()).trusted, false);
});

test("a text for a queued turn waits for that turn", async (t) => {
  const world = await World.make(t);
  await writeFile(path.join(world.project, "notes.md"), "walruses");
  const gates = [signal<string>(), signal<string>()] as const;
  world.model.script = () => gates[world.model.requests.length - 1]?.promise ?? "Steered.";
  const session = await world.client().session(world.project);
  const first = await session.start("first", {
    attachments: [path.relative(".", path.join(world.project, "notes.md"))],
  });
  const second = await session.start("second");

  const steering = second.steer("briefly");
  await world.model.received(1);
  gates[0].resolve("One.");
  assert.equal(await steering, second);
  gates[1].resolve("Steered.");

  assert.deepEqual([(await first.wait()).text, (await second.wait()).text], ["One.", "Steered."]);
  assert.match(world.model.requests[0]?.text ?? "", /walruses/);
  assert.match(world.model.requests.at(-1)?.text ?? "", /second.*briefly/);
});
