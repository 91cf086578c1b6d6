import assert from "node:assert/strict";
import { calling } from "../support/model.js";
import { type Cases, lastRequest, newestSession } from "./case.js";

export const context: Cases = {
  async "the selection and the active file go along, unless they are removed"({ world, window }) {
    await world.write("poem.txt", "roses\nviolets\n");
    await window.openFile("poem.txt");
    await window.page.keyboard.press("Shift+ArrowDown");
    await window.button("Remove Line 1").waitFor();
    await window.button("Remove poem.txt").click();
    await window.button("Remove poem.txt").waitFor({ state: "detached" });
    await window.send("Explain");
    await window.finished();
    assert.match(lastRequest(world).prompt, /poem.txt" lines="1-1">\nroses\n/);
    assert.doesNotMatch(lastRequest(world).text, /violets/);
  },

  async "a secret or a denied file does not go along"({ world, window }) {
    await world.write("plain.txt", "plain\n");
    await world.write(".env", "KEY=hush\n");
    await world.write("private.txt", "hush\n");
    await world.client.call("rule/add", {
      path: world.project,
      effect: "deny",
      rule: "read_file(private.txt)",
    });
    for (const name of [".env", "private.txt"]) {
      await window.openFile("plain.txt");
      await window.button("Remove plain.txt").waitFor();
      await window.openFile(name);
      await window.page.keyboard.press("Control+A");
      await window.button("Remove plain.txt").waitFor({ state: "detached" });
      world.model.script = () => [`Seen ${name}`];
      await window.send("Explain");
      await window.finished(`Seen ${name}`);
      assert.equal(await window.chat.locator(".chips li").count(), 0);
      assert.doesNotMatch(lastRequest(world).text, /hush/);
    }
  },

  async "a new session is in the folder of the active file"({ world, window }) {
    await window.openFile("../second/far.txt");
    await window.button("Remove far.txt").waitFor();
    await window.send("Where?");
    await window.finished();
    assert.equal((await newestSession(world)).cwd, `${world.home}/second`);
    assert.ok(lastRequest(world).prompt.includes(`path="${world.home}/second/far.txt"`));
  },

  async "an unsaved file is protected, also in another client's turn"({ world, window }) {
    await world.write("draft.txt", "saved\n");
    await window.send("Hello");
    await window.finished();
    await window.openFile("draft.txt");
    await window.page.keyboard.type("typed ");
    await window.tab("draft.txt").and(window.page.locator(".dirty")).waitFor();
    const edit = { path: "draft.txt", pattern: "saved", replacement: "edited" };
    world.model.script = calling(["read_file", { path: "draft.txt" }], ["replace_in_file", edit]);
    const { id: sessionId } = await newestSession(world);
    await world.client.call("session/prompt", { sessionId, text: "Edit it" });
    await world.client.call("session/wait", { sessionId });
    assert.match(lastRequest(world).results[1] ?? "", /unsaved/);
    assert.equal(await world.read("draft.txt"), "saved\n");

    await window.page.keyboard.press("Control+S");
    await window.tab("draft.txt").and(window.page.locator(":not(.dirty)")).waitFor();
    await window.send("Now");
    await window.editor("draft.txt").getByText("typed edited").waitFor();
    assert.equal(await window.page.locator(".tabs-container .tab").count(), 1);
  },

  async "the agent gets diagnostics for a file that is not open, and none for a secret one"({
    world,
    window,
  }) {
    await world.write("broken.json", '{"a": 1 "b": 2}\n');
    await world.write("secrets.json", "{hush}\n");
    const paths = ["broken.json", "secrets.json", "../second/far.txt"];
    world.model.script = calling(
      ...paths.map((path): [string, object] => ["diagnostics", { path }]),
    );
    await window.send("Check");
    await window.finished();
    const [broken = "", secret = "", outside = ""] = lastRequest(world).results;
    assert.match(broken, /broken.json:1:9: error: Expected comma/);
    assert.match(secret, /is not checked/);
    assert.match(outside, /outside the working directory/);
    assert.equal(await window.tab("broken.json").count(), 0);
  },

  async "a problem has the action Fix with cxagent"({ world, window }) {
    await world.write("faulty.json", '{"a": 1 "b": 2}\n');
    await window.openFile("faulty.json");
    await window.page.locator(".squiggly-error").waitFor();
    await window.page.keyboard.press("F8");
    await window.page.keyboard.press("Control+.");
    await window.page.locator(".action-widget").getByText("Fix with cxagent").waitFor();
    await window.page.keyboard.press("Enter");
    await window.finished();
    assert.match(lastRequest(world).prompt, /faulty.json:1:9: error: Expected comma[^]*"a": 1 "b"/);
  },
};
