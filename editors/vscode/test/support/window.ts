import assert from "node:assert/strict";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium, type FrameLocator, type Locator, type Page } from "playwright-core";
import { findOnPath, type World } from "./world.js";

/** A loaded machine takes this long to open the workbench. */
export const PATIENCE_MS = 120_000;

const OFFLINE = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/** Tries a check until it passes. It is for what gives no signal, such as a file on the disk. */
export async function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  const deadline = Date.now() + PATIENCE_MS / 2;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(100);
  }
}

/** VS Code in Chromium, used as a person would. */
export class Window {
  readonly chat: FrameLocator;
  readonly composer: Locator;

  static async open(world: World, query: Record<string, string>): Promise<Window> {
    const executablePath = findOnPath("chromium", "Install it with your package manager.");
    const browser = await chromium.launch({ executablePath, args: OFFLINE });
    try {
      const context = await browser.newContext({
        colorScheme: "dark",
        viewport: { width: 1280, height: 860 },
      });
      context.setDefaultTimeout(PATIENCE_MS);
      await context.request.post(`${world.url}/login`, { form: { password: world.password } });
      const window = new Window(await context.newPage(), world.project);
      await window.page.goto(`${world.url}/?${new URLSearchParams(query).toString()}`);
      await window.page.locator(".activitybar").getByRole("tab", { name: "cxagent" }).waitFor();
      return window;
    } catch (error) {
      await browser.close();
      throw error;
    }
  }

  private constructor(
    readonly page: Page,
    private readonly project: string,
  ) {
    this.chat = page.frameLocator("iframe.webview").frameLocator("#active-frame");
    this.composer = this.chat.getByRole("textbox", { name: "Prompt" });
  }

  async close(): Promise<void> {
    await this.page.context().browser()?.close();
  }

  async showChat(): Promise<void> {
    await this.page.locator(".activitybar").getByRole("tab", { name: "cxagent" }).click();
  }

  /** Chooses from the list that is open at the top of the window. */
  async pick(label: string): Promise<void> {
    const labels = this.page.locator(".quick-input-list .label-name");
    await labels
      .filter({ hasText: new RegExp(`^${label}$`) })
      .first()
      .click();
  }

  async typeInPicker(text: string): Promise<void> {
    await this.page.locator(".quick-input-box input").fill(text);
  }

  async run(command: string): Promise<void> {
    await this.#quickOpen(`>${command}`);
    await this.pick(command);
  }

  /** The name starts at the project. A whole path is found even if the file is new. */
  async openFile(name: string): Promise<void> {
    await this.#quickOpen(path.join(this.project, name));
    await this.pick(path.basename(name));
    await this.editor(path.basename(name)).and(this.page.locator(".focused")).waitFor();
  }

  async #quickOpen(text: string): Promise<void> {
    await this.page.locator(".command-center-center").click();
    await this.typeInPicker(text);
  }

  /** Goes to a new session, with no editor open. */
  async reset(): Promise<void> {
    await this.page.keyboard.press("Escape");
    await this.run("View: Close All Editors");
    await this.run("cxagent: New Session");
    await this.chat.getByText("A turn goes on when this window closes").waitFor();
    // The editor moves the focus a moment later, which would close a list that a case opens.
    await eventually(async () =>
      assert.ok(
        await this.composer.evaluate((box) => document.hasFocus() && box.matches(":focus")),
      ),
    );
    await this.composer.fill("");
  }

  async reload(): Promise<void> {
    await Promise.all([this.page.waitForEvent("load"), this.run("Developer: Reload Window")]);
    await this.composer.waitFor({ timeout: PATIENCE_MS });
  }

  async send(text: string, key = "Enter"): Promise<void> {
    await this.composer.fill(text);
    await this.composer.press(key);
  }

  button(name: string): Locator {
    return this.chat.getByRole("button", { name, exact: true });
  }

  /** The replies that are whole and have this text. */
  replies(text: string): Locator {
    return this.chat.locator('.reply:not([aria-busy="true"])', { hasText: text });
  }

  /** Waits for a reply, and for the end of the turn. */
  async finished(text = "Done."): Promise<void> {
    await this.replies(text).last().waitFor();
    await this.button("Cancel").waitFor({ state: "detached" });
  }

  tab(title: string): Locator {
    return this.page.locator(".tabs-container .tab", { hasText: title });
  }

  editor(name: string): Locator {
    return this.page.locator(`.editor-instance .monaco-editor[data-uri$="/${name}"]`);
  }

  /** A line in the right side of the diff editor. */
  diffLine(text: string): Locator {
    return this.page.locator(".editor.modified .lines-content > .view-lines .view-line", {
      hasText: new RegExp(text),
    });
  }

  /** A button above the editor. */
  action(name: string): Locator {
    return this.page.locator(".editor-actions").getByRole("button", { name });
  }

  row(view: "Changes" | "Sessions", text: string): Locator {
    const pane = this.page.locator(".pane", {
      has: this.page.locator(`.pane-header[aria-label^="${view}"]`),
    });
    return pane.getByRole("treeitem").filter({ hasText: text });
  }

  notification(text: string): Locator {
    return this.page.locator(".notification-list-item", { hasText: text });
  }
}
