import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { calling } from "../support/model.js";
import { eventually } from "../support/window.js";
import { type Cases, lastRequest, type Scene } from "./case.js";

const BEFORE = "alpha\r\n1\r\n2\r\nbeta\r\n3\r\n4\r\ngamma\r\n";

function holds({ world }: Scene, name: string, text: string): Promise<void> {
  return eventually(async () => assert.equal(await world.read(name), text));
}

export const review: Cases = {
  async "a hunk is taken back, the model is told, and undo still works"(scene) {
    const { world, window } = scene;
    await world.write("greek.txt", BEFORE);
    const content = BEFORE.toUpperCase();
    world.model.script = calling(
      ["read_file", { path: "greek.txt" }],
      ["write_file", { path: "greek.txt", content }],
    );
    await window.send("Shout");
    await window.button("Review 1 changed file").click();
    await window.row("Changes", "greek.txt").click();
    await window.diffLine("BETA").click();
    await window.page.keyboard.press("Control+Alt+z");
    await holds(scene, "greek.txt", content.replace("BETA", "beta"));
    await window.diffLine("BETA").waitFor({ state: "detached" });

    await window.row("Changes", "greek.txt").and(window.page.locator(":has-text('+2 −2')")).click();
    await window.page.keyboard.press("ArrowRight");
    await window.row("Changes", "GAMMA").hover();
    await window
      .row("Changes", "GAMMA")
      .getByRole("button", { name: "Take Back This Hunk" })
      .click();
    await holds(scene, "greek.txt", BEFORE.replace("alpha", "ALPHA"));

    world.model.script = () => ["Noted."];
    await window.send("And now?");
    await window.finished("Noted.");
    assert.match(lastRequest(world).text, /-BETA/);
    await window.run("cxagent: Undo the Last Turn");
    await window.chat.locator(".report", { hasText: "undone" }).waitFor();
    await window.run("cxagent: Undo the Last Turn");
    await holds(scene, "greek.txt", BEFORE);
  },

  async "a command's changes are listed, and a file is taken back over two turns"(scene) {
    const { world, window } = scene;
    await world.write("log.txt", "start\n");
    for (const word of ["one", "two"]) {
      const command = `echo ${word} | tee -a log.txt > made-${word}.txt`;
      world.model.script = calling(["run_shell", { command }]);
      await window.send(word);
      await window.button("Allow").click();
      await window
        .button("Review 2 changed files")
        .nth(word === "one" ? 0 : 1)
        .waitFor();
    }
    await window.run("cxagent: Review the Last Turn's Changes");
    await window.page.getByText("2 files in one turn").waitFor();
    await window.run("cxagent: Review the Session's Changes");
    await window.page.getByText("3 files in the session").waitFor();
    await window.row("Changes", "log.txt").click();
    await window.action("Take Back This File").click();
    await holds(scene, "log.txt", "start\n");
    await window.row("Changes", "log.txt").waitFor({ state: "detached" });
    await window.run("cxagent: Redo");
    await holds(scene, "log.txt", "start\none\ntwo\n");
    await window.run("cxagent: Undo the Last Turn");
    await holds(scene, "log.txt", "start\none\n");
    await eventually(async () => assert.equal(await window.composer.inputValue(), "two"));
    assert.ok(!existsSync(`${world.project}/made-two.txt`));
  },

  async "a session in a worktree is merged"(scene) {
    const { world, window } = scene;
    await world.commit();
    world.model.script = calling(["write_file", { path: "apart.txt", content: "apart\n" }]);
    await window.run("cxagent: New Session in a Worktree");
    await window.page.getByText("Name the session and its branch").waitFor();
    await window.typeInPicker("side");
    await window.page.keyboard.press("Enter");
    await window.row("Sessions", "cxagent/side").waitFor();
    await window.send("Write");
    await window.finished();
    assert.ok(!existsSync(`${world.project}/apart.txt`));
    await window.run("cxagent: Merge the Worktree");
    await window.pick("Merge");
    await holds(scene, "apart.txt", "apart\n");
    await window.chat.locator(".report", { hasText: "main" }).waitFor();
  },
};
