import assert from "node:assert/strict";
import { calling } from "../support/model.js";
import { eventually } from "../support/window.js";
import { type Cases, chooseMode, hold, lastRequest, newestSession, type Scene } from "./case.js";

function editing(path: string) {
  const edit = { path, pattern: "two\nthree", replacement: "TWO\nTHREE" };
  return calling(["read_file", { path }], ["replace_in_file", edit]);
}

async function propose({ world, window }: Scene, path: string, text: string): Promise<void> {
  await world.write(path, text);
  world.model.script = editing(path);
  await chooseMode(window, "Always ask");
  await window.send("Shout");
  await window.diffLine("THREE").waitFor();
}

async function amend({ window }: Scene): Promise<void> {
  await window.diffLine("THREE").click();
  await window.page.keyboard.press("End");
  await window.page.keyboard.type("!");
  await window.button("Accept with my changes").waitFor();
}

export const asks: Cases = {
  async "an edit of a CRLF file is amended, and the model is told"(scene) {
    const { world, window } = scene;
    await propose(scene, "crlf.txt", "\uFEFFone\r\ntwo\r\nthree\r\nfour\r\n");
    await amend(scene);
    await window.action("Accept the Edit").click();
    await window.finished();
    assert.equal(await world.read("crlf.txt"), "\uFEFFone\r\nTWO\r\nTHREE!\r\nfour\r\n");
    assert.match(lastRequest(world).results[1] ?? "", /\+THREE!/);
    await window.tab("proposed").waitFor({ state: "detached" });
  },

  async "an ask outlasts its tab, and another client's answer closes it"(scene) {
    const { world, window } = scene;
    await propose(scene, "kept.txt", "one\ntwo\nthree\n");
    await window.run("View: Close All Editors");
    await window.tab("proposed").waitFor({ state: "detached" });
    await window.button("Open side by side, to amend it").click();
    await amend(scene);
    const { id: sessionId, asks } = await newestSession(world);
    await world.client.call("session/answer", {
      sessionId,
      askId: asks[0]?.askId ?? "",
      decision: "deny",
    });
    await window.tab("proposed").waitFor({ state: "detached" });
    await window.chat.locator(".note", { hasText: "Denied by other" }).waitFor();
    await window.chat.locator(".ask").waitFor({ state: "detached" });
    assert.equal(await world.read("kept.txt"), "one\ntwo\nthree\n");
  },

  async "an amendment outlasts a reload"(scene) {
    const { world, window } = scene;
    await propose(scene, "reloaded.txt", "one\ntwo\nthree\n");
    await amend(scene);
    await window.page.keyboard.press("Control+S");
    await window.tab("proposed").and(window.page.locator(":not(.dirty)")).waitFor();
    await window.reload();
    await window.button("Accept with my changes").waitFor();
    await window.diffLine("THREE!").click();
    await window.page.keyboard.press("Control+Enter");
    await window.finished();
    assert.equal(await world.read("reloaded.txt"), "one\nTWO\nTHREE!\n");
  },

  async "an edit that comes while the user types leaves the keyboard where it is"({
    world,
    window,
  }) {
    await world.write("theirs.txt", "one\ntwo\nthree\n");
    await world.write("mine.txt", "");
    const { released, release } = hold();
    world.model.script = async function* (request) {
      await released;
      yield* editing("theirs.txt")(request);
    };
    await chooseMode(window, "Always ask");
    await window.send("Shout");
    await window.openFile("mine.txt");
    await window.page.keyboard.type("1 ");
    release();
    await window.diffLine("THREE").waitFor();
    await window.page.keyboard.type("2");
    await window.page.keyboard.press("Control+S");
    await eventually(async () => assert.equal(await world.read("mine.txt"), "1 2"));
    await window.chat.getByLabel("Reason").fill("Too loud");
    await window.button("Reject").click();
    await window.tab("proposed").waitFor({ state: "detached" });
    await eventually(() => assert.match(lastRequest(world).text, /Too loud/));
  },

  async "trust can be withdrawn and given again"({ world, window }) {
    await window.send("Hello");
    await window.finished();
    await window.run("cxagent: Choose Whether to Trust the Folder");
    await window.pick("No, ask me before each change and command");
    await window.button("Trust: Not trusted").click();
    await window.pick("Yes, but ask me before commands");
    await window.button("Trust: Not trusted").waitFor({ state: "detached" });
    assert.equal((await newestSession(world)).trusted, true);
  },

  async "a question is answered in the chat"({ world, window }) {
    const options = [{ label: "Red" }, { label: "Blue" }];
    const questions = [{ question: "Which colour?", options }, { question: "Which name?" }];
    world.model.script = calling(["ask_user", { questions }]);
    await window.send("Ask me");
    await window.chat.getByLabel("Blue", { exact: true }).check();
    await window.chat.getByLabel("Your own answer").last().fill("Ada");
    await window.button("Answer").click();
    await window.finished();
    assert.match(lastRequest(world).results[0] ?? "", /Blue[^]*Ada/);
  },

  async "a plan is approved in another edit mode"({ world, window }) {
    world.model.script = ({ text }) => [text.includes("Do **this**") ? "Done." : "1. Do **this**"];
    await chooseMode(window, "Plan");
    await window.send("Plan it");
    await window.chat.locator(".ask strong", { hasText: "this" }).waitFor();
    await window.button("Approve in “Contained”").click();
    await window.button("Mode: Contained").waitFor();
    await window.finished();
  },
};
