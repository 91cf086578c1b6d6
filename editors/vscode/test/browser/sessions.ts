import assert from "node:assert/strict";
import { calling } from "../support/model.js";
import { type Cases, hold, lastRequest, newestSession } from "./case.js";

export const sessions: Cases = {
  async "a reload in mid-turn loses and repeats nothing"({ world, window }) {
    await world.write("late.json", "{\n");
    const { released, release } = hold();
    world.model.script = async function* ({ results }) {
      if (results.length > 0) {
        yield "Done.";
        return;
      }
      yield "Before, ";
      await released;
      yield "and after.";
      yield { call: "diagnostics", input: { path: "late.json" } };
    };
    await window.send("Begin");
    await window.chat.getByText("Before,").waitFor();
    await window.composer.fill("Half a thought");
    await window.reload();
    await window.chat.getByText("Before,").waitFor();
    release();
    await window.finished();
    assert.deepEqual(await window.chat.locator(".reply").allInnerTexts(), [
      "Before, and after.",
      "Done.",
    ]);
    assert.equal(await window.chat.locator(".prompt").count(), 1);
    assert.equal(await window.composer.inputValue(), "Half a thought");
    assert.match(lastRequest(world).results[0] ?? "", /late.json:\d+:\d+: error/);
  },

  async "a turn goes on after the daemon has crashed, and a stopped daemon stays stopped"({
    world,
    window,
  }) {
    world.model.script = async function* () {
      yield "Halfway";
      await new Promise(() => {});
    };
    await window.send("Begin");
    await window.chat.getByText("Halfway").waitFor();
    process.kill((await world.client.call("daemon/status")).pid, "SIGKILL");
    world.model.script = () => ["Done."];
    await window.button("Continue").click();
    await window.finished();
    assert.deepEqual(await window.chat.locator(".reply").allInnerTexts(), ["Halfway", "Done."]);
    assert.equal(await window.button("Continue").count(), 0);

    await world.cxagent("daemon", "stop");
    await window.button("Start it").waitFor();
    await window.openFile("README.md");
    await assert.rejects(world.client.connect());
    await window.button("Start it").click();
    world.model.script = () => ["Back."];
    await window.send("Again");
    await window.finished("Back.");
    assert.equal(await window.chat.locator(".reply").count(), 3);
  },

  async "a terminal joins the same session"({ world, window }) {
    const { page } = window;
    world.model.script = () => ["From-the-model"];
    await window.send("From the chat");
    await window.finished("From-the-model");
    await window.run("cxagent: Open Session in a Terminal");
    await page.locator(".xterm-rows", { hasText: "From-the-model" }).waitFor();
    world.model.script = () => ["Second-reply"];
    await page.locator(".xterm-screen").click();
    await page.keyboard.type("Typed");
    await page.locator(".xterm-rows", { hasText: "Typed" }).waitFor();
    await page.keyboard.press("Enter");
    await window.chat.locator(".prompt", { hasText: "Typed" }).waitFor();
    await window.finished("Second-reply");
    await window.run("Terminal: Kill All Terminals");
  },

  async "sessions are renamed, searched and deleted, and only this workspace's are listed"({
    world,
    window,
  }) {
    await world.client.call("session/create", { cwd: world.home, name: "stranger" });
    world.model.script = () => ["About zebras."];
    await window.send("Tell me");
    await window.finished("zebras");
    await window.run("cxagent: Rename Session");
    await window.page.getByText("Rename the session").waitFor();
    await window.typeInPicker("animals");
    await window.page.keyboard.press("Enter");
    await window.row("Sessions", "animals").waitFor();
    assert.equal(await window.row("Sessions", "stranger").count(), 0);

    await window.reset();
    await window.run("cxagent: Search Sessions");
    await window.page.getByPlaceholder("Search the titles").fill("zebra");
    await window.page.locator(".quick-input-list").getByText("About").click();
    await window.replies("zebras").waitFor();
    await window.run("cxagent: Delete Session");
    await window.page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
    await window.row("Sessions", "animals").waitFor({ state: "detached" });
    await window.replies("zebras").waitFor({ state: "detached" });
  },

  async "a long session opens at its end, and reads back on request"({ world, window }) {
    const glob = { call: "glob", input: { pattern: "*.md" } };
    world.model.script = (request) =>
      request.results.length > 0 ? calling()(request) : Array.from({ length: 120 }, () => glob);
    const { id: sessionId } = await world.client.call("session/create", {
      cwd: world.project,
      name: "long",
    });
    await world.client.call("session/prompt", { sessionId, text: "The very first" });
    await world.client.call("session/wait", { sessionId });
    assert.equal((await newestSession(world)).id, sessionId);
    await window.row("Sessions", "long").first().click();
    await window.finished();
    assert.equal(await window.chat.locator(".prompt").count(), 0);
    await window.button("Show earlier messages").click();
    await window.chat.locator(".prompt", { hasText: "The very first" }).waitFor();
    assert.equal(await window.chat.locator(".tool").count(), 120);
  },
};
