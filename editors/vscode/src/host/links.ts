import { stat } from "node:fs/promises";
import { homedir } from "node:os";
import path from "node:path";
import * as vscode from "vscode";
import { placeOf } from "../shared/words.js";
import { uriOf } from "./folders.js";
import { tell } from "./tasks.js";

/** Opens a web address in the browser. Anything else is taken for a path, and never for a command. */
export async function openLink(link: string, cwd: string): Promise<void> {
  if (/^https?:\/\//i.test(link)) {
    await vscode.env.openExternal(vscode.Uri.parse(link));
    return;
  }
  const place = placeOf(link.replace(/^file:\/\//, "").replace(/^~(?=\/)/, homedir()));
  const file = path.resolve(cwd, place.path);
  const found = await stat(file).catch(() => undefined);
  if (found?.isDirectory()) {
    await vscode.commands.executeCommand("revealInExplorer", uriOf(file));
  } else if (found?.isFile()) {
    const at = new vscode.Position(
      Math.max((place.line ?? 1) - 1, 0),
      Math.max((place.column ?? 1) - 1, 0),
    );
    const selection = place.line ? new vscode.Range(at, at) : undefined;
    await vscode.commands.executeCommand("vscode.open", uriOf(file), { selection });
  } else {
    void tell(`There is no file ${file}.`);
  }
}
