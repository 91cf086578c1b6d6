import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import path from "node:path";
import { test } from "node:test";
import { type AskHandler, InvalidParamsError } from "@cxagent/sdk";
import { calling } from "./support/model.js";
import { signal, stored, World } from "./support/world.js";

const WRITE = calling(["write_file", { path: "a.txt", content: "theirs\n" }]);

test("a callback amends an edit, and may call the SDK meanwhile", async (t) => {
  const world = await World.make(t);
  world.model.script = WRITE;
  const cx = world.client();
  const onAsk: AskHandler = async (ask, { sessionId }) => {
    const { status } = await cx.call("session/get", { sessionId });
    return { decision: "allow", content: `${status} ${ask.before} ${ask.after}` };
  };

  await (await cx.session(world.project, { onAsk })).run("Write");

  assert.equal(await readFile(path.join(world.project, "a.txt"), "utf8"), "asking null theirs\n");
});

test("a callback that refuses, throws or gives the wrong kind of answer denies", async (t) => {
  const world = await World.make(t);
  world.model.script = WRITE;
  const cx = world.client();
  const session = await cx.session(world.project);

  for (const onAsk of [
    () => false,
    () => Promise.reject(new Error("broken")),
    () => ({ answers: [["yes"]] }),
  ]) {
    assert.deepEqual((await session.run("Write", { onAsk })).changedFiles, []);
  }

  const closed = await stored(cx, session.id, "ask.closed");
  assert.deepEqual(
    closed.map((ask) => ask.decision),
    ["deny", "deny", "deny"],
  );
  const [thrown, misfit] = world.errors.splice(0);
  assert.equal(thrown?.message, "broken");
  assert.ok(misfit instanceof InvalidParamsError);
});

test("a callback is told when someone else answers, and a replay asks nothing", async (t) => {
  const world = await World.make(t);
  world.model.script = WRITE;
  const asked = signal<{ askId: string; closed: Promise<unknown> }>();
  let calls = 0;
  const onAsk: AskHandler = ({ askId }, context) => {
    calls++;
    asked.resolve({ askId, closed: once(context.signal, "abort") });
    return undefined;
  };
  const session = await world.client().session(world.project, { onAsk });
  const turn = await session.start("Write");
  const { askId, closed } = await asked.promise;

  const person = world.client({ name: "person" });
  await person.call("session/answer", { sessionId: session.id, askId, decision: "allow" });
  await closed;

  assert.equal((await turn.wait()).changedFiles.length, 1);
  await (await person.turn(turn.id, { onAsk })).wait();
  await session.refresh();
  assert.equal(calls, 1);
});

test("a callback gets the asks of a sub-agent", async (t) => {
  const world = await World.make(t);
  const delegate = calling(["agent", { description: "Write", prompt: "child's task" }]);
  world.model.script = (request) =>
    (request.prompt.includes("child's task") ? WRITE : delegate)(request);
  const session = await world
    .client()
    .session(world.project, { onAsk: (ask) => Boolean(ask.childId) });

  await session.run("Delegate");

  assert.equal(await readFile(path.join(world.project, "a.txt"), "utf8"), "theirs\n");
});
