// The tool `diagnostics`, which the editor's language servers answer.

import { existsSync } from "node:fs";
import path from "node:path";
import { type Tool, tool, ToolError } from "@cxagent/sdk";
import * as vscode from "vscode";
import type { Daemon } from "./daemon.js";
import { isInside, openTabs, realPath, uriOf, uriOfTab } from "./folders.js";
import { withheldOf } from "./withheld.js";

export const DIAGNOSTICS = "diagnostics";
const MAX_PROBLEMS = 200;
/** No API says when a language server is done, so it gets this long to find something. */
const PATIENCE_MS = { starting: 20_000, running: 4_000 };
/** After a finding, it counts as done once it has been quiet for this long. */
const QUIET_MS = 700;
const SEVERITIES = ["error", "warning", "info", "hint"];

export function describeProblem(file: string, problem: vscode.Diagnostic): string {
  const { range, severity, message, source } = problem;
  const place = `${file}:${range.start.line + 1}:${range.start.character + 1}`;
  const text = message.replace(/\s*\n\s*/g, " ");
  return `${place}: ${SEVERITIES[severity]}: ${text}${source ? ` [${source}]` : ""}`;
}

export function diagnosticsTool(daemon: Daemon): Tool {
  return tool({
    name: DIAGNOSTICS,
    description:
      "Lists the errors and warnings that the language servers of the user's editor report. " +
      "Give the path of a file after you have edited it. Without a path it lists all that are known.",
    input: { type: "object", properties: { path: { type: "string" } } },
    async run({ path: given }, { sessionId }) {
      if (given != null && typeof given !== "string") throw new ToolError("path must be a string");
      const { cwd } = await daemon.call("session/get", { sessionId });
      const asked = given ? realPath(path.resolve(cwd, given)) : cwd;
      if (!isInside(cwd, asked)) throw new ToolError(`${asked} is outside the working directory`);
      const reason = (await withheldOf(daemon, { sessionId }, [asked])).get(asked);
      if (reason) throw new ToolError(`${asked} is not checked: ${reason}`);
      if (!existsSync(asked)) throw new ToolError(`${asked} does not exist`);
      const reports = await collect(uriOf(asked));
      const relevant = reports.filter(({ file }) => isInside(asked, file));
      const files = relevant.map(({ file }) => file);
      const withheld = await withheldOf(daemon, { sessionId }, files);
      return describeAll(
        cwd,
        relevant.filter(({ file }) => !withheld.has(file)),
      );
    },
  });
}

/** The languages whose server has had its time to start. */
const startedLanguages = new Set(["plaintext"]);

interface Report {
  file: string;
  problems: vscode.Diagnostic[];
}

/** Many language servers check only files that have a tab, so a file gets one in the background. */
async function collect(uri: vscode.Uri): Promise<Report[]> {
  const findTab = () => openTabs().find((tab) => uriOfTab(tab)?.toString() === uri.toString());
  const isFile = ((await vscode.workspace.fs.stat(uri)).type & vscode.FileType.File) !== 0;
  const needsTab = isFile && !findTab();
  if (needsTab) {
    const { languageId } = await vscode.workspace.openTextDocument(uri);
    const patience = PATIENCE_MS[startedLanguages.has(languageId) ? "running" : "starting"];
    const options = { background: true, preserveFocus: true, preview: false };
    await vscode.commands.executeCommand("vscode.open", uri, options);
    await settled(uri.fsPath, patience);
    startedLanguages.add(languageId);
  } else {
    await settled(uri.fsPath, PATIENCE_MS.running);
  }
  const reports = vscode.languages
    .getDiagnostics()
    .filter(([{ scheme }, problems]) => scheme === "file" && problems.length > 0)
    .map(([{ fsPath }, problems]) => ({ file: realPath(fsPath), problems }));
  const tab = findTab();
  if (needsTab && tab && !tab.isDirty) await vscode.window.tabGroups.close(tab, true);
  return reports;
}

function settled(under: string, patienceMs: number): Promise<void> {
  return new Promise((resolve) => {
    const finish = () => {
      clearTimeout(quiet);
      clearTimeout(limit);
      listener.dispose();
      resolve();
    };
    let quiet: NodeJS.Timeout | undefined;
    const limit = setTimeout(finish, patienceMs);
    const listener = vscode.languages.onDidChangeDiagnostics(({ uris }) => {
      const changed = uris.filter(({ fsPath }) => isInside(under, fsPath));
      // A server often reports nothing first, and its findings later.
      if (changed.every((uri) => vscode.languages.getDiagnostics(uri).length === 0)) return;
      clearTimeout(quiet);
      quiet = setTimeout(finish, QUIET_MS);
    });
  });
}

function describeAll(cwd: string, reports: Report[]): string {
  const lines = reports
    .flatMap(({ file, problems }) => problems.map((problem) => ({ file, problem })))
    .filter(({ problem }) => problem.severity <= vscode.DiagnosticSeverity.Warning)
    .sort((a, b) => a.problem.severity - b.problem.severity)
    .map(({ file, problem }) => describeProblem(path.relative(cwd, file), problem));
  if (lines.length === 0) {
    return "The editor reports no problems so far. A language server may be missing or still at work, so this does not replace a build.";
  }
  const more = lines.length > MAX_PROBLEMS ? [`… and ${lines.length - MAX_PROBLEMS} more`] : [];
  return [...lines.slice(0, MAX_PROBLEMS), ...more].join("\n");
}
