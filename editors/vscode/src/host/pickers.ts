// The lists from which the user chooses a model, an effort and a mode.

import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import path from "node:path";
import type { protocol } from "@cxagent/sdk";
import * as vscode from "vscode";
import { EDIT_MODES, editModeLabel, TRUST_CHOICES, withoutLinks } from "../shared/phrases.js";
import type { Current } from "./current.js";
import { type Daemon, environment } from "./daemon.js";
import { confirm, log, tell } from "./tasks.js";

const ALL_EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

interface Choice extends vscode.QuickPickItem {
  settings: protocol.Settings;
}

function marked(isCurrent: boolean, ...facts: (string | false | null | undefined)[]): string {
  return [isCurrent && "current", ...facts].filter(Boolean).join(" · ");
}

async function choose(
  daemon: Daemon,
  current: Current,
  title: string,
  list: (session: protocol.Session) => Promise<Choice[]>,
): Promise<void> {
  const session = await current.require();
  const choice = await vscode.window.showQuickPick(list(session), {
    title,
    matchOnDescription: true,
  });
  if (choice) await daemon.call("session/configure", { ...choice.settings, sessionId: session.id });
}

async function listModels(daemon: Daemon, session: protocol.Session) {
  const list = await daemon.call("model/list", { env: environment() });
  for (const warning of list.warnings ?? []) log.warn(warning);
  return { models: list.models, chosen: session.provider ?? list.default };
}

export function chooseModel(daemon: Daemon, current: Current): Promise<void> {
  return choose(daemon, current, "Model", async (session) => {
    const { models, chosen } = await listModels(daemon, session);
    return models.map(({ name, provider, model, window }) => ({
      label: model,
      description: marked(
        name === chosen,
        provider,
        !!window && `${Math.round(window / 1000)}k context`,
      ),
      settings: { provider: name },
    }));
  });
}

export function chooseEffort(daemon: Daemon, current: Current): Promise<void> {
  return choose(daemon, current, "How much the model reasons", async (session) => {
    const { models, chosen } = await listModels(daemon, session);
    const efforts = models.find(({ name }) => name === chosen)?.efforts ?? ALL_EFFORTS;
    return (["default", ...efforts] as protocol.Effort[]).map((effort) => ({
      label: effort,
      description: marked(effort === (session.effort ?? "default")),
      settings: { effort },
    }));
  });
}

export function chooseMode(daemon: Daemon, current: Current): Promise<void> {
  return choose(daemon, current, "Mode", async (session) => {
    const { data } = await daemon.call("session/command", { sessionId: session.id, line: "/mode" });
    const { editModes } = data as { editModes: protocol.EditMode[] };
    const isPlanning = session.work === "plan";
    const choices = editModes.map<Choice>((edits) => ({
      label: editModeLabel(edits),
      description: marked(!isPlanning && edits === session.edits),
      detail: EDIT_MODES[edits]?.detail,
      settings: { edits, work: "build" },
    }));
    const detail = "The agent proposes a plan, and changes nothing until you approve it";
    return [
      ...choices,
      { label: "Plan", description: marked(isPlanning), detail, settings: { work: "plan" } },
    ];
  });
}

export async function chooseTrust(current: Current): Promise<void> {
  const choices = TRUST_CHOICES.map(([trust, label]) => ({ trust, label }));
  const choice = await vscode.window.showQuickPick(choices, { title: `Trust ${current.cwd}?` });
  if (choice) await current.trust(choice.trust);
}

/** Offers the API keys and the local servers that the daemon finds, and writes the config. */
export async function setUp(daemon: Daemon): Promise<void> {
  const env = environment();
  const { offers, missing } = await withProgress("Looking for API keys and local servers", () =>
    daemon.call("setup/find", { env }),
  );
  if (offers.length === 0) {
    const advice =
      "Start a local server, or put an API key into the environment that VS Code starts in.";
    const detail = [advice, "", ...missing].join("\n");
    if (await confirm("No model was found.", detail, "Write the Config by Hand"))
      await openConfig(daemon);
    return;
  }
  const choices = offers.flatMap(({ name, models }) =>
    models.map((model) => ({ label: model, description: name })),
  );
  const options = { title: "Choose a model", matchOnDescription: true, ignoreFocusOut: true };
  const choice = await vscode.window.showQuickPick(choices, options);
  if (!choice) return;
  const config = await withProgress(`Trying ${choice.label}`, () =>
    daemon.call("setup/apply", { offer: choice.description, model: choice.label, env }),
  );
  daemon.setConfig(config);
  for (const warning of config.warnings) void tell(warning);
}

export async function openConfig(daemon: Daemon): Promise<void> {
  const { path: file } = await daemon.call("config/get", {});
  if (!existsSync(file)) {
    await mkdir(path.dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(file, '{\n  "providers": {}\n}\n', { flag: "wx", mode: 0o600 });
  }
  await vscode.window.showTextDocument(vscode.Uri.file(file));
}

function withProgress<T>(title: string, work: () => Promise<T>): Thenable<T> {
  const location = vscode.ProgressLocation.Notification;
  return vscode.window.withProgress({ location, title: withoutLinks(title) }, work);
}
