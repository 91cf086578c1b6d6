import { stripVTControlCharacters } from "node:util";
import * as vscode from "vscode";
import type { Current } from "./current.js";
import type { Daemon } from "./daemon.js";

const OUTPUT = "cxagent-output";

/** Serves the whole output of a tool call as a document. */
export function serveOutputs(daemon: Daemon, current: Current): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(OUTPUT, {
    async provideTextDocumentContent({ query: sessionId, fragment: callId }) {
      const { text } = await daemon.call("session/output", { sessionId, callId });
      if (text != null) return stripVTControlCharacters(text);
      // The daemon saves an output apart only if the event has less than all of it.
      const call = current.feed?.transcript.items.findLast(
        (item) => item.kind === "tool" && item.callId === callId,
      );
      return call?.kind === "tool" ? call.output : "";
    },
  });
}

export async function openOutput(sessionId: string, callId: string): Promise<void> {
  const uri = vscode.Uri.from({
    scheme: OUTPUT,
    path: "/Output",
    query: sessionId,
    fragment: callId,
  });
  await vscode.window.showTextDocument(uri);
}
