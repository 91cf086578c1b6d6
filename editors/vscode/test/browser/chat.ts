import assert from "node:assert/strict";
import { calling } from "../support/model.js";
import { eventually } from "../support/window.js";
import { type Cases, hold, lastRequest, newestSession } from "./case.js";

const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

export const chat: Cases = {
  async "a turn streams Markdown, reasoning and todos, and its paths are links"({ world, window }) {
    await world.write("src/lines.txt", "one\ntwo\nthree\n");
    const { released, release } = hold();
    world.model.script = async function* ({ results }) {
      if (results.length === 0) {
        yield { call: "todowrite", input: { todos: [{ text: "Count", status: "in_progress" }] } };
        return;
      }
      yield { reasoning: "Pondering." };
      yield "It is **bold**.\n\n```js\nconst a = 1;";
      await released;
      yield "\n```\n\nSee src/lines.txt:3.";
    };
    await window.send("Go");
    await window.chat.locator("strong", { hasText: "bold" }).waitFor();
    await window.chat.locator(".hljs-keyword", { hasText: "const" }).waitFor();
    await window.chat.getByText("Todos 0/1").waitFor();
    release();
    await window.finished("See");
    await window.chat.getByText("Reasoning").click();
    await window.chat.getByText("Pondering.").waitFor();
    await window.chat.getByText(/% of context · \$0\.03/).waitFor();
    assert.match(await window.chat.getByRole("status").innerText(), /It is/);
    await window.chat.getByRole("link", { name: "src/lines.txt:3" }).press("Enter");
    await window.page.getByText("Ln 3, Col 1").waitFor();
  },

  async "a command is allowed in the chat, and its output comes live"({ world, window }) {
    const command = "echo ear''ly; until test -e ../go; do sleep 0.1; done; seq 50; exit 3";
    world.model.script = calling(["run_shell", { command }]);
    await window.send("Run it");
    await window.chat.locator(".ask", { hasText: command }).waitFor();
    await window.page.locator(".activitybar .badge-content", { hasText: "1" }).waitFor();
    await window.button("Allow").click();
    await window.chat.locator(".tool.running pre", { hasText: "early" }).waitFor();
    await world.write("../go", "");
    await window.finished();
    await window.chat.locator(".tool.failed").getByText("exit 3", { exact: true }).waitFor();
    await window.button("Open the whole output").click();
    await window.page.locator(".view-line", { hasText: "early" }).waitFor();
  },

  async "prompts are queued, steered, cancelled and recalled"({ world, window }) {
    const { released, release } = hold();
    world.model.script = async function* ({ prompt }) {
      yield "Thinking";
      await (prompt.includes("instead") ? new Promise(() => {}) : released);
      yield { call: "glob", input: { pattern: "*.md" } };
    };
    await window.send("First");
    await window.chat.getByText("Thinking").waitFor();
    await window.send("Second");
    await window.chat.locator(".queued", { hasText: "Second" }).waitFor();
    await window.send("This instead", "Alt+Enter");
    await window.chat.getByText("joins the turn").waitFor();
    release();
    await window.chat.locator(".prompt", { hasText: "This instead" }).waitFor();
    await window.composer.press("Escape");
    await window.chat.locator(".end", { hasText: "cancelled" }).waitFor();
    await eventually(async () => assert.equal(await window.composer.inputValue(), "Second"));
    assert.equal(await window.chat.locator(".end").count(), 1);
    await window.composer.press("ArrowUp");
    assert.equal(await window.composer.inputValue(), "This instead");
    await window.composer.press("ArrowDown");
    await window.composer.press("Shift+Enter");
    assert.equal(await window.composer.inputValue(), "Second\n");
  },

  async "the composer completes files and commands, and sends images"({ world, window }) {
    await world.write("my notes.txt", "the notes' text\n");
    await window.composer.fill("Read @mynot");
    await window.chat.getByRole("option", { name: "my notes.txt" }).waitFor();
    await window.composer.press("Tab");
    const image = { name: "dot.png", mimeType: "image/png", buffer: Buffer.from(PIXEL, "base64") };
    await window.chat.locator("input[type=file]").setInputFiles(image);
    await window.button("Remove dot.png").waitFor();
    await window.composer.press("Enter");
    await window.finished();
    assert.match(lastRequest(world).text, /the notes' text/);
    assert.match(lastRequest(world).text, /data:image\/png;base64/);

    await world.write("lists/three.txt", "first\nsecond\nthird\n");
    world.model.script = () => ["Seen."];
    await window.send("See @lists/three.txt:2, and @lists/, please.");
    await window.finished("Seen.");
    assert.match(lastRequest(world).prompt, /lines="2-2">\nsecond\n<[^]*lists\/?">\nthree.txt/);

    await window.composer.fill("/permi");
    await window.chat.getByRole("option", { name: "/permissions" }).click();
    await window.composer.press("Enter");
    await window.chat.locator(".report", { hasText: /sandbox/i }).waitFor();
  },

  async "a prompt that is refused returns to the composer"({ world, window }) {
    await world.write("data.bin", "\0\0\0");
    await window.send("Read @data.bin");
    await window.notification("can't attach").waitFor();
    await eventually(async () =>
      assert.equal(await window.composer.inputValue(), "Read @data.bin"),
    );
  },

  async "the pickers set the model and the effort"({ world, window }) {
    await window.button("Model: scripted").click();
    await window.pick("scripted-large");
    await window.button("Model: local/scripted-large").waitFor();
    await window.button("Effort: default").click();
    await window.pick("high");
    await window.button("Effort: high").waitFor();
    await window.send("Hello");
    await window.finished();
    assert.match(lastRequest(world).text, /"model":"scripted-large"/);
    assert.equal((await newestSession(world)).effort, "high");
  },

  async "a sub-agent's work can be read"({ world, window }) {
    const parent = calling(["agent", { description: "Look around", prompt: "Child's task" }]);
    world.model.script = (request) =>
      request.prompt.includes("Child's task") ? ["Seen."] : parent(request);
    await window.send("Delegate");
    await window.finished();
    await window.button("Show the sub-agent's work").click();
    await window.replies("Seen.").waitFor();
    await window.button("Back from this sub-agent").click();
    await window.replies("Done.").waitFor();
  },

  async "hostile Markdown runs nothing, loads nothing and links to no command"({ world, window }) {
    const trap = `${world.model.origin}/trap`;
    const command = "command:workbench.action.files.newUntitledFile";
    const hostile = [
      `<img src="${trap}" onerror="document.title='hit'"><script>document.title='hit'</script>`,
      `<iframe src="${trap}"></iframe><style>@import "${trap}";</style>`,
      `![picture](${trap}) [press](${command}) <${command}> [js](javascript:alert(1))`,
      `[quote](${trap}"onmouseover="alert(1))`,
      `\`\`\`"><img src=${trap}>\n</code><img src=${trap}>\n\`\`\``,
    ].join("\n\n");
    await world.write("hostile.txt", hostile);
    world.model.script = ({ results }) =>
      results.length === 0
        ? [{ call: "read_file", input: { path: "hostile.txt" } }]
        : [hostile, "\n\nDone."];
    await window.send(hostile);
    await window.finished();
    await window.chat.locator(".tool .heading").click();
    await window.chat.locator(".tool pre", { hasText: "<script>" }).waitFor();
    const active = "main :is(img, script, iframe, style, [href], [onerror], [onmouseover])";
    assert.equal(await window.chat.locator(active).count(), 0);
    assert.equal(
      await window.chat.locator('[data-link^="command"], [data-link^="java"]').count(),
      0,
    );
    // Even an image that got past the renderer would not be loaded.
    const blocked = await window.chat.locator("body").evaluate(
      (_, src) =>
        new Promise((resolve) => {
          addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
          new Image().src = src;
        }),
      trap,
    );
    assert.equal(blocked, "img-src");
    assert.deepEqual(
      world.model.addresses.filter((address) => address.includes("trap")),
      [],
    );

    // An ask of a session that is out of sight comes as a notification, which has links of its own.
    world.model.script = calling(["run_shell", { command: `nothing '[press](${command})'` }]);
    const { id: sessionId } = await world.client.call("session/create", { cwd: world.project });
    await world.client.call("session/prompt", { sessionId, text: "Elsewhere" });
    await window.notification("[press]").waitFor();
    assert.equal(await window.page.locator(".notification-list-item-message a").count(), 0);
    await world.client.call("session/cancel", { sessionId });
  },
};
