// The packaged extension in code-server and Chromium, against the real daemon and a scripted model.
// One window serves all cases, since it is slow to open. An argument selects cases by a pattern.

import assert from "node:assert/strict";
import { test } from "node:test";
import { PATIENCE_MS, Window } from "../support/window.js";
import { World } from "../support/world.js";
import { asks } from "./asks.js";
import type { Scene } from "./case.js";
import { chat } from "./chat.js";
import { context } from "./context.js";
import { review } from "./review.js";
import { sessions } from "./sessions.js";

const selection = new RegExp(process.argv[2] ?? "");

async function firstRun({ world, window }: Scene): Promise<void> {
  const { page } = window;
  await window.showChat();
  await window.button("Manage workspace trust").click();
  await page
    .locator(".workspace-trust-editor")
    .getByRole("button", { name: /^Trust/ })
    .first()
    .click();
  await window.chat.getByText("Install cxagent").waitFor();
  await page
    .locator(".monaco-modal-editor-block")
    .getByRole("button", { name: /^Close/ })
    .click();
  await world.installProgram();
  await window.button("Look again").click();
  await window.button("Set up a model").click();
  await window.pick("scripted");
  await window.button("Yes, but ask me before commands").click();
  await window.chat.getByText("Trust this folder?").waitFor({ state: "detached" });
  assert.equal((await world.client.call("folder/get", { path: world.project })).trusted, true);
  await window.send("Hello");
  await window.finished();
}

await test("the extension in VS Code", async (t) => {
  const world = await World.make();
  let window: Window | undefined;
  try {
    const workspace = `${world.home}/both.code-workspace`;
    await world.write(
      "../both.code-workspace",
      '{"folders": [{"path": "shop"}, {"path": "second"}]}',
    );
    await world.write("../second/far.txt", "far away\n");
    await world.write("README.md", "# Shop\n");
    await world.commit();
    await world.serve();
    window = await Window.open(world, { workspace });
    const scene = { world, window };
    const photographed = (name: string) => async (error: Error) => {
      await scene.window.page.screenshot({ path: `build/failures/${name}.png` });
      throw error;
    };

    // No case can pass without the first run.
    await firstRun(scene).catch(photographed("first run"));
    t.diagnostic("The first run led from Restricted Mode to a turn.");
    await world.configureModel();
    await world.client.call("config/reload");
    window.page.setDefaultTimeout(PATIENCE_MS / 2);
    for (const [name, run] of Object.entries({
      ...chat,
      ...context,
      ...asks,
      ...review,
      ...sessions,
    })) {
      if (!selection.test(name)) continue;
      await t.test(name, async () => {
        world.model.script = () => ["Done."];
        await scene.window
          .reset()
          .then(() => run(scene))
          .catch(photographed(name));
      });
    }
  } finally {
    await window?.close();
    await world.end();
  }
});
