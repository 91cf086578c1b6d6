import { access, constants } from "node:fs/promises";
import { homedir } from "node:os";
import path from "node:path";
import { ProgramNotFoundError } from "@cxagent/sdk";
import * as vscode from "vscode";

/** An editor that a desktop starts often lacks these in its `PATH`. */
const USUAL_FOLDERS = [".local/bin", ".cargo/bin"];

/** Gives the absolute path of the program `cxagent`. */
export async function findProgram(): Promise<string> {
  const setting = vscode.workspace.getConfiguration("cxagent").get<string>("path");
  const name = (setting || process.env.CXAGENT_PROGRAM || "cxagent").replace(/^~(?=\/)/, homedir());
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  folders.push(...USUAL_FOLDERS.map((folder) => path.join(homedir(), folder)));
  // A relative folder in `PATH` could lead to a program of the workspace.
  for (const folder of folders.filter((folder) => path.isAbsolute(folder))) {
    const program = path.resolve(folder, name);
    if (await isExecutable(program)) return program;
  }
  throw new ProgramNotFoundError(`The program ${name} was not found.`);
}

function isExecutable(file: string): Promise<boolean> {
  return access(file, constants.X_OK).then(
    () => true,
    () => false,
  );
}

export async function chooseProgram(): Promise<void> {
  const [chosen] =
    (await vscode.window.showOpenDialog({ title: "Choose the program cxagent" })) ?? [];
  if (!chosen) return;
  const settings = vscode.workspace.getConfiguration("cxagent");
  await settings.update("path", chosen.fsPath, vscode.ConfigurationTarget.Global);
}
