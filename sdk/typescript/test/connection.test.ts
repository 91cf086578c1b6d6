import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import path from "node:path";
import { test } from "node:test";
import {
  ClientClosedError,
  ConnectionLostError,
  DaemonStoppedError,
  InvalidParamsError,
  NotFoundError,
  OverLimitError,
  ProgramNotFoundError,
  type protocol,
  tool,
} from "@cxagent/sdk";
import { type Call, calling, never } from "./support/model.js";
import { Relay } from "./support/relay.js";
import { becomes, collect, PACKAGE, PROGRAM, signal, stored, World } from "./support/world.js";

test("errors are typed", async (t) => {
  const world = await World.make(t);
  await assert.rejects(world.client({ command: ["/no/cxagent"] }).connect(), ProgramNotFoundError);
  await assert.rejects(world.client({ start: false }).connect(), DaemonStoppedError);
  const cx = world.client();
  await assert.rejects(cx.open("nobody"), { name: "NotFoundError", code: -32001 });
  // @ts-expect-error A misspelt word doesn't compile.
  await assert.rejects(cx.session(world.project, { edits: "contaned" }), InvalidParamsError);
  const session = await cx.session(world.project);
  await assert.rejects(session.run("x".repeat(33 * 1024 * 1024)), OverLimitError);

  const events = session.events();
  await events.next();
  await session.delete();
  await assert.rejects(collect(events), NotFoundError);
  await cx.close();
  await assert.rejects(cx.call("daemon/status"), ClientClosedError);
});

test("a daemon that a client starts has none of its variables", async (t) => {
  const world = await World.make(t);
  process.env.JOB_TOKEN = "of this job";
  t.after(() => delete process.env.JOB_TOKEN);

  const { daemon } = await world.client().connect();

  // Only root may read the variables of a process that guards its memory.
  const variables = await readFile(`/proc/${daemon.pid}/environ`, "utf8").catch(() => undefined);
  if (variables === undefined) return t.skip("the daemon's variables can't be read");
  assert.doesNotMatch(variables, /JOB_TOKEN/);
});

test("a prompt whose reply is lost is sent once, and a call that is unsafe to repeat says so", async (t) => {
  const world = await World.make(t);
  const relay = await Relay.make(t, world);
  const cx = world.client({ socket: relay.socket, command: ["/no/program/is/needed"] });
  const session = await cx.session(world.project);

  relay.cutAt('"queued":');
  assert.equal((await session.run("once")).text, "Done.");
  assert.equal((await stored(cx, session.id, "turn.started")).length, 1);

  relay.cutAt('"cwd":');
  await assert.rejects(session.fork(), ConnectionLostError);
  assert.equal((await collect(cx.sessions())).length, 2);
});

test("events are neither lost nor repeated when every third line cuts the connection", async (t) => {
  const world = await World.make(t);
  world.model.script = calling(["glob", { pattern: "*" }]);
  const session = await world.client().session(world.project);
  await session.run("go");
  const { events: wanted } = await world.client().call("session/events", { sessionId: session.id });
  const relay = await Relay.make(t, world);
  let lines = 0;
  relay.fromDaemon = (line) =>
    line.includes("session/event") && line.includes('"seq"') && ++lines % 3 === 0
      ? undefined
      : line;

  const seen: protocol.Event[] = [];
  for await (const event of world
    .client({ socket: relay.socket })
    .events(session.id, { after: 1 })) {
    seen.push(event);
    if (event.type === "turn.ended") break;
  }

  assert.deepEqual(seen, wanted.slice(1));
});

test("a loop that falls far behind misses nothing", async (t) => {
  const world = await World.make(t);
  const clientTools = [tool({ name: "noop", description: "A test.", run: () => "" })];
  world.model.script = calling(...Array.from({ length: 550 }, (_, n): Call => ["noop", { n }]));
  const session = await world.client().session(world.project, { clientTools });
  const events = session.events();
  await events.next();

  await session.run("go");
  const { head } = await session.refresh();

  let seq = 1;
  for await (const event of events) {
    assert.equal(event.seq, ++seq);
    if (seq === head) break;
  }
  assert.ok(seq > 1_100);
});

test("unknown events, words and notifications pass", async (t) => {
  const world = await World.make(t);
  const relay = await Relay.make(t, world);
  relay.fromDaemon = (line) =>
    `{"jsonrpc":"2.0","method":"news","params":{}}\n${line}`
      .replace('"user.message"', '"user.hologram"')
      .replace('"outcome":"completed"', '"outcome":"transcended"');
  const turn = await (
    await world.client({ socket: relay.socket }).session(world.project)
  ).start("go");

  const types = (await collect(turn)).map((event) => String(event.type));

  assert.ok(types.includes("user.hologram"));
  const { ok, outcome } = await turn.wait();
  assert.deepEqual([ok, outcome], [false, "transcended"]);
});

test("tools and unsaved files are restored after a reconnect", async (t) => {
  const world = await World.make(t);
  const relay = await Relay.make(t, world);
  const cx = world.client({ socket: relay.socket });
  const states: string[] = [];
  cx.onState((state) => states.push(state));
  const session = await cx.session(world.project, { name: "editor", onAsk: "allow" });
  await cx.provide("editor", {
    tools: [tool({ name: "mine", description: "A test.", run: () => "here" })],
  });
  await session.provide({ unsaved: [path.join(world.project, "a.txt")] });
  const { clientId } = await cx.connect();

  relay.cut();
  await becomes(cx, "connected");
  world.model.script = calling(["mine", {}], ["write_file", { path: "a.txt", content: "" }]);

  assert.match((await session.run("go")).text, /^here\n.*unsaved/s);
  assert.notEqual(cx.info?.clientId, clientId);
  await cx.close();
  assert.deepEqual(states, ["connecting", "connected", "disconnected", "connected", "closed"]);
});

test("after a crash the turns go on in their order, and a call is not run twice", async (t) => {
  const world = await World.make(t);
  const cx = world.client();
  const called = signal();
  let runs = 0;
  const hangs = tool({
    name: "hangs",
    description: "A test.",
    run: () => (runs++, called.resolve(), never()),
  });
  world.model.script = () =>
    world.model.requests.length === 1 ? [["hangs", {}]] : `Reply ${world.model.requests.length}`;
  const session = await cx.session(world.project, { clientTools: [hangs] });
  const turns = await Promise.all(["one", "two", "three"].map((text) => session.start(text)));
  const events = Promise.all(turns.map((turn) => collect(turn)));
  await called.promise;

  await world.killDaemon();

  const results = await Promise.all(turns.map((turn) => turn.wait()));
  assert.deepEqual(
    results.map((result) => result.text),
    ["Reply 2", "Reply 3", "Reply 4"],
  );
  assert.equal(results[0]?.usage.outputTokens, 20);
  assert.equal(runs, 1);
  const ends = (await events)[0]?.filter((event) => event.type === "turn.ended");
  assert.deepEqual(
    ends?.map((end) => end.outcome),
    ["interrupted", "completed"],
  );
});

test("after a crash, cancelling the session also cancels the prompts that waited", async (t) => {
  const world = await World.make(t);
  world.model.script = never;
  const session = await world.client().session(world.project);
  const turns = [await session.start("one"), await session.start("two")];
  await world.model.received(1);
  const { head } = await session.refresh();

  await world.killDaemon();
  for await (const event of session.events({ after: head }))
    if (event.type === "turn.queued") break;
  await session.cancel();

  for (const turn of turns) assert.equal((await turn.wait()).outcome, "cancelled");
});

test("after a crash a turn has its session's MCP servers again", async (t) => {
  const world = await World.make(t);
  const mcp = {
    shop: { command: [process.execPath, path.join(PACKAGE, "build/test/support/mcp-server.js")] },
  };
  world.model.script = () =>
    world.model.requests.length === 1 ? world.killDaemon().then(never) : "Done.";

  await (await world.client().session(world.project, { mcp })).run("go");

  assert.deepEqual(
    world.model.requests.map(({ text }) => text.includes("count_stock")),
    [true, true],
  );
});

test("a turn is taken up after three crashes, and no more", async (t) => {
  const world = await World.make(t);
  world.model.script = () => world.killDaemon().then(never);

  const result = await (await world.client().session(world.project)).run("go");

  assert.deepEqual(
    [result.outcome, result.reason, world.model.requests.length],
    ["interrupted", "crashed", 4],
  );
});

test("a daemon that was stopped stays stopped until a new call", async (t) => {
  const world = await World.make(t);
  world.model.script = never;
  const launches = path.join(world.folder, "launches");
  const cx = world.client({
    command: ["sh", "-c", 'echo launch >> "$0"; exec "$@"', launches, PROGRAM],
  });
  const watched = cx.daemonEvents();
  assert.equal((await watched.next()).value?.type, "subscribed");
  const session = await cx.session(world.project);
  assert.equal((await watched.next()).value?.type, "changed");
  const turn = await session.start("go");
  const events = collect(turn);
  await world.model.received(1);

  await world.cxagent("daemon", "stop");

  const { outcome, reason } = await turn.wait();
  assert.deepEqual([outcome, reason], ["interrupted", "stopped"]);
  assert.equal((await events).at(-1)?.type, "turn.ended");
  await assert.rejects(world.cxagent("daemon", "status"), { code: 5 });
  assert.equal(cx.state, "disconnected");
  assert.equal(await readFile(launches, "utf8"), "launch\n");

  world.model.script = () => "Back.";
  assert.equal((await (await turn.resume()).wait()).text, "Back.");
  for await (const event of watched) if (event.type === "subscribed") break;
});

test("turns and calls notice only a pause at a restart", async (t) => {
  const world = await World.make(t);
  const [asked, restarted] = [signal(), signal()];
  world.model.script = async () => {
    asked.resolve();
    await restarted.promise;
    return "Done.";
  };
  const cx = world.client();
  const running = (await cx.session(world.project)).run("go");
  await asked.promise;

  let isOver = false;
  const restartOften = async () => {
    for (let round = 0; round < 12; round++) await world.cxagent("daemon", "restart");
  };
  const restarts = restartOften().finally(() => (isOver = true));
  let made = 0;
  for (; !isOver; made++) await cx.call("session/create", { cwd: world.project });
  await restarts;
  restarted.resolve();

  assert.equal((await running).text, "Done.");
  assert.equal((await collect(cx.sessions())).length, made + 1);
});
