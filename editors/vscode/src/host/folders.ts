import { existsSync, realpathSync } from "node:fs";
import path from "node:path";
import * as vscode from "vscode";

/** The daemon knows every file by its real path. */
export function realPath(file: string): string {
  return existsSync(file) ? realpathSync(file) : file;
}

export function isInside(folder: string, file: string): boolean {
  const relative = path.relative(folder, file);
  return relative !== ".." && !relative.startsWith(`..${path.sep}`);
}

/** The real paths of the workspace's folders. */
export function workspaceFolders(): string[] {
  const folders = vscode.workspace.workspaceFolders ?? [];
  return folders.filter(({ uri }) => uri.scheme === "file").map(({ uri }) => realPath(uri.fsPath));
}

/** The folder of the active file, or else the workspace's first. */
export function activeFolder(): string | undefined {
  const uri = vscode.window.activeTextEditor?.document.uri;
  const folder = uri && vscode.workspace.getWorkspaceFolder(uri);
  return folder?.uri.scheme === "file" ? realPath(folder.uri.fsPath) : workspaceFolders()[0];
}

/** Names a file as the workspace does, so that it doesn't open a second time through a link. */
export function uriOf(file: string): vscode.Uri {
  for (const { uri } of vscode.workspace.workspaceFolders ?? []) {
    const real = realPath(uri.fsPath);
    if (isInside(real, file)) return vscode.Uri.joinPath(uri, path.relative(real, file));
  }
  return vscode.Uri.file(file);
}

/** The real paths of the files that have unsaved changes. */
export function unsavedFiles(): string[] {
  const { textDocuments, notebookDocuments } = vscode.workspace;
  const dirty = [...textDocuments, ...notebookDocuments].filter((document) => document.isDirty);
  return dirty.filter(({ uri }) => uri.scheme === "file").map(({ uri }) => realPath(uri.fsPath));
}

export function openTabs(): vscode.Tab[] {
  return vscode.window.tabGroups.all.flatMap((group) => group.tabs);
}

/** What a tab shows. Of a diff it is the right side. */
export function uriOfTab(tab: vscode.Tab | undefined): vscode.Uri | undefined {
  if (tab?.input instanceof vscode.TabInputTextDiff) return tab.input.modified;
  return tab?.input instanceof vscode.TabInputText ? tab.input.uri : undefined;
}
