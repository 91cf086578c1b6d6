import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { NameTakenError, tool, ToolError } from "@cxagent/sdk";
import { z } from "zod";
import { calling } from "./support/model.js";
import { signal, stored, World } from "./support/world.js";

const plain = (name: string, run: () => unknown) => tool({ name, description: "A test.", run });

test("three calls run at once, and a tool may call the SDK", async (t) => {
  const world = await World.make(t);
  const cx = world.client();
  const [one, two] = [signal(), signal()];
  const slow = plain("slow", () => Promise.all([one.promise, two.promise]).then(() => "last"));
  const add = tool({
    name: "add",
    description: "Adds.",
    input: z.object({ a: z.int(), b: z.int().default(1) }),
    run: ({ a, b }) => (one.resolve(), { sum: a + b }),
  });
  const nested = plain("nested", async () => {
    const inner = await (await cx.session(world.project)).run("inner");
    two.resolve();
    return inner.text;
  });
  const outer = calling(["slow", {}], ["add", { a: 41 }], ["nested", {}]);
  world.model.script = (request) =>
    request.prompt.includes("inner") ? "from within" : outer(request);
  const session = await cx.session(world.project, { clientTools: [slow, add, nested] });

  const result = await session.run("go");

  assert.equal(result.text, 'last\n{"sum":42}\nfrom within');
  assert.deepEqual((await session.refresh()).allow ?? [], []);
});

test("whatever goes wrong in a tool is a failed call", async (t) => {
  const world = await World.make(t);
  const cx = world.client();
  const input = z.object({ id: z.int().positive() });
  const clientTools = [
    plain("throws", () => Promise.reject(new ToolError("no such ticket"))),
    plain("no_json", () => 1n),
    plain("huge", () => "x".repeat(33 * 1024 * 1024)),
    tool({ name: "strict", description: "A test.", input, run: () => "ran" }),
  ];
  world.model.script = calling(
    ["throws", {}],
    ["no_json", {}],
    ["huge", {}],
    ["strict", { id: -1 }],
  );
  const session = await cx.session(world.project, { clientTools });

  const { text } = await session.run("go");

  assert.match(text, /no such ticket.*BigInt.*32 MiB.*invalid arguments: id: /s);
  // The program hears only of its own faults.
  assert.deepEqual(
    world.errors
      .splice(0)
      .map((error) => error.name)
      .sort(),
    ["OverLimitError", "TypeError"],
  );
  const finished = await stored(cx, session.id, "tool.finished");
  assert.deepEqual(
    finished.map((call) => call.isError),
    [true, true, true, true],
  );
});

test("U+2028, half a surrogate pair and a line of 2 MB pass", async (t) => {
  const world = await World.make(t);
  const long = "é\u2028".repeat(400_000);
  world.model.script = ({ results }) => (results.length > 0 ? long : [["odd", {}]]);
  const odd = plain("odd", () => `a\u2028b \\ud83d ${"😀".slice(0, 1)} 😀`);
  const session = await world.client().session(world.project, { clientTools: [odd] });

  const result = await session.run("go");

  assert.deepEqual(world.model.requests[1]?.results, ["a\u2028b \\ud83d \ufffd 😀"]);
  assert.ok(result.text.trim() === long.trim());
});

test("a cancel aborts the signal of a running tool", async (t) => {
  const world = await World.make(t);
  const started = signal<{ aborted: Promise<unknown> }>();
  const waits = tool({
    name: "waits",
    description: "A test.",
    run(_, context) {
      const aborted = once(context.signal, "abort");
      started.resolve({ aborted });
      return aborted;
    },
  });
  world.model.script = calling(["waits", {}]);
  const turn = await (
    await world.client().session(world.project, { clientTools: [waits] })
  ).start("go");
  const { aborted } = await started.promise;

  assert.equal((await turn.cancel()).outcome, "cancelled");
  await aborted;
});

test("a client that takes a turn up answers the call that waits, once", async (t) => {
  const world = await World.make(t);
  const gate = signal();
  let runs = 0;
  const clientTools = [plain("count", () => ++runs)];
  world.model.script = (request) => gate.promise.then(() => calling(["count", {}])(request));
  const [first, second] = [world.client(), world.client()];
  const session = await first.session(world.project, { clientTools });
  const { id } = await session.start("go");
  await assert.rejects(second.open(session.id, { clientTools }), NameTakenError);
  await first.close();
  // The call must not start until the daemon has seen its owner leave.
  const observed = await second.open(session.id);
  while (observed.info.clients > 0) await observed.refresh();
  gate.resolve();
  for await (const event of second.events(session.id))
    if (event.type === "assistant.message") break;

  const turn = await second.turn(id, { clientTools });

  assert.equal((await turn.wait()).text, "1");
  await (await second.turn(id, { clientTools })).wait();
  assert.equal(runs, 1);
});

test("a fork has the tools, and a detached session has none", async (t) => {
  const world = await World.make(t);
  world.model.script = calling(["mine", {}]);
  const session = await world
    .client()
    .session(world.project, { clientTools: [plain("mine", () => "here")] });
  await session.run("go");

  const fork = await session.fork();
  await session.detach();

  assert.equal((await fork.run("go")).text, "here");
  assert.notEqual((await session.run("go")).text, "here");
});
