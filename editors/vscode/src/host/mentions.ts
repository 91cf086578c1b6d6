import { stat } from "node:fs/promises";
import path from "node:path";
import type { protocol } from "@cxagent/sdk";
import { mentionsIn } from "../shared/words.js";

/** Gives what a text names with `@`. A word that is no file or folder stays text. */
export async function mentionedFiles(
  cwd: string,
  text: string,
): Promise<protocol.FileAttachment[]> {
  const attachments = [];
  for (const mention of mentionsIn(text)) {
    // A mention may end in the punctuation of its sentence.
    const bare = mention.replace(/[.,;:!?)]{1,3}$/, "");
    const attachment = (await attachmentOf(cwd, mention)) ?? (await attachmentOf(cwd, bare));
    if (attachment) attachments.push(attachment);
  }
  return attachments;
}

/** Reads `FILE`, `FILE:LINE`, `FILE:FIRST-LAST` and `FOLDER/`. */
async function attachmentOf(
  cwd: string,
  mention: string,
): Promise<protocol.FileAttachment | undefined> {
  const [, name = mention, first, last = first] = /^(.+):(\d+)(?:-(\d+))?$/.exec(mention) ?? [];
  const file = path.resolve(cwd, name);
  const found = await stat(file).catch(() => undefined);
  if (!(name.endsWith("/") ? found?.isDirectory() : found?.isFile())) return undefined;
  const lines = first ? { startLine: Number(first), endLine: Number(last) } : {};
  return { type: "file", path: file, ...lines };
}
