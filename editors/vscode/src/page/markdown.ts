// Turns untrusted Markdown into HTML that has no script, no image and no address to follow.

import hljs from "highlight.js/lib/common";
import markdownIt from "markdown-it";
import { isPath, splitAtPaths } from "../shared/words.js";

/** Longer code stays plain. While it streams, it is highlighted again and again. */
const MAX_HIGHLIGHTED = { streaming: 4_000, whole: 50_000 };
const PIECE_LENGTH = 1_000;

const markdown = markdownIt({ html: false, linkify: true });
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
markdown.validateLink = (link) =>
  /^(https?|file):\/\//i.test(link) || !/^[a-z][\w+-]*:/i.test(link);

const escape = markdown.utils.escapeHtml;
const { rules } = markdown.renderer;
type Token = ReturnType<typeof markdown.parse>[number];

/** A link has no `href`, so only the extension decides what a click does. */
function linkStart(link: string): string {
  return `<a role="link" tabindex="0" data-link="${escape(link)}" title="${escape(link)}">`;
}

function targetOf(token: Token | undefined, attribute: string): string {
  const link = String(token?.attrGet(attribute) ?? "");
  return /^https?:/i.test(link) ? link : markdown.normalizeLinkText(link);
}

function isInLink(tokens: Token[], index: number): boolean {
  return (
    tokens[index]?.level !== 0 &&
    tokens.slice(0, index).findLast(({ tag }) => tag === "a")?.nesting === 1
  );
}

rules.link_open = (tokens, index) => linkStart(targetOf(tokens[index], "href"));

rules.image = (tokens, index) => {
  const label = escape(`Image: ${tokens[index]?.content || "without a name"}`);
  return isInLink(tokens, index)
    ? label
    : `${linkStart(targetOf(tokens[index], "src"))}${label}</a>`;
};

rules.text = (tokens, index) => {
  const text = tokens[index]?.content ?? "";
  if (isInLink(tokens, index)) return escape(text);
  const pieces = splitAtPaths(text);
  return pieces
    .map((piece, at) => (at % 2 ? `${linkStart(piece)}${escape(piece)}</a>` : escape(piece)))
    .join("");
};

rules.code_inline = (tokens, index) => {
  const text = tokens[index]?.content ?? "";
  const code = `<code>${escape(text)}</code>`;
  return isPath(text, { isCode: true }) && !isInLink(tokens, index)
    ? `${linkStart(text)}${code}</a>`
    : code;
};

rules.fence = rules.code_block = (tokens, index, _options, env) => {
  const { content = "", info = "" } = tokens[index] ?? {};
  const [language = ""] = info.trim().split(/\s/);
  const limit = MAX_HIGHLIGHTED[env?.isStreaming ? "streaming" : "whole"];
  const isKnown = content.length <= limit && hljs.getLanguage(language);
  const code = isKnown ? hljs.highlight(content, { language }).value : escape(content);
  const copy = `<button class="icon codicon codicon-copy" data-copy aria-label="Copy the code"></button>`;
  return `<div class="code">${copy}<pre tabindex="0"><code>${code}</code></pre></div>`;
};

// A table's alignment would be an inline style, which the page's policy forbids.
rules.th_open = () => "<th>";
rules.td_open = () => "<td>";

export function htmlOf(text: string, { isStreaming }: { isStreaming: boolean }): string {
  return markdown.render(text, { isStreaming });
}

/**
 * Cuts a streaming text between its blocks, so that only the last piece is drawn again. It takes the
 * pieces of the text as it was before, and keeps those that are finished.
 */
export function piecesOf(text: string, before: string[]): string[] {
  const finished = before.slice(0, -1);
  const start = finished.join("");
  if (!text.startsWith(start)) return piecesOf(text, []);
  const rest = text.slice(start.length);
  if (rest.length < PIECE_LENGTH) return [...finished, rest];
  const lastBlock = markdown.parse(rest, {}).findLast(({ level, map }) => level === 0 && map);
  const lines = rest.split(/(?<=\n|\r(?!\n))/);
  const head = lines.slice(0, lastBlock?.map?.[0] ?? 0).join("");
  return head ? [...finished, head, rest.slice(head.length)] : [...finished, rest];
}
