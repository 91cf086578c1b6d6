// Measures the activation, the opening of a long session, and typing while output floods the chat.
// Set CXAGENT_PROGRAM to a release build. The exit code is 1 if a target is missed.

import { loadavg } from "node:os";
import { prepareDemo } from "../test/support/demo.js";
import { calling } from "../test/support/model.js";
import { Window } from "../test/support/window.js";
import { World } from "../test/support/world.js";

const EVENTS = 100_000;
const RUNS = 5;
const KEYS = 150;

function report(name: string, times: number[], share: number, target?: number): void {
  const figure = times.toSorted((a, b) => a - b)[Math.floor(share * (times.length - 1))] ?? NaN;
  const verdict = target ? ` (target ${target} ms${figure <= target ? "" : ", MISSED"})` : "";
  console.log(`${name}: ${figure.toFixed(0)} ms${verdict}`);
  if (target && !(figure <= target)) process.exitCode = 1;
}

/** Reads what VS Code itself measured, which includes loading the code. */
async function timeActivation(window: Window): Promise<number> {
  await window.reload();
  await window.run("Developer: Show Running Extensions");
  const row = window.page.locator(".runtime-extensions-editor .monaco-list-row", {
    hasText: "cxagent",
  });
  await window.page.locator(".runtime-extensions-editor .monaco-list").press("End");
  const time = await row.locator(".activation-time").innerText();
  await window.run("View: Close All Editors");
  return Number(/\d+/.exec(time));
}

/** Makes a session by real turns, each with Markdown and tool calls. */
async function makeLongSession({ client, model, project }: World): Promise<void> {
  const todos = (index: number) => ({
    call: "todowrite",
    input: { todos: [{ text: `Step ${index}` }] },
  });
  let calls = 0;
  model.script = ({ prompt, results }) =>
    results.length === 0
      ? Array.from({ length: calls }, (_, index) => todos(index))
      : [
          `That was **${prompt.slice(0, 20)}**, in \`src/cart.mjs\`.\n\n\`\`\`js\nlet sum = 0;\n\`\`\``,
        ];
  const { id: sessionId } = await client.call("session/create", { cwd: project, name: "long" });
  for (let head = 0; head < EVENTS;) {
    // Large turns fill the log fast. The last ones, which are drawn, have a usual size.
    calls = head < EVENTS - 2_000 ? 300 : 3;
    await client.call("session/command", { sessionId, line: "/clear" });
    await client.call("session/prompt", { sessionId, text: `Turn at ${head}` });
    head = (await client.call("session/wait", { sessionId })).seq;
  }
  model.script = () => ["The very end."];
  await client.call("session/prompt", { sessionId, text: "Finish" });
  await client.call("session/wait", { sessionId });
}

/** From the click on the session's row to the frame after its last reply is drawn. */
async function timeOpening(window: Window): Promise<number> {
  await window.reset();
  const body = window.chat.locator("body");
  const drawn = await body.evaluateHandle((body) => ({
    at: new Promise<number>((resolve) => {
      const observer = new MutationObserver(() => {
        if (!body.querySelector(".reply")) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(Date.now())));
      });
      observer.observe(body, { childList: true, subtree: true });
    }),
  }));
  const clicked = await window.page.evaluateHandle(() => ({
    at: new Promise<number>((resolve) =>
      addEventListener("click", () => resolve(Date.now()), { capture: true, once: true }),
    ),
  }));
  await window.row("Sessions", "long").click();
  const time = (await drawn.evaluate(({ at }) => at)) - (await clicked.evaluate(({ at }) => at));
  await window.replies("The very end.").waitFor();
  return time;
}

/** From each key to the frame after it. */
async function timeKeys(window: Window): Promise<number[]> {
  const times = await window.composer.evaluateHandle((box) => {
    const times: number[] = [];
    box.onkeydown = ({ timeStamp }) =>
      void requestAnimationFrame(() => setTimeout(() => times.push(performance.now() - timeStamp)));
    return times;
  });
  await window.composer.pressSequentially("x".repeat(KEYS), { delay: 40 });
  await window.composer.fill("");
  return times.jsonValue();
}

async function timeKeysInFloods(world: World, window: Window): Promise<void> {
  await window.reset();
  report("A key in an idle chat, 95th percentile", await timeKeys(window), 0.95);

  const command = "while true; do seq -f 'src/file.rs:%g: a line of output' 500; sleep 0.01; done";
  world.model.script = calling(["run_shell", { command }]);
  await window.send("Flood");
  await window.button("Allow").click();
  await window.chat.locator(".tool.running pre").waitFor();
  report("A key during a command's flood, 95th percentile", await timeKeys(window), 0.95, 50);
  await window.button("Cancel").click();
  await window.chat.locator(".end").waitFor();

  let isFlooding = true;
  world.model.script = async function* () {
    while (isFlooding) {
      yield "Some **more** words on `src/cart.mjs`.\n\n```js\nconst sum = total(items);\n```\n\n";
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
  };
  await window.send("Talk");
  await window.chat.locator(".reply").waitFor();
  report(
    "A key during a reply of 1,000 tokens a second, 95th percentile",
    await timeKeys(window),
    0.95,
    50,
  );
  isFlooding = false;
}

async function repeat(measure: () => Promise<number>): Promise<number[]> {
  const times = [];
  for (let run = 0; run < RUNS; run++) times.push(await measure());
  return times;
}

const world = await World.make();
try {
  await prepareDemo(world);
  await world.cxagent("trust");
  await makeLongSession(world);
  await world.serve("--disable-workspace-trust");
  const window = await Window.open(world, { folder: world.project });
  try {
    await window.showChat();
    await window.composer.waitFor();
    report("Activation, median", await repeat(() => timeActivation(window)), 0.5, 100);
    report(
      `Opening a session of ${EVENTS} events, median`,
      await repeat(() => timeOpening(window)),
      0.5,
      500,
    );
    await timeKeysInFloods(world, window);
    console.log(`Load average: ${loadavg()[0]?.toFixed(1)}`);
  } finally {
    await window.close();
  }
} finally {
  await world.end();
}
