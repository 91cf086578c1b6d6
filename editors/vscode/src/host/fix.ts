// The quick fix "Fix with cxagent".

import * as vscode from "vscode";
import { attachmentOf } from "./chips.js";
import type { Current } from "./current.js";
import type { Daemon } from "./daemon.js";
import { describeProblem } from "./diagnostics.js";
import { activeFolder, isInside, realPath } from "./folders.js";
import type { Prompts } from "./prompts.js";
import { withheldOf } from "./withheld.js";

const LINES_AROUND = 5;

export function offerFixes(): vscode.Disposable {
  const provider: vscode.CodeActionProvider = {
    provideCodeActions(document, _range, { diagnostics }) {
      const problems = diagnostics.filter(
        ({ severity }) => severity <= vscode.DiagnosticSeverity.Warning,
      );
      if (problems.length === 0) return [];
      const action = new vscode.CodeAction("Fix with cxagent", vscode.CodeActionKind.QuickFix);
      action.diagnostics = problems;
      action.command = {
        command: "cxagent.fix",
        title: action.title,
        arguments: [document, problems],
      };
      return [action];
    },
  };
  const kinds = { providedCodeActionKinds: [vscode.CodeActionKind.QuickFix] };
  return vscode.languages.registerCodeActionsProvider({ scheme: "file" }, provider, kinds);
}

export async function fix(
  { daemon, current, prompts }: { daemon: Daemon; current: Current; prompts: Prompts },
  document: vscode.TextDocument,
  problems: vscode.Diagnostic[],
): Promise<void> {
  const file = realPath(document.uri.fsPath);
  const shown = await current.require();
  // The shown session may be a sub-agent, or work in another folder or in a worktree.
  const fits = !shown.parentId && isInside(shown.cwd, file);
  const session = fits ? shown : await current.create({ cwd: activeFolder() });
  const reason = (await withheldOf(daemon, { sessionId: session.id }, [file])).get(file);
  if (reason) throw new Error(`${file} is not sent to the model: ${reason}`);
  // The agent may not edit a file that is unsaved.
  if (document.isDirty && !(await document.save())) throw new Error(`save ${file} first`);

  const { start, end } = problems.map(({ range }) => range).reduce((a, b) => a.union(b));
  const around = new vscode.Range(
    Math.max(start.line - LINES_AROUND, 0),
    0,
    end.line + LINES_AROUND + 1,
    0,
  );
  const lines = problems.map((problem) => describeProblem(file, problem));
  await prompts.send({
    text: ["Fix this:", ...lines].join("\n"),
    images: [],
    context: [attachmentOf(document, document.validateRange(around))],
  });
}
