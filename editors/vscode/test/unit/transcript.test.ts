import assert from "node:assert/strict";
import { test } from "node:test";
import type { protocol } from "@cxagent/sdk";
import { applyPatch, type Item } from "../../src/shared/items.js";
import { MAX_LIVE_OUTPUT, Transcript } from "../../src/shared/transcript.js";

type Row = [type: string, fields?: object];

const delta = (text: string): Row => ["assistant.delta", { text }];
const message = (text: string, more = {}): Row => [
  "assistant.message",
  { text, toolCalls: [], ...more },
];
const calls = (...callIds: string[]) =>
  message("", {
    toolCalls: callIds.map((callId) => ({
      callId,
      name: "run_shell",
      arguments: { command: "ls" },
    })),
  });
const started = (callId: string): Row => [
  "tool.started",
  { callId, name: "run_shell", summary: `Run ${callId}` },
];
const output = (callId: string, text: string): Row => ["tool.output", { callId, text }];
const finished = (callId: string, more = {}): Row => [
  "tool.finished",
  { callId, output: "out", isError: false, ...more },
];
const ended = (outcome: string, more = {}): Row => [
  "turn.ended",
  { outcome, changedFiles: [], ...more },
];

function eventsOf(rows: Row[]): protocol.Event[] {
  return rows.map(
    ([type, fields], index) =>
      ({ type, seq: index + 1, time: "", turnId: "t", ...fields }) as protocol.Event,
  );
}

function fold(rows: Row[]): Transcript {
  const transcript = new Transcript();
  for (const event of eventsOf(rows)) transcript.apply(event);
  return transcript;
}

function describe(item: Item): string {
  if (item.kind === "tool") return `${item.state} ${item.summary}: ${item.output}`;
  if (item.kind === "end") return `end ${item.changedFiles}${item.canContinue ? " continue" : ""}`;
  return `${item.kind}${"isStreaming" in item && item.isStreaming ? "…" : ""} ${item.text}`;
}

const CASES: [name: string, rows: Row[], items: string[]][] = [
  ["deltas join", [delta("a"), delta("b")], ["reply… ab"]],
  ["a message replaces its deltas", [delta("a"), message("whole")], ["reply whole"]],
  ["a message without text leaves nothing", [delta("\n"), message("")], []],
  [
    "a notice leaves a reply in one piece",
    [delta("a"), ["notice", { text: "n" }], delta("b")],
    ["reply… ab", "note n"],
  ],
  [
    "a retry drops the deltas",
    [["reasoning.delta", { text: "r" }], delta("a"), ["step.retrying"], delta("b")],
    ["reply… b"],
  ],
  [
    "reasoning is known without its deltas",
    [message("a", { reasoning: "r" })],
    ["reasoning r", "reply a"],
  ],
  [
    "calls run side by side",
    [calls("a", "b"), started("a"), started("b"), output("a", "\x1b[31m1"), finished("b")],
    ["running Run a: 1", "done Run b: out"],
  ],
  [
    "a refused call has a name",
    [calls("a"), finished("a", { refusedBy: "rule" })],
    ["refused run_shell ls: out"],
  ],
  [
    "a call's id may come again",
    [calls("a"), finished("a"), calls("a"), started("a")],
    ["done run_shell ls: out", "running Run a: "],
  ],
  [
    "a command that exits with an error has failed",
    [started("a"), finished("a", { exitCode: 2 })],
    ["failed Run a: out"],
  ],
  [
    "a log may begin within a call",
    [output("a", "1"), finished("a")],
    ["done A call from further up: out"],
  ],
  ["a plain end shows nothing", [ended("completed")], []],
  ["an end offers its changes", [ended("completed", { changedFiles: ["a"] })], ["end 1"]],
  [
    "a crash keeps what was said",
    [delta("a"), ended("interrupted")],
    ["reply a", "end 0 continue"],
  ],
  ["only the newest turn can be continued", [ended("failed"), ["turn.started"]], ["end 0"]],
  [
    "a queued turn's end leaves the running one alone",
    [delta("a"), ["turn.queued", { turnId: "q" }], ended("cancelled", { turnId: "q" }), delta("b")],
    ["reply… ab"],
  ],
  ["an unknown event is ignored", [["future.event"]], []],
];

for (const [name, rows, items] of CASES) {
  test(name, () => assert.deepEqual(fold(rows).items.map(describe), items));
}

test("patches give the same items as the whole, however often they are taken", () => {
  const events = eventsOf(CASES.flatMap(([, rows]) => rows));
  for (let every = 1; every <= events.length; every++) {
    const transcript = new Transcript();
    const page = new Map<string, Item>();
    for (const event of events) {
      transcript.apply(event);
      if (event.seq % every !== 0 && event.seq !== events.length) continue;
      applyPatch(page, transcript.takePatch());
      assert.deepEqual([...page.values()], transcript.items);
    }
  }
});

test("a flood keeps only its end", () => {
  const flood = Array.from({ length: 100 }, () => output("a", "x".repeat(1_000)));
  const [call] = fold([started("a"), ...flood, output("a", "end")]).items;
  assert.equal(call?.kind === "tool" && call.output, `${"x".repeat(MAX_LIVE_OUTPUT - 3)}end`);
});

test("a wait is told until the reply begins", () => {
  const waiting: Row = ["step.waiting", { position: 2 }];
  assert.match(fold([waiting]).delay ?? "", /place 2/);
  assert.equal(fold([waiting, delta("a")]).delay, undefined);
});
