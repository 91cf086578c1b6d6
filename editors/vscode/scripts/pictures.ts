// Takes pictures of every view in a dark and a light theme, wide and narrow, into build/pictures.

import { prepareDemo } from "../test/support/demo.js";
import { Window } from "../test/support/window.js";
import { World } from "../test/support/world.js";

const LOOKS = [
  { theme: "dark", width: 430 },
  { theme: "light", width: 200 },
] as const;

async function setWidth({ page }: Window, width: number): Promise<void> {
  const box = await page.locator(".part.sidebar").boundingBox();
  if (!box) throw new Error("the side bar is closed");
  await page.mouse.move(box.x + box.width, 400);
  await page.mouse.down();
  await page.mouse.move(box.x + width, 400, { steps: 3 });
  await page.mouse.up();
  await page.mouse.move(900, 700);
}

async function shoot(window: Window, name: string): Promise<void> {
  for (const { theme, width } of LOOKS) {
    await window.page.emulateMedia({ colorScheme: theme });
    await window.chat.locator(`body.vscode-${theme}`).waitFor();
    await setWidth(window, width);
    await window.page.screenshot({ path: `build/pictures/${name}-${theme}.png` });
  }
}

async function tour(window: Window): Promise<void> {
  await window.showChat();
  await window.button("No, ask me before each change and command").waitFor();
  await window.openFile("src/cart.mjs");
  await window.composer.fill("Why is @ca");
  await window.chat.getByRole("option").first().waitFor();
  await shoot(window, "start");
  await window.button("No, ask me before each change and command").click();
  await window.send("The cart's total is wrong. Mend it.");
  await window.chat.getByLabel("Two decimals").check();
  await window.send("Then update the manual.");
  await window.chat.locator(".todos summary").click();
  await shoot(window, "question");
  await window.button("Take out of the queue").click();
  await window.chat.locator(".queued").waitFor({ state: "detached" });
  await window.composer.fill("");
  await window.chat.locator(".todos summary").click();
  await window.button("Answer").click();
  await window.diffLine("quantity").waitFor();
  await shoot(window, "edit");
  await window.button("Accept").click();
  await window.button("Allow").waitFor();
  await shoot(window, "command");
  await window.button("Allow").click();
  await window.button("Review 1 changed file").click();
  await window.row("Changes", "cart.mjs").locator(".monaco-tl-twistie").click();
  await window.row("Changes", "Line 4").click();
  await window.diffLine("quantity").waitFor();
  await shoot(window, "review");
}

const world = await World.make();
try {
  await prepareDemo(world);
  await world.serve("--disable-workspace-trust");
  const window = await Window.open(world, { folder: world.project });
  await tour(window).finally(() => window.close());
} finally {
  await world.end();
}
